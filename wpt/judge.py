"""Decide what in a run was not as expected."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wpt.expectations import Expectations, count_key
from wpt.manifest import Test
from wpt.results import Machine, Result, Subtest

_FAILED = ("FAIL", "NOTRUN")  # A timeout is never expected.


class Verdict(NamedTuple):
    result: Result
    excused: list[tuple[Subtest, str]]  # the expected failures, with their reasons
    problems: list[str]  # any of which fails the run

    @property
    def passed(self) -> int:
        return sum(subtest.status == "PASS" for subtest in self.result.subtests)


def judge(result: Result, expectations: Expectations, machine: Machine) -> Verdict:
    reasons = expectations.failures(result.test)
    excused, problems = [], []
    if result.status != "OK":
        problems.append(f"harness {result.status}: {result.message}".rstrip(": "))
    for subtest in result.subtests:
        if subtest.name in reasons and subtest.status in _FAILED:
            excused.append((subtest, reasons[subtest.name]))
        elif subtest.status != "PASS":
            problems.append(f"{subtest.status} {subtest.name}: {subtest.message}".rstrip(": "))
        elif subtest.name in reasons:
            problems.append(f"unexpected PASS {subtest.name}")
    if result.status == "OK":
        problems += [*_missing_subtests(result, expectations), *_wrong_backends(result, machine)]
    return Verdict(result, excused, problems)


def missing_tests(tests: Sequence[Test], expectations: Expectations) -> list[str]:
    """Name what the expectations know of, but the checkout did not yield."""
    found = {name for test in tests for name in (count_key(test), test.source)}
    return sorted({*expectations.counts, *expectations.reasons} - found)


def _missing_subtests(result: Result, expectations: Expectations) -> Iterator[str]:
    pinned = expectations.counts.get(count_key(result.test), 0)
    if expectations.digest and len(result.subtests) != pinned:
        yield f"{len(result.subtests)} subtests ran, but {pinned} are pinned"
    ran = {subtest.name for subtest in result.subtests}
    yield from (f"no subtest is named {name}" for name in expectations.failures(result.test) if name not in ran)


def _wrong_backends(result: Result, machine: Machine) -> Iterator[str]:
    for asked, backend in result.contexts:
        if backend != machine.backend_for(asked):
            yield f"a {asked} context ran on {backend}, not {machine.backend_for(asked)}"
    if result.test.device and result.test.device not in dict(result.contexts):
        yield f"the test made no {result.test.device} context"
