"""Run a model in a page with onnxruntime-web: the Python end of page.mjs."""

import base64
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import JSHandle, Page

from harness.models.catalog import Arrays, Model
from webnn_py.cli.server import StaticServer

_SCRIPT = "/harness/page.mjs"


def load_model(page: Page, server: StaticServer, model: Model) -> JSHandle:
    """Download the model into a page that has the global `ort`, and return the script's Runner for it."""
    url = f"/models/{model.onnx.parent.name}/{model.onnx.name}"
    server.mount(url, model.onnx)
    server.mount(_SCRIPT, Path(__file__).with_suffix(".mjs"))
    return page.evaluate_handle(
        "async ([script, ...rest]) => (await import(script)).Runner.load(...rest)",
        [_SCRIPT, url, encoded(model.inputs), dict(model.free_dimensions)],
    )


def encoded(arrays: Arrays) -> dict[str, Any]:
    """Return the arrays as the script's `decode` takes them."""
    return {
        name: {
            "type": array.dtype.name,
            "dims": array.shape,
            "base64": base64.b64encode(array.tobytes()).decode(),
        }
        for name, array in arrays.items()
    }


def outputs(runner: JSHandle) -> Arrays:
    """Fetch what the Runner's last run computed."""
    tensors: dict[str, Any] = runner.evaluate("runner => runner.outputs()")
    return {
        name: np.frombuffer(base64.b64decode(tensor["base64"]), tensor["type"]).reshape(tensor["dims"])
        for name, tensor in tensors.items()
    }


def on_webnn(device_type: str) -> dict[str, Any]:
    """Return session options under which onnxruntime-web computes every node with WebNN, or else fails."""
    return {
        "executionProviders": [{"name": "webnn", "deviceType": device_type}],
        "extra": {"session": {"disable_cpu_ep_fallback": "1"}},
    }
