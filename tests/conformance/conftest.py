"""Contexts that are known to be on the backend that they are named for."""

import os

import pytest
import wgpu

import webnn_py as webnn
from harness.fixtures import watched_page
from tests.graphs import BACKENDS, context_on

# The cases are not part of the project. docs/conformance.md says how to get them.
collect_ignore_glob = [] if os.environ.get("WEBNN_CONFORMANCE") else ["test_cases*.py"]

DEFAULT_LIMITS = {
    "max-bind-groups": 4,
    "max-buffer-size": 2**28,
    "max-storage-buffer-binding-size": 2**27,
    "max-uniform-buffer-binding-size": 2**16,
    "max-storage-buffers-per-shader-stage": 8,
    "max-uniform-buffers-per-shader-stage": 12,
    "max-dynamic-storage-buffers-per-pipeline-layout": 4,
    "max-dynamic-uniform-buffers-per-pipeline-layout": 8,
    "min-storage-buffer-offset-alignment": 256,
    "min-uniform-buffer-offset-alignment": 256,
    "max-compute-workgroup-storage-size": 16384,
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroup-size-x": 256,
    "max-compute-workgroup-size-y": 256,
    "max-compute-workgroup-size-z": 64,
    "max-compute-workgroups-per-dimension": 65535,
}
COMPATIBILITY_LIMITS = {
    "max-uniform-buffer-binding-size": 2**14,
    "max-compute-invocations-per-workgroup": 128,
    "max-compute-workgroup-size-x": 128,
    "max-compute-workgroup-size-y": 128,
}


def on(backend, context):
    assert context.backend_info.backend == backend, context.backend_info.reason
    return context


@pytest.fixture(scope="module")
def numpy():
    return on("numpy", webnn.ml.create_context(device_type="cpu"))


@pytest.fixture(scope="module")
def wgsl():
    return on("wgsl", webnn.ml.create_context(device_type="gpu"))


@pytest.fixture(scope="module")
def wgsl_at_default_limits():
    """wgpu gives a device the adapter's best limits unless it is told otherwise."""
    device = wgpu.gpu.request_adapter_sync().request_device_sync(required_limits=DEFAULT_LIMITS)
    assert {name: device.limits[name] for name in DEFAULT_LIMITS} == DEFAULT_LIMITS
    assert not device.features
    return on("wgsl", webnn.ml.create_context(device))


@pytest.fixture(scope="module")
def wgsl_in_compatibility_mode():
    """The limits of a `featureLevel: "compatibility"` device, and the tuning that a real one would get."""
    limits = DEFAULT_LIMITS | COMPATIBILITY_LIMITS
    device = wgpu.gpu.request_adapter_sync().request_device_sync(required_limits=limits)
    assert {name: device.limits[name] for name in limits} == limits
    context = on("wgsl", webnn.ml.create_context(device))
    context._backend.target = context._backend.target._replace(tuning="hardware")
    return context


@pytest.fixture
def wasm():
    return context_on("wasm")


@pytest.fixture(params=BACKENDS)
def context(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def shared_page(chromium, server):
    with watched_page(chromium, f"{server.url}/polyfill.html") as page:
        page.evaluate("webnnPy.install({ force: true })")
        yield page


@pytest.fixture(params=["inputs", "constants"])
def compute(request, context):
    """`compute(lambda builder, x: ..., array)` runs a function of operands, fed at dispatch or fixed at build."""

    def run(function, *arrays):
        builder = webnn.MLGraphBuilder(context)
        if request.param == "constants":
            operands, feeds = [builder.constant(array) for array in arrays], {}
        else:
            feeds = {str(index): array for index, array in enumerate(arrays)}
            operands = [builder.input(name, data_type=x.dtype.name, shape=x.shape) for name, x in feeds.items()]
        return context.compute(builder.build({"y": function(builder, *operands)}), feeds)["y"]

    return run
