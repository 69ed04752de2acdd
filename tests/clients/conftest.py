import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from examples.common import model_file
from harness.fixtures import CHECKOUT, watched_page
from harness.models.catalog import MINILM_ONNX
from harness.models.recipes import import_recipe
from webnn_py.cli.server import StaticServer

BACKENDS = {"gpu": "wgsl", "cpu": "wasm"}
IMPORTS = {
    "onnxruntime-web": "/node_modules/onnxruntime-web/dist/ort.bundle.min.mjs",
    "@huggingface/transformers": "/node_modules/@huggingface/transformers/dist/transformers.js",
    "@litertjs/core": "/node_modules/@litertjs/core/dist/index.js",
    "@litertjs/wasm-utils": "/node_modules/@litertjs/wasm-utils/dist/index.js",
}
IMPORT_MAP = f'<script type="importmap">{json.dumps({"imports": IMPORTS})}</script>'


class Site:
    """A server of the polyfill and the clients, and one page on it."""

    def __init__(self, page, server, folder):
        self.page, self.server, self.folder = page, server, folder

    def open(self, client_tag=IMPORT_MAP):
        self._go(f'<script src="/webnn/webnn.js"></script>{client_tag}')
        self.watch(self.page)

    def open_without_polyfill(self):
        self._go(IMPORT_MAP)

    def _go(self, tags):
        (self.folder / "client.html").write_text(f"<!doctype html>{tags}")
        self.page.goto(f"{self.server.url}/client.html")

    def serve_minilm(self):
        for name in ["config.json", "tokenizer.json", "tokenizer_config.json", "onnx/model.onnx"]:
            self.server.mount(f"/models/{MINILM_ONNX}/{name}", model_file(MINILM_ONNX, name))

    def load_recipe(self, heading, device):
        self.open()
        return import_recipe(self.page, heading, device)

    def watch(self, realm):
        realm.evaluate(f"() => {Path(__file__).with_name('spy.js').read_text()}")

    def assert_work(self, device, graphs=1, dispatches=1, realm=None):
        """Check what WebNN has computed since the last check."""
        work = (realm or self.page).evaluate("takeWork()")
        assert work == {"backends": [BACKENDS[device]], "graphs": graphs, "dispatches": dispatches}


@pytest.fixture(scope="session")
def new_site(optimising, bundle, tmp_path_factory):
    @contextmanager
    def make():
        folder = tmp_path_factory.mktemp("client")
        mounts = {"/": folder, "/webnn/": bundle, "/node_modules/": CHECKOUT / "js_shim/node_modules"}
        outside = []
        with StaticServer(mounts) as server, watched_page(optimising, "about:blank") as page:
            page.context.route(re.compile("^https:"), lambda route: (outside.append(route.request), route.abort()))
            yield Site(page, server, folder)
        assert not outside

    return make


@pytest.fixture
def site(new_site):
    with new_site() as made:
        yield made


@pytest.fixture(params=BACKENDS)
def device(request):
    return request.param
