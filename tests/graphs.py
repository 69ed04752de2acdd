"""Short ways to build and run a graph in a test."""

import webnn_py as webnn
from tests.wasm.engine import wasm_context
from webnn_py.wgsl.tuning import TUNINGS

BACKENDS = ["numpy", "wgsl", "wasm"]

# Each tile of each class of adapter, alone, so that a product of any size gets it.
TILES = {
    f"{name}-{index}": tuning._replace(tiles=(tile,))
    for name, tuning in TUNINGS.items()
    for index, tile in enumerate(tuning.tiles)
}


def gpu_context(**target):
    """A WGSL context that compiles as if for another device."""
    context = webnn.ml.create_context(device_type="gpu")
    assert context.accelerated, context.backend_info.reason
    context._backend.target = context._backend.target._replace(**target)
    return context


def context_on(backend):
    if backend == "wasm":
        return wasm_context(relaxed=True)
    return gpu_context() if backend == "wgsl" else webnn.ml.create_context(device_type="cpu")


def build(context, function, *arrays):
    """Build `function(builder, *inputs)`, with an input of each array's type and shape."""
    builder = webnn.MLGraphBuilder(context)
    inputs = [builder.input(f"x{i}", data_type=array.dtype.name, shape=array.shape) for i, array in enumerate(arrays)]
    return builder.build({"y": function(builder, *inputs)})


def evaluate(context, function, *arrays):
    graph = build(context, function, *arrays)
    return context.compute(graph, {f"x{i}": array for i, array in enumerate(arrays)})["y"]
