"""The peak memory of a process and its descendants, from the marks that Linux keeps, so nothing is polled."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_RESET_PEAK = "5"  # see proc_pid_clear_refs(5)


class PeakMemory:
    """Counts resident memory, so it includes a software adapter's buffers, but not a hardware GPU's."""

    def __init__(self, pid: int) -> None:
        self._root = Path("/proc", str(pid))
        self._before: int | None = None
        with suppress(OSError):
            (self._root / "clear_refs").write_text(_RESET_PEAK)
            self._before = sum(_reset(process) for process in _family(self._root))

    def growth(self) -> float | None:
        """Return the megabytes that the processes' peaks have gained, or None where that is unknown."""
        if self._before is None:
            return None
        return max(sum(map(_peak, _family(self._root))) - self._before, 0) / 1e6


def _family(process: Path) -> Iterator[Path]:
    yield process
    for listing in process.glob("task/*/children"):
        with suppress(OSError):  # Here and below: a thread or a process may end at any moment.
            for child in listing.read_text().split():
                yield from _family(process.with_name(child))


def _reset(process: Path) -> int:
    with suppress(OSError):
        (process / "clear_refs").write_text(_RESET_PEAK)
    return _peak(process)


def _peak(process: Path) -> int:
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+) kB", (process / "status").read_text()):
            return int(found[1]) * 1024
    return 0
