import json
import re
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.fixtures import CHECKOUT, watched_page
from webnn_py.cli.server import StaticServer

BACKENDS = {"gpu": "wgsl", "cpu": "numpy"}
IMPORTS = {
    "onnxruntime-web": "/node_modules/onnxruntime-web/dist/ort.bundle.min.mjs",
    "@huggingface/transformers": "/node_modules/@huggingface/transformers/dist/transformers.js",
    "@litertjs/core": "/node_modules/@litertjs/core/dist/index.js",
    "@litertjs/wasm-utils": "/node_modules/@litertjs/wasm-utils/dist/index.js",
}


class Site:
    """A server of the polyfill and the clients, and one page on it."""

    def __init__(self, page, server, folder):
        self.page, self.server, self.folder = page, server, folder

    def open(self, client_tag):
        (self.folder / "client.html").write_text(f'<!doctype html><script src="/webnn/webnn.js"></script>{client_tag}')
        self.page.goto(f"{self.server.url}/client.html")
        self.watch(self.page)

    def load_recipe(self, heading, device):
        """Import the module under a heading of docs/clients.md, with `device` in place of the GPU."""
        manual = (CHECKOUT / "docs/clients.md").read_text()
        source = re.search(rf"^#+ {re.escape(heading)}$.*?^```js\n(.*?)^```", manual, re.M | re.S)[1]
        (self.folder / "recipe.mjs").write_text(source.replace('gpu"', f'{device}"'))
        self.open(f'<script type="importmap">{json.dumps({"imports": IMPORTS})}</script>')
        return self.page.evaluate_handle("import('/recipe.mjs')")

    def watch(self, realm):
        realm.evaluate(f"() => {Path(__file__).with_name('spy.js').read_text()}")

    def assert_work(self, device, graphs=1, dispatches=1, realm=None):
        """Check what WebNN has computed since the last check."""
        work = (realm or self.page).evaluate("takeWork()")
        assert work == {"backends": [BACKENDS[device]], "graphs": graphs, "dispatches": dispatches}


@pytest.fixture(scope="session")
def new_site(chromium, bundle, tmp_path_factory):
    @contextmanager
    def make():
        folder = tmp_path_factory.mktemp("client")
        mounts = {"/": folder, "/webnn/": bundle, "/node_modules/": CHECKOUT / "js_shim/node_modules"}
        outside = []
        with StaticServer(mounts) as server, watched_page(chromium, "about:blank") as page:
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
