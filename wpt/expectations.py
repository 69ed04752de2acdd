"""What a known revision of WPT should give: the subtests that fail and why, and how many each test has."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from webnn_py.cli.errors import CommandError
from wpt.checkout import Checkout
from wpt.manifest import Test
from wpt.results import Result

FOLDER = Path(__file__).with_name("expectations")


@dataclass(frozen=True)
class Expectations:
    """Entries hold for every device, and a failure for every global of its file. With none, all must pass."""

    revision: str | None = None
    digest: str | None = None
    reasons: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by source, then by subtest
    counts: Mapping[str, int] = field(default_factory=dict)  # by `count_key`

    def failures(self, test: Test) -> Mapping[str, str]:
        return self.reasons.get(test.source, {})


def count_key(test: Test) -> str:
    return f"{test.path}?{test.parameters}" if test.parameters else test.path


def find(checkout: Checkout, chosen: Path | None) -> Expectations:
    """Load the chosen file, or else the project's own file for these tests if it has one."""
    if chosen is None:
        known = (load(file) for file in sorted(FOLDER.glob("*.json")))
        return next((found for found in known if found.digest == checkout.digest), Expectations())
    found = load(chosen)
    if found.digest != checkout.digest:
        raise CommandError(f"{chosen} is for revision {found.revision}, but {checkout.root} has other tests")
    return found


def load(file: Path) -> Expectations:
    try:
        data = json.loads(file.read_text(encoding="utf-8"))
        return Expectations(data["revision"], data["digest"], _reasons(data["failures"]), dict(data["counts"]))
    except KeyError as error:
        raise CommandError(f"{file} is not an expectations file: it has no {error}") from None
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise CommandError(f"{file} is not an expectations file: {error}") from None


def draft(checkout: Checkout, known: Expectations, results: Iterable[Result]) -> str:
    """Write out the file that this run would meet. A new failure gets an empty reason, which `load` refuses."""
    reasons, counts = dict(known.reasons), dict(known.counts)
    failed: dict[str, dict[str, str]] = {}
    for result in results:
        counts[count_key(result.test)] = len(result.subtests)
        names = [subtest.name for subtest in result.subtests if subtest.status != "PASS"]
        explained = known.failures(result.test)
        failed.setdefault(result.test.source, {}).update({name: explained.get(name, "") for name in names})
    groups: dict[str, dict[str, list[str]]] = {}
    for source, subtests in sorted((reasons | failed).items()):
        for name, reason in subtests.items():
            groups.setdefault(reason, {}).setdefault(source, []).append(name)
    data = {
        "revision": checkout.revision or known.revision,
        "digest": checkout.digest,
        "failures": [{"reason": reason, "subtests": subtests} for reason, subtests in groups.items()],
        "counts": dict(sorted(counts.items())),
    }
    return json.dumps(data, indent=2) + "\n"


def _reasons(groups: list[dict[str, Any]]) -> dict[str, dict[str, str]]:
    reasons: dict[str, dict[str, str]] = {}
    for group in groups:
        for source, names in group["subtests"].items():
            if not group["reason"].strip():
                raise ValueError(f"the failures in {source} have no reason")
            reasons.setdefault(source, {}).update(dict.fromkeys(names, group["reason"]))
    return reasons
