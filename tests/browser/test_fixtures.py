"""The fixtures themselves: they notice what a page leaves uncaught, and leave other tests their event loop."""

import asyncio

import pytest

from harness.chromium import launch
from harness.fixtures import watched_page


@pytest.mark.parametrize(
    "script", ["void Promise.reject(new Error('lost'))", "void setTimeout(() => { throw new Error('lost') })"]
)
def test_an_uncaught_error_fails_the_test(chromium, script):
    with pytest.raises(AssertionError, match="lost"), watched_page(chromium, "about:blank") as page:
        page.evaluate(script)


def test_a_test_without_the_browser_has_the_event_loop_to_itself():
    assert asyncio.run(asyncio.sleep(0, "ran")) == "ran"
    with launch() as another:
        assert another.is_connected()


def test_the_browser_has_an_adapter_and_outlives_such_a_test(open_page):
    assert open_page().evaluate("navigator.gpu.requestAdapter().then(Boolean)")
