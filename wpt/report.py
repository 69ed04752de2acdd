"""Present a finished run: as a few lines of text, as wptreport JSON, and as a page."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from wpt.judge import Verdict
from wpt.manifest import DEVICES, Omission, Test
from wpt.rendering import render
from wpt.results import Machine

_NO_DEVICE = "default"


class Run(NamedTuple):
    revision: str | None
    machine: Machine
    started: float
    ended: float
    verdicts: list[Verdict]
    omissions: list[Omission]
    suite_size: int
    """How many tests the checkout has, of which a filter or a choice of device may have run only some."""


class Tally:
    """The totals of some tests."""

    def __init__(self, verdicts: list[Verdict]) -> None:
        self.verdicts = verdicts
        self.subtests = sum(len(verdict.result.subtests) for verdict in verdicts)
        self.passed = sum(verdict.passed for verdict in verdicts)
        self.excused = sum(len(verdict.excused) for verdict in verdicts)
        self.problems = sum(len(verdict.problems) for verdict in verdicts)

    def by(self, key: Callable[[Test], str]) -> "dict[str, Tally]":
        groups: dict[str, list[Verdict]] = {}
        for verdict in self.verdicts:
            groups.setdefault(key(verdict.result.test), []).append(verdict)
        return {name: Tally(verdicts) for name, verdicts in groups.items()}

    def by_device(self) -> "dict[str, Tally]":
        tallies = self.by(lambda test: test.device or _NO_DEVICE)
        return {device: tallies[device] for device in (*DEVICES, _NO_DEVICE) if device in tallies}

    def backends(self, device: str) -> str:
        """Name what was seen to answer requests for a device."""
        contexts = (context for verdict in self.verdicts for context in verdict.result.contexts)
        return " and ".join(sorted({backend for asked, backend in contexts if asked == device})) or "no backend"


def summary(run: Run) -> str:
    lines = [
        f"{device} ({tally.backends(device)}): {tally.passed:,} of {tally.subtests:,} subtests pass, "
        f"{tally.excused} fail as expected, {tally.problems} problems"
        for device, tally in Tally(run.verdicts).by_device().items()
    ]
    lines += [f"Left out, {what} of {count} files: {why}" for (what, why), count in _omitted(run.omissions)]
    return "\n".join(lines)


def wptreport(run: Run) -> str:
    about = {"product": "webnn-py", "revision": run.revision, "browser_version": run.machine.browser}
    return json.dumps(
        {
            "time_start": round(run.started * 1000),
            "time_end": round(run.ended * 1000),
            "run_info": about | {"adapter": run.machine.adapter},
            "results": [_entry(verdict) for verdict in run.verdicts],
        }
    )


def html(run: Run) -> str:
    return render(
        "report.html",
        run=run,
        version=version("webnn-py"),
        date=datetime.fromtimestamp(run.started, UTC),
        whole=Tally(run.verdicts),
        folder_name=lambda test: PurePosixPath(test.source).parent.name,
        row_name=_row_name,
        omitted=_omitted(run.omissions),
    )


def _row_name(test: Test) -> str:
    name = PurePosixPath(test.source).name.partition(".")[0]
    return f"{name} ({test.parameters})" if test.parameters else name


def _omitted(omissions: Iterable[Omission]) -> list[tuple[tuple[str, str], int]]:
    return sorted(Counter((omission.what, omission.reason) for omission in omissions).items())


def _entry(verdict: Verdict) -> dict[str, Any]:
    result = verdict.result
    return {
        "test": result.test.url,
        "status": result.status,
        "message": result.message or None,
        "duration": round(result.seconds * 1000),
        "subtests": [
            {"name": name, "status": status, "message": message or None} for name, status, message in result.subtests
        ],
    }
