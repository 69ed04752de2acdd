"""The demo site as `webnn-py bundle --demos` writes it, hosted below a sub-path, and a way to visit it."""

import json
from contextlib import ExitStack, contextmanager

import pytest

from examples.chat.conversation import MODEL as CHAT_MODEL
from examples.common import model_file
from harness.chromium import FOR_TESTS, find_chromium
from harness.fixtures import watched_page
from harness.models import tiny_chat
from tests.web.visits import Visit
from webnn_py.cli.bundle import bundle as write_bundle
from webnn_py.cli.files import digest, read_folder
from webnn_py.cli.server import StaticServer

PREFIX = "/some/path/"
MODELS = {
    "timm/resnet18.a1_in1k": ["model.safetensors"],
    "Xenova/all-MiniLM-L6-v2": ["onnx/model.onnx", "tokenizer.json", "tokenizer_config.json"],
}
FLAGS = [
    *FOR_TESTS,
    # Without these three, headless Chromium loses the device when it presents a WebGPU canvas.
    "--enable-features=Vulkan",
    "--use-angle=swiftshader",
    "--use-vulkan=swiftshader",
    "--use-fake-device-for-media-stream",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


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
        listed = json.loads((site / "models.json").read_text())
        pins = {name: {"size": len(data), "sha256": digest(data)} for name, data in read_folder(stand_in).items()}
        listed["models"][CHAT_MODEL]["files"] = pins
        (site / "models.json").write_text(json.dumps(listed))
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
