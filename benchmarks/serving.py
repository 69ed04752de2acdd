"""The pages that the browser benchmarks open."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page

from harness.chromium import launch
from webnn_py.cli.bundle import bundle
from webnn_py.cli.server import StaticServer

_HERE = Path(__file__).parent

# With these, a page's clock ticks in microseconds rather than in tenths of a millisecond.
_ISOLATED = {"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp"}


@contextmanager
def bundled() -> Iterator[Path]:
    """Write the polyfill's files from the working tree."""
    with tempfile.TemporaryDirectory() as folder:
        bundle(Path(folder))
        yield Path(folder)


@contextmanager
def browsing(polyfill: Path) -> Iterator[tuple[Browser, StaticServer]]:
    """Serve benchmarks/pages with the polyfill and onnxruntime-web beside it, and start a new browser."""
    peer = _HERE.parent / "js_shim/node_modules/onnxruntime-web/dist"
    mounts = {"/": _HERE / "pages", "/webnn/": polyfill, "/ort/": peer}
    with StaticServer(mounts, headers=_ISOLATED) as server, launch() as browser:
        yield browser, server


def describe_adapter(page: Page) -> str:
    return str(page.evaluate("async () => (await import('/probes.mjs')).describeAdapter()"))
