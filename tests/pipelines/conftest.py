import json
from contextlib import contextmanager

import pytest

from harness.fixtures import watched_page
from tests.pipelines import tiny
from webnn_py import cli

MODELS = {
    tiny.bert: ["--dim=batch_size=1..4"],
    tiny.vit: [],
    tiny.whisper: [],
    tiny.llama: ["--dim=sequence_length=1..12"],
}
LIBRARY = "/npm/@huggingface/transformers"


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """A folder with each tiny model under hub/, and its export under exported/."""
    site = tmp_path_factory.mktemp("pipelines")
    for write, options in MODELS.items():
        write(site / "hub" / write.__name__)
        assert not cli.main(["export", *(str(site / each / write.__name__) for each in ("hub", "exported")), *options])
    return site


@pytest.fixture(scope="session")
def open_library(site, server, chromium, request):
    """Open a page whose `uses` is uses.mjs, on onnxruntime-web or on one copy of our module."""
    server.mount("/pipelines/", site)
    server.mount("/uses.mjs", request.config.rootpath / "tests/pipelines/uses.mjs")
    ours = dict.fromkeys(["onnxruntime-web/webgpu", "onnxruntime-common"], "/pipelines/exported/vit/onnxruntime.mjs")

    @contextmanager
    def opened(exported=True):
        script = f"{LIBRARY}/dist/transformers{'.web' if exported else ''}.js"
        imports = json.dumps({"imports": {"@huggingface/transformers": script, **ours}})
        settings = [f"/pipelines/{'exported' if exported else 'hub'}/"]
        settings += [] if exported else [f"{LIBRARY}/node_modules/onnxruntime-web/dist/"]
        with watched_page(chromium, f"{server.url}/blank.html") as page:
            page.requested = []
            page.context.on("request", lambda request: page.requested.append(request.url))
            page.add_script_tag(type="importmap", content=imports)
            page.evaluate("async (all) => (globalThis.uses = await import('/uses.mjs')).configure(...all)", settings)
            yield page

    return opened
