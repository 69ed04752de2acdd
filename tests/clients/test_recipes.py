"""The recipes of docs/clients.md, as they are written there."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from examples import minilm
from examples.common import model_file
from harness.models import catalog
from harness.models.operators import matmul
from harness.models.seeded import Seeded
from harness.models.tflite import classifier

pytestmark = pytest.mark.slow


def call(recipe, function, x):
    script = "async (recipe, [name, x, shape]) => [...await recipe[name](new Float32Array(x), shape)]"
    return np.array(recipe.evaluate(script, [function, x.ravel().tolist(), x.shape]))


@pytest.fixture
def product(site):
    """Serve a square matrix product as /model.onnx, and return its input and a reference for it."""
    model = matmul(8, 64, 64)
    site.server.mount("/model.onnx", model.onnx)
    return model.inputs["x"], lambda x: catalog.reference(model.onnx, {"x": x})["y"]


def test_onnxruntime_web(site, product, device):
    x, reference = product
    found = call(site.load_recipe("onnxruntime-web", device), "run", x)
    site.assert_work(device)
    np.testing.assert_allclose(found, reference(x).ravel(), atol=1e-3, rtol=0)


def test_onnxruntime_web_with_bound_tensors(site, product, device):
    x, reference = product
    found = call(site.load_recipe("Tensors that stay on the device", device), "runTwice", x)
    site.assert_work(device, dispatches=2)
    np.testing.assert_allclose(found, reference(reference(x)).ravel(), atol=1e-3, rtol=0)


def test_onnxruntime_web_in_its_proxy_worker(site, product, device):
    x, reference = product
    recipe = site.load_recipe("In onnxruntime's own worker", device)
    (worker,) = site.page.workers
    site.watch(worker)
    found = call(recipe, "run", x)
    site.assert_work(device, realm=worker)
    np.testing.assert_allclose(found, reference(x).ravel(), atol=1e-3, rtol=0)


def test_transformers_js(site, device):
    site.serve_minilm()
    text = "The polyfill is written in Python."
    found = site.load_recipe("transformers.js", device).evaluate(
        "async (recipe, text) => [...await recipe.embed(text)]", text
    )
    site.assert_work(device)
    (states,) = catalog.reference(model_file(catalog.MINILM_ONNX, "onnx/model.onnx"), minilm.tokenize([text])).values()
    mean = states[0].mean(axis=0)
    np.testing.assert_allclose(found, mean / np.linalg.norm(mean), atol=1e-4, rtol=0)


def test_litert_js(site, device):
    seeded = Seeded()
    image, kernel, bias = seeded.normal(1, 10, 10, 3), seeded.kernel(8, 3, 3, 3), seeded.bias(8)
    weights = seeded.kernel(5, 8 * 8 * 8)
    (site.folder / "model.tflite").write_bytes(classifier(image.shape, kernel, bias, weights))
    recipe = site.load_recipe("LiteRT.js", device)
    found = call(recipe, "run", image)
    assert recipe.evaluate("recipe => recipe.model.isFullyAccelerated")
    site.assert_work(device)

    features = np.einsum("nyxchw,ohwc->nyxo", sliding_window_view(image, (3, 3), (1, 2)), kernel) + bias
    odds = np.exp(weights @ np.maximum(features, 0).ravel())
    np.testing.assert_allclose(found, odds / odds.sum(), atol=1e-4, rtol=0)
