"""Whether the cost of a build grows linearly with the number of operators."""

import gc
import tracemalloc

import numpy as np

import webnn_py as webnn

from .contender import OURS, stopwatch
from .figures import Figure, Section
from .native import Device, open_context

SMALL, LARGE = 1_000, 10_000
_WIDTH = 16
_LAYER = 10  # operators in each layer of `build`


def measure(rounds: int, sizes: tuple[int, int] = (LARGE, SMALL)) -> Section:
    figures = []
    devices: tuple[Device, ...] = ("gpu", "cpu")
    for device in devices:
        context = open_context(device)
        build(context, _LAYER * 2)  # Imports, and the pipelines that all layers share, belong to neither size.
        times = np.array([[_time(context, size) for size in sizes] for _ in range(rounds)]).T.tolist()
        large, small = ([_peak(context, size)] for size in sizes)
        name = context.backend_info.backend
        figures += [
            Figure(name, "build", "ms", times[0], {"small": times[1]}),
            Figure(name, "peak Python heap", "MB", large, {"small": small}),
        ]
        context.destroy()
    contenders = {OURS: f"{sizes[0]:,} operators", "small": f"{sizes[1]:,} operators"}
    return Section("scaling", contenders, figures, [], [])


def build(context: webnn.MLContext, operators: int) -> webnn.MLGraph:
    """Build a stack of residual layers, with products, reductions, views and element-wise chains."""
    builder = webnn.MLGraphBuilder(context)
    weights = np.eye(_WIDTH, dtype=np.float32)
    x = builder.input("x", data_type="float32", shape=[_WIDTH, _WIDTH])
    for _ in range(operators // _LAYER):
        y = builder.add(builder.matmul(x, builder.constant(weights)), builder.constant(weights[0]))
        y = builder.mul(builder.sigmoid(y), builder.transpose(builder.relu(y)))
        y = builder.matmul(builder.softmax(y, 1), x)
        x = builder.layer_normalization(builder.add(x, y))
    return builder.build({"y": x})


def _time(context: webnn.MLContext, operators: int) -> float:
    gc.collect()
    elapsed = stopwatch()
    graph = build(context, operators)
    milliseconds = elapsed()
    graph.destroy()
    return milliseconds


def _peak(context: webnn.MLContext, operators: int) -> float:
    tracemalloc.start()
    try:
        build(context, operators)
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
