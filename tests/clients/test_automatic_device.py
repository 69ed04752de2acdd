"""transformers.js with `device: "auto"`, which our script tag breaks, and the remedies that the manual gives.

If the failure goes away with a new version of either client, take the limit out of README.md and docs/clients.md.
"""

import numpy as np
import pytest
from playwright.sync_api import Error

from examples import minilm
from examples.common import model_file
from harness.models import catalog

pytestmark = pytest.mark.slow

TEXT = "Hello"
EMBED = """async ([model, options, text]) => {
  const { env, pipeline } = await import("@huggingface/transformers");
  Object.assign(env, { allowRemoteModels: false, allowLocalModels: true, localModelPath: "/models/" });
  env.backends.onnx.wasm.wasmPaths = "/node_modules/@huggingface/transformers/node_modules/onnxruntime-web/dist/";
  const extract = await pipeline("feature-extraction", model, { dtype: "fp32", ...options });
  const { data } = await extract(text);
  await extract.dispose();
  return [...data];
}"""


@pytest.fixture
def embed(site):
    site.serve_minilm()
    return lambda **options: site.page.evaluate(EMBED, [catalog.MINILM_ONNX, options, TEXT])


def assert_right(found):
    (states,) = catalog.reference(model_file(catalog.MINILM_ONNX, "onnx/model.onnx"), minilm.tokenize([TEXT])).values()
    np.testing.assert_allclose(found, states.ravel(), atol=1e-3, rtol=0)


@pytest.mark.complete  # It runs none of our code.
def test_auto_works_without_the_polyfill(site, embed):
    site.open_without_polyfill()
    assert_right(embed(device="auto"))


def test_auto_splits_the_model_between_webnn_and_webgpu_and_fails(site, embed):
    site.open()
    with pytest.raises(Error, match="All inputs must be tensors on WebGPU buffers"):
        embed(device="auto")
    assert site.page.evaluate("takeWork()")["dispatches"] == 1


@pytest.mark.complete  # It runs no graph of ours.
def test_naming_the_device_or_the_providers_mends_it(site, embed):
    site.open()
    assert_right(embed(device="webgpu"))
    assert_right(embed(device="auto", session_options={"executionProviders": ["webgpu", "wasm"]}))
    assert site.page.evaluate("takeWork()")["dispatches"] == 0
