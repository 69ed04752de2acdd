"""Pages whose contexts are all on one backend."""

from contextlib import contextmanager

from harness.fixtures import watched_page
from wpt.cases_in_page import PageContext


@contextmanager
def page_on(backend, chromium, server):
    with watched_page(chromium, f"{server.url}/polyfill.html") as page:
        page.evaluate("(backend) => webnnPy.install({ force: true, backend })", backend)
        yield page


@contextmanager
def page_context_on(backend, chromium, server):
    with page_on(backend, chromium, server) as page:
        context = PageContext(page, "gpu" if backend == "wgsl" else "cpu")
        assert context.backend == backend
        yield context
