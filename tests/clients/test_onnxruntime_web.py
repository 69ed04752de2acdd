import numpy as np
import onnx
import pytest

from benchmarks.subjects import Subject
from examples.common import model_file
from harness.models import catalog
from harness.models.catalog import Model
from harness.models.operators import int4_matmul
from harness.models.page import load_model, on_webnn, outputs
from harness.models.recording import record
from harness.models.seeded import Seeded

WASM = {"executionProviders": ["wasm"]}


def script_tag(name):
    return f'<script src="/node_modules/onnxruntime-web/dist/{name}"></script>'


@pytest.fixture(scope="module")
def default_build(new_site):
    with new_site() as site:
        site.open(script_tag("ort.min.js"))
        yield site


def run(site, model, *sessions):
    """Return the model's only output under each of these session options."""
    runner, results = load_model(site.page, site.server, model), []
    for options in sessions:
        runner.evaluate("(runner, options) => runner.build(options)", options)
        runner.evaluate("runner => runner.run()")
        results += outputs(runner).values()
        runner.evaluate("runner => runner.session.release()")
    runner.dispose()
    return results


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "device"),
    [
        (catalog.minilm, "cpu"),
        (catalog.resnet18, "cpu"),
        (catalog.resnet18, "gpu"),
        pytest.param(catalog.minilm, "gpu", marks=pytest.mark.complete),  # The other builds have it.
    ],
)
def test_a_whole_model_matches_the_wasm_provider(default_build, make, device):
    found, expected = run(default_build, make(), on_webnn(device), WASM)
    default_build.assert_work(device)
    np.testing.assert_allclose(found, expected, atol=1e-3, rtol=0)


def test_int4_weights(default_build, device):
    found, expected = run(default_build, int4_matmul(3, 256, 96), on_webnn(device), WASM)
    default_build.assert_work(device)
    np.testing.assert_allclose(found, expected, atol=1e-3, rtol=0)


def test_a_float16_model(default_build, device):
    seeded = Seeded()
    drawn = [seeded.normal(16, 64), seeded.kernel(256, 64).T, seeded.kernel(64, 256).T, seeded.bias(64)]
    x, up, down, bias = (array.astype(np.float16) for array in drawn)

    def feed_forward(builder):
        given = builder.input("x", data_type="float16", shape=x.shape)
        y = builder.matmul(builder.gelu(builder.matmul(given, builder.constant(up))), builder.constant(down))
        affine = {"scale": builder.constant(1 + bias), "bias": builder.constant(bias)}
        return {"y": builder.layer_normalization(builder.add(y, given), axes=[1], epsilon=1e-5, **affine)}

    model = Model(feed_forward, default_build.folder / "float16.onnx", {"x": x})
    onnx.save(record(feed_forward), model.onnx)
    found, expected = run(default_build, model, on_webnn(device), WASM)
    default_build.assert_work(device)
    assert found.dtype == np.float16
    # The wasm provider computes in float32 throughout, where WebNN rounds after each of the five operators.
    np.testing.assert_allclose(found, expected, atol=5 * np.spacing(np.abs(expected).max()) / 2, rtol=0)


@pytest.mark.slow
def test_the_quantised_minilm_runs_in_25_partitions(default_build, device):
    model = catalog.minilm(length=32)
    quantised = model._replace(onnx=model_file(catalog.MINILM_ONNX, "onnx/model_quantized.onnx"))
    with_fallback = {"executionProviders": on_webnn(device)["executionProviders"]}
    found, expected = run(default_build, quantised, with_fallback, WASM)
    default_build.assert_work(device, graphs=25, dispatches=25)
    # One last bit moves an activation to the next of its 256 levels, so no two runtimes agree closely.
    # The yardstick is the error that quantisation itself brings.
    (exact,) = catalog.reference(model.onnx, model.inputs).values()
    inherent = np.linalg.norm(expected - exact)
    assert np.linalg.norm(found - expected) < inherent
    assert np.linalg.norm(found - exact) < 1.2 * inherent


@pytest.mark.slow
@pytest.mark.parametrize(
    ("build", "device"),
    [
        ("ort.jspi.min.js", "cpu"),
        ("ort.webgpu.min.js", "gpu"),
        pytest.param("ort.jspi.min.js", "gpu", marks=pytest.mark.complete),
        pytest.param("ort.webgpu.min.js", "cpu", marks=pytest.mark.complete),
    ],
)
def test_the_other_builds(site, build, device):
    site.open(script_tag(build))
    found, expected = run(site, catalog.minilm(length=32), on_webnn(device), WASM)
    site.assert_work(device)
    np.testing.assert_allclose(found, expected, atol=1e-3, rtol=0)


@pytest.mark.slow
def test_a_qdq_resnet_runs_on_integer_kernels(default_build):
    subject = Subject("resnet18-int8", seeded=True)
    runner = load_model(default_build.page, default_build.server, subject.load())
    runner.evaluate("(runner, options) => runner.build(options)", on_webnn("cpu"))
    runner.evaluate("runner => runner.run()")
    subject.check(outputs(runner))
    kernels = default_build.page.evaluate("latest.graph.deref().inspect().filter(({ name }) => name === 'matmul')")
    runner.evaluate("runner => runner.session.release()")
    runner.dispose()
    default_build.assert_work("cpu")
    assert ["dot_i16x8" in kernel["source"] for kernel in kernels] == [True] * 21
