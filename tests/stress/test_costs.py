"""Work and memory stay in proportion to the task. They are counted, never timed."""

import tracemalloc
from math import prod

import numpy as np
import pytest

import webnn_py as webnn
from tests.graphs import build, context_on, gpu_context
from tests.stress.isolated import run_isolated
from webnn_py.ir.graph import Graph
from webnn_py.ir.node import Contract

DEFAULT_LIMITS = {"max_buffer_bytes": 2**28, "max_binding_bytes": 2**27, "max_storage_buffers": 8}
TRANSPOSED = {  # the input, the filter and the strides
    "u-net": ([1, 32, 32, 32], [32, 16, 2, 2], [2, 2]),
    "upsampling": ([1, 8, 1, 500], [8, 4, 1, 16], [1, 8]),
    "segmentation": ([1, 21, 16, 16], [21, 21, 64, 64], [32, 32]),
    "vocoder": ([1, 1026, 1, 1000], [1026, 1, 1, 1024], [1, 256]),
}


def transposed_convolution(context, model):
    *shapes, strides = TRANSPOSED[model]
    builder = webnn.MLGraphBuilder(context)
    x, w = (builder.input(name, data_type="float32", shape=shape) for name, shape in zip("xw", shapes, strict=True))
    return builder, x, w, builder.conv_transpose2d(x, w, strides=strides)


@pytest.mark.parametrize("model", TRANSPOSED)
def test_a_transposed_convolution_multiplies_no_inserted_zeros(model):
    _, x, w, y = transposed_convolution(context_on("numpy"), model)
    products = [node for node in Graph.of([y.node]).nodes if isinstance(node, Contract)]
    multiplications = sum(node.size * prod(node.source.shape[-node.depth :]) for node in products)
    assert 1 <= multiplications / (x.size * w.size / x.shape[1]) < 1.2


@pytest.mark.parametrize("model", TRANSPOSED)
def test_a_transposed_convolution_needs_little_scratch(each_context, model):
    builder, x, w, y = transposed_convolution(each_context, model)
    graph = builder.build({"y": y})
    assert each_context.memory_usage().pooled <= 3 * 4 * (x.size + w.size + y.size)
    graph.destroy()


@pytest.mark.parametrize("filter", [[32, 32, 5, 5], [64, 64, 9, 9], [4, 16, 15, 15]], ids=str)
def test_a_transposed_convolution_with_much_overlap_is_cut_into_few_parts(filter):
    builder = webnn.MLGraphBuilder(context_on("numpy"))
    x = builder.input("x", data_type="float32", shape=[1, filter[0], 128, 128])
    y = builder.conv_transpose2d(x, builder.input("w", data_type="float32", shape=filter))
    assert 1 < sum(isinstance(node, Contract) for node in Graph.of([y.node]).nodes) <= 8


@pytest.mark.slow
def test_a_segmentation_head_runs_at_default_limits():
    context = gpu_context(**DEFAULT_LIMITS)
    builder, x, w, y = transposed_convolution(context, "segmentation")
    found = context.compute(builder.build({"y": y}), {"x": np.ones(x.shape, "f"), "w": np.ones(w.shape, "f")})["y"]
    overlaps = np.repeat([1, *[2] * 15, 1], 32)
    assert (found == 21 * np.outer(overlaps, overlaps)).all()


@pytest.mark.parametrize("pool", ["l2_pool2d", "average_pool2d", "max_pool2d"])
@pytest.mark.parametrize("window", [7, 15])
def test_a_pool_needs_a_few_times_its_image(each_context, pool, window):
    x = np.ones((1, 4, 128, 128), np.float32)
    graph = build(each_context, lambda b, x: getattr(b, pool)(x, window_dimensions=[window] * 2), x)
    scratch = each_context.memory_usage().pooled
    tracemalloc.start()
    each_context.compute(graph, {"x0": x})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert scratch + peak < 12 * x.nbytes  # of which the call's own tensors and copies are 3


# A software adapter's buffers are in the process, so its resident memory shows what the driver holds.
# `ru_maxrss` would not do: it starts at the peak of the process that ran this one.
RESIDENT = """
import os
from benchmarks.memory import PeakMemory
context = webnn.ml.create_context(device_type="gpu")
evaluate(context, lambda b, x: b.gemm(x, b.constant(np.eye(64, dtype="f")), b_transpose=True), np.ones((1, 64), "f"))
data = np.ones((2048, 2048), "f")  # 16 MiB
memory = PeakMemory(os.getpid())
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("work", "most_mebibytes"),
    [
        pytest.param(
            """
tensor = context.create_tensor(data_type="float32", shape=data.shape, writable=True)
for _ in range(64):
    context.write_tensor(tensor, data)
""",
            200,
            id="writes",
        ),
        pytest.param(
            """
for value in range(64):
    data[0, 0] = value
    context.create_constant_tensor(data).destroy()
""",
            200,
            id="uploads",
        ),
        pytest.param(
            """
b = webnn.MLGraphBuilder(context)
x = b.input("x", data_type="float32", shape=[16, 2048])
for value in range(48):
    data[0, 0] = value
    x = b.gemm(x, b.constant(data), b_transpose=True)
context.compute(graph := b.build({"y": x}), {"x": np.zeros(x.shape, "f")})  # The driver may put work off till now.
assert context.memory_usage().constants == 48 * data.nbytes
""",
            48 * 16 + 256,
            id="repacking",
        ),
    ],
)
def test_the_gpu_holds_little_that_the_context_does_not_count(work, most_mebibytes):
    run_isolated(f"{RESIDENT}{work}assert memory.growth() * 1e6 < {most_mebibytes} * 2**20, memory.growth()")
