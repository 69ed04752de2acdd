"""Open tests in Chromium, each as a new document and so in a realm of its own.

A browser keeps one tab and one profile, so that Pyodide's files and compiled code are at hand for the next
test. That takes less than half the processor time of a new tab for each.
"""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Event

from playwright.sync_api import Error, Page
from playwright.sync_api import TimeoutError as Unresponsive

from harness.chromium import launch, launch_profile
from webnn_py.cli.errors import CommandError
from wpt.manifest import Test
from wpt.results import Machine, Result, Subtest

_SECONDS, _LONG_SECONDS = 10, 60  # WPT's own limits
_GRACE_SECONDS = 5  # for the harness to report a timeout, before the page counts as hung

_DESCRIBE_ADAPTER = """async () => {
  const info = (await navigator.gpu?.requestAdapter())?.info;
  return info && [info.description || `${info.vendor} ${info.architecture}`, Boolean(info.isFallbackAdapter)];
}"""


def describe_machine(origin: str) -> Machine:
    with launch() as browser:
        page = browser.new_page()
        page.goto(f"{origin}/runner/probe.js")
        adapter = page.evaluate(_DESCRIBE_ADAPTER)
        if not adapter:
            raise CommandError("Chromium has no WebGPU adapter, so the tests that need one would pass idly")
        return Machine(f"Chromium {browser.version}", *adapter)


def run_tests(
    origin: str, tests: Sequence[Test], *, jobs: int, timeout_multiplier: float, on_result: Callable[[Result], None]
) -> None:
    """Share the tests among `jobs` browsers. `on_result` is called on their threads."""
    waiting: SimpleQueue[Test] = SimpleQueue()
    for test in tests:
        waiting.put(test)
    stopped = Event()

    def take() -> Iterator[Test]:
        with suppress(Empty):
            while not stopped.is_set():
                yield waiting.get_nowait()

    def work() -> None:
        with launch_profile() as profile:
            page = profile.new_page()
            for test in take():
                on_result(result := _run_test(page, origin, test, timeout_multiplier))
                if result.status != "OK":  # The tab may be hung or dead.
                    page.close()
                    page = profile.new_page()

    with ThreadPoolExecutor(jobs) as threads:
        try:
            for job in [threads.submit(work) for _ in range(min(jobs, len(tests)))]:
                job.result()
        finally:
            stopped.set()


def _run_test(page: Page, origin: str, test: Test, timeout_multiplier: float) -> Result:
    uncaught: list[str] = []
    limit = (_LONG_SECONDS if test.long else _SECONDS) * timeout_multiplier
    start = time.monotonic()

    def note(error: Error) -> None:
        uncaught.append(error.message)

    page.on("pageerror", note)
    try:
        result = _collect(page, origin, test, limit)
    except Unresponsive:
        result = Result(test, "TIMEOUT", f"the page did not answer within {limit:g} s")
    except Error as error:
        result = Result(test, "CRASH", error.message)
    page.remove_listener("pageerror", note)
    if uncaught and result.status == "OK":
        result = result._replace(status="ERROR", message=f"uncaught in the page: {uncaught[0]}")
    return result._replace(seconds=time.monotonic() - start)


def _collect(page: Page, origin: str, test: Test, limit: float) -> Result:
    page.set_default_timeout((limit + _GRACE_SECONDS) * 1000)
    page.goto(origin + test.url)
    # Unlike `evaluate`, this gives up on a page that hangs.
    outcome = json.loads(page.wait_for_function("ms => outcomeWithin(ms)", arg=limit * 1000).json_value())
    subtests = [Subtest(*subtest) for subtest in outcome["subtests"]]
    subtests = [_given_up(subtest) if subtest.name in outcome["idle"] else subtest for subtest in subtests]
    subtests += [Subtest(name, "NOTRUN", "skipped as outside opSupportLimits()") for name in outcome["dropped"]]
    contexts = tuple(tuple(context.split()) for context in outcome["contexts"])
    if uncaught := outcome.get("uncaught"):
        outcome |= {"status": "ERROR", "message": f"unhandled in the test's realm: {uncaught}"}
    return Result(test, outcome["status"], outcome["message"], tuple(subtests), contexts)


def _given_up(subtest: Subtest) -> Subtest:
    if subtest.status != "PASS":
        return subtest
    return Subtest(subtest.name, "FAIL", "it returned without exporting anything")
