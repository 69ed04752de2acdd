"""Run a checkout's tests from start to finish: bundle, serve, open each, judge, report."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from webnn_py.cli.bundle import bundle as write_bundle
from webnn_py.cli.errors import CommandError
from wpt import expectations, manifest, report
from wpt.browser import describe_machine, run_tests
from wpt.checkout import Checkout
from wpt.judge import Verdict, judge, missing_tests
from wpt.results import Result
from wpt.server import Site, serve

_PROBLEMS_SHOWN = 5  # for each test; the report has them all


def run(
    checkout: Checkout,
    output: Path,
    *,
    filters: Sequence[str],
    devices: Sequence[str],
    expectations_file: Path | None,
    bundle: Path | None,
    numpy: bool,
    jobs: int,
    timeout_multiplier: float,
) -> bool:
    """Write the reports into `output`, and return whether everything went as expected."""
    expected = expectations.find(checkout, expectations_file)
    every_test, omissions = manifest.discover(checkout.root)
    if missing := missing_tests(every_test, expected):
        raise CommandError(f"the expectations name tests that the checkout lacks: {', '.join(missing)}")
    tests = manifest.select(every_test, filters, devices)
    if unused := [part for part in filters or [""] if not manifest.select(tests, [part], devices)]:
        raise CommandError(f"no test in {checkout.root} has {unused[0]!r} in its URL")
    if bundle and not (bundle / "webnn.js").is_file():
        raise CommandError(f"{bundle} is not a folder from `webnn-py bundle`: it has no webnn.js")
    if not expected.digest:
        print("There are no expectations for this revision: every subtest must pass, and no count is pinned.")
    output.mkdir(parents=True, exist_ok=True)

    started, verdicts = time.time(), {}
    with tempfile.TemporaryDirectory() as scratch:
        if bundle is None:
            write_bundle(bundle := Path(scratch))
        with serve(Site(checkout.root, bundle, tests, numpy)) as origin, tqdm(total=len(tests), unit="test") as bar:
            machine = describe_machine(origin)._replace(numpy=numpy)

            def record(result: Result) -> None:
                verdicts[result.test] = verdict = judge(result, expected, machine)
                _show_problems(verdict)
                bar.update()

            run_tests(origin, tests, jobs=jobs, timeout_multiplier=timeout_multiplier, on_result=record)

    revision, in_order = checkout.revision or expected.revision, [verdicts[test] for test in tests]
    omissions = [
        omission for omission in omissions if any(test.source == omission.source for test in tests) or not filters
    ]
    finished = report.Run(revision, machine, started, time.time(), in_order, omissions, len(every_test))
    draft = expectations.draft(checkout, expected, (verdict.result for verdict in in_order))
    (output / "expectations.json").write_text(draft, encoding="utf-8")
    (output / "wptreport.json").write_text(report.wptreport(finished), encoding="utf-8")
    (output / "report.html").write_text(report.html(finished), encoding="utf-8")
    print(report.summary(finished), f"The report is {output / 'report.html'}", sep="\n")
    return not any(verdict.problems for verdict in in_order)


def _show_problems(verdict: Verdict) -> None:
    if problems := verdict.problems:
        more = [f"and {len(problems) - _PROBLEMS_SHOWN} more"] if len(problems) > _PROBLEMS_SHOWN else []
        tqdm.write("\n  ".join([verdict.result.test.url, *problems[:_PROBLEMS_SHOWN], *more]))
