"""How every page gets a model, seen on the classification page against a local stand-in for the hub."""

from urllib.parse import urljoin, urlsplit

import pytest

from examples import resnet18
from examples.common import model_file
from tests.web.hub import running_hub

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


@pytest.fixture(scope="module")
def weights():
    return model_file(resnet18.MODEL, "model.safetensors").read_bytes()


@pytest.fixture(scope="module")
def hub():
    with running_hub(lambda _: ("text/html", b"", False)) as hub:
        yield hub


@pytest.fixture(scope="module")
def opened(visiting, hub):
    def prepare(page):
        hub.stand_in(page)
        page.add_init_script(INSTRUMENTS)

    with visiting("classify/?backend=cpu", prepare=prepare) as demo:
        demo.outcome()
        yield demo


@pytest.fixture
def demo(opened, hub):
    opened.page.evaluate("caches.delete('webnn-py models')")
    hub.asked.clear()
    hub.abandoned.clear()
    return opened


def answer(hub, body, *, kind="application/octet-stream", stalls=False):
    hub.answer = lambda _: (kind, body, stalls)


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
    assert demo.focus() in ("stop", "activity")
    demo.finish()
    assert demo.focus() == "activity"
    assert "tabby" in demo.ranking()
    steps = {"Downloading pyodide.asm.wasm", "Downloading model.safetensors", "Compiling ResNet-18"}
    assert steps <= set(demo.page.evaluate("[...said]"))


def test_a_good_download_is_kept_and_a_bad_entry_is_dropped(demo, hub, weights):
    answer(hub, weights)
    for _ in range(2):
        load_again(demo)
        demo.finish()
    assert len(hub.asked) == 1
    [url] = demo.page.evaluate(CACHED)
    assert url.startswith(f"{hub.url}/{resnet18.MODEL}/resolve/")
    demo.page.evaluate(POISON, url)
    load_again(demo)
    demo.finish()
    assert len(hub.asked) == 2
    demo.page.evaluate(UNREADABLE)
    load_again(demo)
    demo.finish()
    assert len(hub.asked) == 3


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
    assert len(hub.asked) == 1
    answer(hub, weights)
    demo.press("Retry")
    demo.finish()
    assert next(iter(demo.ranking())) == "espresso"


def test_the_files_of_the_sites_folder_are_checked_and_kept_as_the_hubs_are(demo, hub, weights, host, tmp_path):
    page, fetched = demo.page, []
    page.unroute("**/site.json")
    page.on("request", lambda request: "/models/" in request.url and fetched.append(request.url))
    address, file = urlsplit(urljoin(page.url, f"../models/{resnet18.MODEL}/model.safetensors")).path, tmp_path / "file"
    zeroed = weights[:-500_000] + bytes(500_000)
    host.mount(address, file)
    try:
        for body, cause in [(None, "404"), (weights[:20_000], "it has 20000 bytes"), (zeroed, "its SHA-256 is not")]:
            if body:
                file.write_bytes(body)
            load_again(demo)
            assert "model.safetensors" in demo.outcome()
            assert cause in demo.text("#detail")
            assert page.evaluate(CACHED) == []
    finally:
        host.mount(address, model_file(resnet18.MODEL, "model.safetensors"))
    demo.forgive("404")
    demo.press("Retry")
    demo.finish()
    fetched.clear()
    load_again(demo)
    demo.finish()
    assert (fetched, hub.asked, len(demo.ranking())) == ([], [], 5)
    hub.stand_in(page)
