"""The time from opening a page, with nothing cached, to a first built GPU graph, and what that downloads."""

from playwright.sync_api import Browser

from harness.models.operators import matmul
from webnn_py.cli.server import StaticServer

from .contender import OURS
from .figures import Figure, Section
from .serving import Site, browsing, call, empty_page, gzipped_bytes


def measure(site: Site, rounds: int) -> Section:
    with browsing(site) as (browser, server):
        server.mount("/matmul.onnx", matmul(8, 8, 8).onnx)
        page = empty_page(browser, server)
        peer = call(page, "onnxruntime", "describe", {"device": "gpu"})  # This also starts the GPU process.
        contenders = {OURS: f"webnn-py, Chromium {browser.version}", "onnxruntime": peer}
        page.close()
        visits = [[_visit(browser, server, side) for side in ("ours", "peer")] for _ in range(rounds)]
        our_size, peer_size = ([gzipped_bytes(server, urls) / 1e6] for _, urls in visits[0])
    our_times, peer_times = ([visit[side][0] for visit in visits] for side in (0, 1))
    figures = [
        Figure("cold page", "first graph", "ms", our_times, {"onnxruntime": peer_times}),
        Figure("cold page", "gzip download", "MB", our_size, {"onnxruntime": peer_size}),
    ]
    return Section("startup", contenders, figures, [], [])


def _visit(browser: Browser, server: StaticServer, side: str) -> tuple[float, list[str]]:
    """Open a page in a new profile. Return the milliseconds to its graph, and the URLs that it asked for."""
    urls: list[str] = []
    with browser.new_context() as profile:
        profile.on("request", lambda request: urls.append(request.url))
        page = profile.new_page()
        page.goto(f"{server.url}/start-{side}.html", wait_until="domcontentloaded")
        milliseconds = page.evaluate("started")
    return milliseconds, urls
