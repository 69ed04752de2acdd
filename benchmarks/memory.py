"""The memory of a process and its descendants, from the accounts that Linux keeps, so nothing is polled."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_RESET_PEAK = "5"  # see proc_pid_clear_refs(5)
_MAPPING = re.compile(  # see proc_pid_smaps(5)
    r"^\w+-\w+ (?P<access>\S+) (?P<offset>\w+) \S+ \d+ *(?P<path>.*)\n(?:.*\n)*?"
    r"Rss: *(?P<resident>\d+) kB\nPss: *(?P<proportional>\d+) kB",
    re.MULTILINE,
)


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


def proportional_size(pid: int) -> float:
    """Return the processes' proportional set size in megabytes, or 0 where that is unknown.

    Linux would divide a program's code among the other browsers that run meanwhile too. So each read-only part of a
    file counts once here, at the most that any of these processes has of it.
    """
    own = 0
    files: dict[tuple[str, str], int] = {}
    for process in _family(Path("/proc", str(pid))):
        with suppress(OSError):
            for mapping in _MAPPING.finditer((process / "smaps").read_text()):
                path, offset = mapping["path"], mapping["offset"]
                if path.startswith("/") and not path.endswith("(deleted)") and "w" not in mapping["access"]:
                    files[path, offset] = max(files.get((path, offset), 0), int(mapping["resident"]))
                else:
                    own += int(mapping["proportional"])
    return (own + sum(files.values())) * 1024 / 1e6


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
