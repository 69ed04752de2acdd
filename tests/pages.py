"""Pages whose contexts are all on one backend, and a site whose pages may have threads."""

from contextlib import contextmanager

from harness.fixtures import watched_page
from webnn_py.cli.server import StaticServer
from wpt.cases_in_page import PageContext

ISOLATION = {"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp"}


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


def isolated_site(bundle, folder):
    """A server that can stand in for the fixture `server`, and makes its pages cross-origin isolated."""
    (folder / "polyfill.html").write_text('<!doctype html><script src="/webnn/webnn.js"></script>')
    return StaticServer({"/": folder, "/webnn/": bundle}, headers=ISOLATION)
