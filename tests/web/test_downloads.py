"""How every page gets a model, seen on the classification page against a local stand-in for the hub."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from examples import resnet18
from examples.common import model_file

pytestmark = pytest.mark.slow

# `expire()` fires the latest timer of 30 seconds at once. `said` collects what the status strip shows.
INSTRUMENTS = """
  const later = setTimeout;
  globalThis.setTimeout = (action, delay) => later(delay === 30000 ? (globalThis.expire = action) : action, delay);
  globalThis.said = new Set();
  new MutationObserver(() => said.add(document.querySelector("#activity")?.textContent))
    .observe(document, { subtree: true, childList: true });
"""
CACHED = "async () => (await (await caches.open('webnn-py models')).keys()).map(({ url }) => url)"
POISON = "async (url) => (await caches.open('webnn-py models')).put(url, new Response('<html>Sign in</html>'))"
UNREADABLE = """() => {
  const { arrayBuffer } = Blob.prototype;
  Blob.prototype.arrayBuffer = async () => {
    Object.assign(Blob.prototype, { arrayBuffer });
    throw new DOMException("The file behind the entry is gone.", "NotReadableError");
  };
}"""


class Hub(BaseHTTPRequestHandler):
    """Sends the server's `answer` with no Content-Length, so only the closing of the connection ends it."""

    def do_GET(self):
        kind, body, stalls = self.server.answer
        self.server.requests += 1
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Access-Control-Allow-Origin", "*")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)
            if stalls:
                self.rfile.read()  # until the page hangs up
                self.server.abandoned.set()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def weights():
    return model_file(resnet18.MODEL, "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.answer, server.requests, server.abandoned = ("text/html", b"", False), 0, threading.Event()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def opened(visiting, hub):
    def prepare(page):
        redirect = {"Location": f"http://127.0.0.1:{hub.server_port}/", "Access-Control-Allow-Origin": "*"}
        page.route("**/site.json", lambda route: route.fulfill(json={"models": False}))
        page.route("https://huggingface.co/**", lambda route: route.fulfill(status=302, headers=redirect))
        page.add_init_script(INSTRUMENTS)

    with visiting("classify/?backend=cpu", prepare=prepare) as demo:
        demo.outcome()
        yield demo


@pytest.fixture
def demo(opened, hub):
    opened.page.evaluate("caches.delete('webnn-py models')")
    hub.requests = 0
    hub.abandoned.clear()
    return opened


def answer(hub, body, *, kind="application/octet-stream", stalls=False):
    hub.answer = kind, body, stalls


def load_again(demo):
    demo.page.dispatch_event("#backend", "change")


def stall(demo, hub, weights):
    """Return once the page has had the start of the file, and waits for the rest."""
    answer(hub, weights[:1_000_000], stalls=True)
    load_again(demo)
    demo.page.locator("#doing", has_text="Downloading model.safetensors1.0 MB").wait_for()


def test_a_cut_or_wrong_body_is_explained_and_not_cached_and_retry_then_works(demo, hub, weights):
    for body, kind, cause in [
        (weights[:20_000], "application/octet-stream", "it has 20000 bytes"),
        (b"<html>Sign in</html>", "text/html", "it is an HTML page"),
        (weights[:-4] + b"flaw", "application/octet-stream", "its SHA-256 is not that of the published file"),
    ]:
        answer(hub, body, kind=kind)
        load_again(demo)
        assert demo.outcome().endswith("Check your connection, then retry.")
        assert cause in demo.text("#detail")
        assert demo.page.evaluate(CACHED) == []
    answer(hub, weights)
    demo.press("Retry")
    demo.finish()
    assert "tabby" in demo.ranking()
    steps = {"Downloading pyodide.asm.wasm", "Downloading model.safetensors", "Compiling ResNet-18"}
    assert steps <= set(demo.page.evaluate("[...said]"))


def test_a_good_download_is_kept_and_a_bad_entry_is_dropped(demo, hub, weights):
    answer(hub, weights)
    for _ in range(2):
        load_again(demo)
        demo.finish()
    assert hub.requests == 1
    [url] = demo.page.evaluate(CACHED)
    assert url.startswith(f"https://huggingface.co/{resnet18.MODEL}/resolve/")
    demo.page.evaluate(POISON, url)
    load_again(demo)
    demo.finish()
    assert hub.requests == 2
    demo.page.evaluate(UNREADABLE)
    load_again(demo)
    demo.finish()
    assert hub.requests == 3


def test_a_stalled_download_times_out(demo, hub, weights):
    stall(demo, hub, weights)
    demo.page.evaluate("expire()")
    assert demo.outcome().startswith("Could not download")
    assert "nothing arrived for 30 seconds" in demo.text("#detail")
    assert hub.abandoned.wait(60)


def test_stop_is_in_reach_on_a_phone_and_hangs_up_and_the_newest_action_wins(demo, hub, weights):
    assert not demo.overflows_a_phone()
    stall(demo, hub, weights)
    demo.page.get_by_alt_text("A cup of coffee").click()
    assert demo.on_screen("#stop")
    demo.press("Stop")
    assert demo.text("#activity") == "Stopped"
    assert hub.abandoned.wait(60)
    assert hub.requests == 1
    answer(hub, weights)
    demo.press("Retry")
    demo.finish()
    assert next(iter(demo.ranking())) == "espresso"


def test_a_missing_or_damaged_model_in_the_sites_folder_is_explained(demo, weights):
    page = demo.page
    page.route("**/site.json", lambda route: route.fulfill(json={"models": True}), times=3)
    answers = [each for each in [{"status": 404}, {"body": "words"}, {"body": weights[:20_000]}] for _ in range(2)]
    page.route("**/models/**", lambda route: route.fulfill(**answers.pop(0)), times=6)
    for explanation in ["Could not download model.safetensors", "not in the safetensors format", "cut short"]:
        load_again(demo)
        assert explanation in demo.outcome()
    demo.forgive("404")
