"""Generate tokens in a page, from a file of language.py's, with onnxruntime-web.

The page's import map must name "onnxruntime-web". WebNN runs the recipe of docs/clients.md, so what is tested and
measured is what users are told to write. onnxruntime-web's own providers run generation.mjs.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from playwright.sync_api import JSHandle, Page

from harness.models.recipes import import_recipe
from webnn_py.cli.server import StaticServer

_MODEL_URL = "/model.onnx"  # as the recipe has it
_SCRIPT = "/harness/generation.mjs"


def open_on_webnn(page: Page, server: StaticServer, model: Path, device_type: str) -> JSHandle:
    """Make a prefill and a decode session on one context, with the cache in MLTensors."""
    server.mount(_MODEL_URL, model)
    return import_recipe(page, "A language model", device_type)


def open_on_provider(page: Page, server: StaticServer, model: Path, provider: str) -> JSHandle:
    """Make one session on the "wasm" or the "webgpu" provider."""
    server.mount(_MODEL_URL, model)
    server.mount(_SCRIPT, Path(__file__).with_suffix(".mjs"))
    return page.evaluate_handle(
        "async ([script, ...rest]) => (await import(script)).open(...rest)", [_SCRIPT, _MODEL_URL, provider]
    )


def generate(opened: JSHandle, prompt: Sequence[int]) -> Iterator[int]:
    """Yield the answer's tokens, each computed when it is asked for. The first costs the prefill."""
    tokens = opened.evaluate_handle("(opened, prompt) => opened.generate(prompt)", list(prompt))
    while (token := tokens.evaluate("async tokens => (await tokens.next()).value")) is not None:
        yield token
