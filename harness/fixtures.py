"""Browser fixtures for every folder of tests; pyproject.toml loads this module as a pytest plugin.

For the whole run:

    bundle      a folder that `webnn-py bundle` wrote from the working tree
    server      a StaticServer with the bundle at /webnn/ and js_shim/node_modules at /npm/;
                `server.url` is its origin, and `server.mount(prefix, folder_or_file)` adds to it
    chromium    a browser with WebGPU, which spends little on a short-lived page
    optimising  one for a page that works for long: it optimises WebAssembly as a visitor's browser does

For one test:

    page        a new page on `server`, with /webnn/webnn.js loaded
    open_page   `open_page(url="/blank.html")` opens a page with no polyfill; a bare path is on `server`

Pages share nothing, not even a cache. An uncaught error or an unhandled rejection in one fails the test.
A fixture of wider scope gets the same from `with watched_page(chromium, url) as page`. Starting Pyodide
takes a second or two, so a module of many small tests should share a page that way.

Playwright occupies its thread's event loop. A test that uses `chromium` can therefore call neither
`asyncio.run` nor `harness.chromium.launch`; every other test can, in any order.
"""

import asyncio
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urljoin

import pytest
from playwright.sync_api import Browser, Page

from harness.chromium import launch, launch_optimising
from webnn_py.cli.bundle import bundle as write_bundle
from webnn_py.cli.server import StaticServer

CHECKOUT = Path(__file__).parents[1]
_PLAYWRIGHT_LOOP = pytest.StashKey[asyncio.AbstractEventLoop]()


@contextmanager
def watched_page(browser: Browser, url: str) -> Iterator[Page]:
    """Open `url` in a profile of its own, and fail after the block if the page left an error uncaught."""
    errors: list[str] = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack or error.message))
        page.on("crash", lambda _: errors.append("the page crashed"))
        response = page.goto(url)
        assert response is None or response.ok, f"{url} answered {response.status}"
        yield page
        if not (errors or page.is_closed()):
            page.evaluate("new Promise(done => setTimeout(done))")  # Rejections are reported a task later.
    assert not errors, "uncaught in the page:\n" + "\n".join(errors)


@pytest.fixture(scope="session")
def bundle(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("bundle")
    write_bundle(folder)
    return folder


@pytest.fixture(scope="session")
def server(bundle: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[StaticServer]:
    root = tmp_path_factory.mktemp("site")
    (root / "blank.html").write_text("<!doctype html><title>blank</title>")
    (root / "polyfill.html").write_text('<!doctype html><script src="/webnn/webnn.js"></script>')
    with StaticServer({"/": root, "/webnn/": bundle, "/npm/": CHECKOUT / "js_shim/node_modules"}) as running:
        yield running


@pytest.fixture(scope="session")
def chromium(pytestconfig: pytest.Config) -> Iterator[Browser]:
    with launch() as browser:
        pytestconfig.stash[_PLAYWRIGHT_LOOP] = asyncio.get_running_loop()
        yield browser
        del pytestconfig.stash[_PLAYWRIGHT_LOOP]


@pytest.fixture(scope="session")
def optimising(chromium: Browser) -> Iterator[Browser]:
    browser = launch_optimising(beside=chromium)
    yield browser
    browser.close()


@pytest.fixture
def open_page(chromium: Browser, server: StaticServer) -> Iterator[Callable[..., Page]]:
    with ExitStack() as pages:
        yield lambda url="/blank.html": pages.enter_context(watched_page(chromium, urljoin(server.url, url)))


@pytest.fixture
def page(open_page: Callable[..., Page]) -> Page:
    return open_page("/polyfill.html")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, None, None]:
    """Show Playwright's event loop only to the tests that use the browser."""
    if loop := item.config.stash.get(_PLAYWRIGHT_LOOP, None):
        asyncio._set_running_loop(loop if "chromium" in getattr(item, "fixturenames", ()) else None)
    yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    """Show it to every teardown, since a fixture that uses the browser may end after a test that does not."""
    if loop := item.config.stash.get(_PLAYWRIGHT_LOOP, None):
        asyncio._set_running_loop(loop)
    yield
