"""The demo site as `webnn-py bundle --demos` writes it, hosted below a sub-path, and a way to visit it."""

from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect

from examples.chat.conversation import MODEL as CHAT_MODEL
from examples.common import model_file
from harness.chromium import find_chromium
from harness.fixtures import watched_page
from harness.models import tiny_chat
from webnn_py.cli.bundle import bundle as write_bundle
from webnn_py.cli.server import StaticServer

PREFIX = "/some/path/"
MODELS = {
    "timm/resnet18.a1_in1k": ["model.safetensors"],
    "Xenova/all-MiniLM-L6-v2": ["onnx/model.onnx", "tokenizer.json", "tokenizer_config.json"],
}
FLAGS = [
    "--enable-unsafe-webgpu",
    # Without these three, headless Chromium loses the device when it presents a WebGPU canvas.
    "--enable-features=Vulkan",
    "--use-angle=swiftshader",
    "--use-vulkan=swiftshader",
    "--use-fake-device-for-media-stream",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE = 90_000


class Visit:
    """One page of the site, and the errors in its console."""

    def __init__(self, page):
        self.page, self.errors = page, []
        page.set_default_timeout(PATIENCE)
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))

    def outcome(self):
        """Wait until the page is idle, and return the failure that it shows, if any."""
        self.page.wait_for_selector(
            "#status:is([data-state=ready], [data-state=failed], [data-state=stopped])", state="attached"
        )
        return self.text("#failure")

    def finish(self):
        assert self.outcome() == "", self.text("#detail")

    def wait_for(self, activity):
        self.page.locator("#activity", has_text=activity).wait_for()

    def press(self, button):
        self.page.get_by_role("button", name=button, exact=True).click()

    def forgive(self, *causes):
        """Drop the console's errors about failures that the test itself caused."""
        self.errors[:] = [error for error in self.errors if not any(cause in error for cause in causes)]

    def on_screen(self, selector):
        box, window = self.page.locator(selector).bounding_box(), self.page.viewport_size
        return box["y"] >= 0 and box["y"] + box["height"] <= window["height"]

    def text(self, selector):
        return self.page.locator(selector).text_content()

    def ranking(self):
        items = self.page.locator("#ranking li").all()
        return {
            item.locator("span").first.text_content(): float(item.locator("data").get_attribute("value"))
            for item in items
        }

    def switch(self, backend):
        self.page.get_by_label("Backend").select_option(label=backend)
        self.finish()
        name = {"WebGPU": "WGSL on google swiftshader", "CPU": "WebAssembly on the CPU"}[backend]
        expect(self.page.locator("#adapter")).to_contain_text(name)

    def overflows_a_phone(self):
        self.page.set_viewport_size({"width": 360, "height": 740})
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demos")
    (folder / "models").mkdir()
    write_bundle(folder, demos=True)
    return folder


@pytest.fixture(scope="session")
def host(site, tmp_path_factory):
    with StaticServer({PREFIX: site}, headers={"Access-Control-Allow-Origin": "*"}) as server:
        for model, names in MODELS.items():
            for name in names:
                server.mount(f"{PREFIX}models/{model}/{name}", model_file(model, name))
        tiny_chat.write(stand_in := tmp_path_factory.mktemp("chat"))
        server.mount(f"{PREFIX}models/{CHAT_MODEL}", stand_in)
        yield server


@pytest.fixture(scope="session")
def display(chromium):
    """A second browser, which can show a WebGPU canvas, has a made-up camera and reaches no other host."""
    browser = chromium.browser_type.launch(executable_path=find_chromium(), args=FLAGS)
    yield browser
    browser.close()


@pytest.fixture(scope="session")
def visiting(display, host):
    """`with visiting(path) as demo` fails if the page logs an error. `prepare(page)` runs before it loads."""

    @contextmanager
    def open_demo(path, *, webgpu=True, prepare=None):
        with watched_page(display, "about:blank") as page:
            demo = Visit(page)
            page.emulate_media(reduced_motion="reduce")  # Animation is costly on a software adapter.
            if not webgpu:
                page.add_init_script("delete Navigator.prototype.gpu; delete globalThis.GPUDevice")
            if prepare:
                prepare(page)
            page.goto(f"{host.url}{PREFIX}{path}")
            yield demo
        assert demo.errors == []

    return open_demo


@pytest.fixture
def visit(visiting):
    """The same, until the end of the test."""
    with ExitStack() as pages:
        yield lambda *path, **options: pages.enter_context(visiting(*path, **options))
