"""An operator asks no more about an open size than its result depends on, so one trace serves all but the smallest."""

from itertools import product

import numpy as np
import pytest

import webnn_py as webnn
from tests.fuzz.recipes import RECIPES
from webnn_py.api.tracing import tracer_of
from webnn_py.compiler.open.tracing import trace
from webnn_py.ir.sizes import LARGEST_SIZE, Assumptions
from webnn_py.opsets.transformer import TransformerBuilder


def ones(b, *shape, data_type="float32"):
    return b.constant(np.ones(shape, data_type))


def positions(b, x, *shape):
    return b.expand(b.cast(b.reduce_max(x), "int32"), shape)


def rows(b, x):
    return b.reshape(x, [x.shape[2] * x.shape[3], 8])


def recurrent(b, x, op):
    gates, batch = (4 if "lstm" in op else 3) * 8, rows(b, x)
    if op.endswith("cell"):
        return getattr(b, op)(batch, ones(b, gates, 8), ones(b, gates, 8), *[batch] * (gates // 8 - 2), 8)
    steps, weights = b.expand(batch, [3, *batch.shape]), ones(b, 2, gates, 8)
    return getattr(b, op)(steps, weights, weights, 3, 8, direction="both", return_sequence=True)


def attention(b, x):
    keys = b.transpose(x, permutation=[0, 2, 3, 1])
    return b.softmax(keys @ b.transpose(keys, permutation=[0, 1, 3, 2]) * 0.5, 3) @ keys + ones(b, 8)


def network(b, x):
    """Down in four ways, and up in two."""
    y = b.relu(b.conv2d(x, ones(b, 8, 8, 7, 7), padding=[3] * 4, strides=[2, 2], bias=ones(b, 8)))
    y = b.max_pool2d(y, window_dimensions=[3, 3], strides=[2, 2], output_shape_rounding="ceil")
    y = b.conv2d(y, ones(b, 8, 1, 3, 3), padding=[1] * 4, strides=[2, 2], groups=8) + b.conv2d(
        y, ones(b, 8, 8, 1, 1), strides=[2, 2]
    )
    up = b.resample2d(b.conv_transpose2d(y, ones(b, 8, 8, 2, 2), strides=[2, 2]), mode="linear", sizes=x.shape[2:])
    return [b.instance_normalization(b.concat([up, x], 1)), b.average_pool2d(y)]


# Each takes the builder and an image [1, 8, height, width]. The name begins with that of an operator.
CALLS = {
    "arg_max": lambda b, x: [b.arg_max(x, 2), b.arg_min(x, 3, output_data_type="int64")],
    "batch_normalization": lambda b, x: b.batch_normalization(x, ones(b, 8), ones(b, 8), bias=ones(b, 8)),
    "cast": lambda b, x: b.cast(x, "float16") * 2,
    "concat": lambda b, x: b.concat([x, b.reduce_max(x, axes=[2], keep_dimensions=True), x], 2),
    "conv2d": lambda b, x: b.conv2d(x, ones(b, 8, 4, 3, 2), strides=[2, 3], dilations=[2, 1], groups=2),
    "conv2d of patches": lambda b, x: b.conv2d(x, ones(b, 8, 8, 4, 4), strides=[4, 4]),
    "conv2d network": network,
    "conv_transpose2d": lambda b, x: b.conv_transpose2d(
        x, ones(b, 8, 8, 3, 4), strides=[2, 2], padding=[1] * 4, output_padding=[1, 0]
    ),
    "conv_transpose2d dilated": lambda b, x: b.conv_transpose2d(
        x, ones(b, 8, 8, 3, 2), strides=[4, 3], dilations=[2, 2], padding=[3, 0, 0, 2]
    ),
    "cumulative_sum": lambda b, x: b.cumulative_sum(x, 2, exclusive=True, reversed=True),
    "dequantize_linear": lambda b, x: b.dequantize_linear(
        b.cast(x, "int8"), ones(b, 1, 2, 1, 1), ones(b, 1, 2, 1, 1, data_type="int8")
    ),
    "expand": lambda b, x: b.expand(ones(b, 8, 1, 1), x.shape),
    "gather": lambda b, x: b.gather(x, positions(b, x, x.shape[3], 8), axis=2),
    "gather_elements": lambda b, x: b.gather_elements(x, b.cast(x, "int64"), axis=2),
    "gather_nd": lambda b, x: b.gather_nd(x, positions(b, x, x.shape[3], 3)),
    "gemm": lambda b, x: b.gemm(rows(b, x), rows(b, x), a_transpose=True, c=ones(b, 8)),
    "instance_normalization": lambda b, x: b.instance_normalization(x, scale=ones(b, 8)),
    "layer_normalization": lambda b, x: b.layer_normalization(x, axes=[1, 3]),
    "matmul": lambda b, x: [x @ b.transpose(x, permutation=[0, 1, 3, 2]), rows(b, x) @ ones(b, 8, 40) + ones(b, 40)],
    "matmul as attention": attention,
    "pad": lambda b, x: [
        b.pad(x, [0, 1, 2, 3], [0, 0, 3, 0], mode=mode) for mode in ("constant", "edge", "reflection")
    ],
    "pad by a size": lambda b, x: b.pad(x, [0, 0, x.shape[3], 40], [0, 0, 0, x.shape[2]]),
    "quantize_linear": lambda b, x: b.quantize_linear(x, x, b.cast(x, "uint8")),
    "resample2d": lambda b, x: [b.resample2d(x, scales=scales) for scales in ([2, 2], [0.5, 0.5], [1.5, 0.25])],
    "resample2d to a size": lambda b, x: b.resample2d(x, mode="linear", sizes=[40, x.shape[2]]),
    "reshape": lambda b, x: [b.reshape(x, shape) for shape in (x.shape[::-1], [1, *x.shape[:0:-1]], [8, x.size // 8])],
    "reverse": lambda b, x: b.reverse(x),
    "scatter_elements": lambda b, x: b.scatter_elements(x, b.cast(x, "int32"), x, axis=3),
    "scatter_nd": lambda b, x: b.scatter_nd(rows(b, x), positions(b, x, 3, 1), ones(b, 3, 8)),
    "slice": lambda b, x: b.slice(x, [0, 0, 1, 0], [1, 8, x.shape[2] - 1, x.shape[3]], strides=[1, 1, 2, 3]),
    "softmax": lambda b, x: b.softmax(x, 2),
    "split": lambda b, x: [*b.split(x, 2, axis=1), *b.split(x, [3, x.shape[2] - 3], axis=2)],
    "tile": lambda b, x: b.tile(x, [1, 2, 3, 1]),
    "transpose": lambda b, x: [x.T, b.transpose(x, permutation=[0, 1, 3, 2])],
    "triangular": lambda b, x: b.triangular(x, diagonal=x.shape[3] - x.shape[2]),
    "where": lambda b, x: b.where(x > 0, b.reduce_max(x, axes=[0, 1, 2]), x),
    "rms_norm": lambda b, x: TransformerBuilder.rms_norm(b, x),
    "rotary_embedding": lambda b, x: TransformerBuilder.rotary_embedding(b, rows(b, x), interleaved=True),
    "scaled_dot_product_attention": lambda b, x: TransformerBuilder.scaled_dot_product_attention(
        b, b.transpose(x, permutation=[0, 2, 3, 1]), *[b.reshape(rows(b, x), [1, 1, x.size // 8, 8])] * 2, causal=True
    ),
    **{op: lambda b, x, op=op: recurrent(b, x, op) for op in ("gru", "gru_cell", "lstm", "lstm_cell")},
    **{op: lambda b, x, op=op: getattr(b, op)(x, axes=[1, 2]) for op in RECIPES if op.startswith("reduce_")},
    **{
        f"{op} {rounding} {size}": lambda b, x, op=op, rounding=rounding, size=size: getattr(b, op)(
            x, window_dimensions=[size, 3], strides=[2, 3], padding=[0, 0, 1, 1], output_shape_rounding=rounding
        )
        for op, rounding, size in product(["average_pool2d", "l2_pool2d", "max_pool2d"], ["floor", "ceil"], [1, 2])
    },
}
SIZES = [32, 33, 34, 35, 40, 41, 64, 257]


@pytest.mark.parametrize("name", CALLS)
def test_one_trace_serves_every_height_and_width(name):
    """It is made at sizes that happen to equal each other, or another dimension."""
    context = webnn.ml.create_context(device_type="cpu")

    def compose(builder, sizes, _):
        results = CALLS[name](builder, builder.input("x", data_type="float32", shape=[1, 8, sizes["h"], sizes["w"]]))
        return {f"y{i}": y for i, y in enumerate(results if isinstance(results, list) else [results])}, None

    tracer = tracer_of(compose, context, {})
    traced = trace(tracer, Assumptions({"h": 40, "w": 40}), dict.fromkeys("hw", (1, LARGEST_SIZE)))
    pairs = [{"h": h, "w": w} for h, w in product(SIZES, SIZES) if h * w < 4000 or "attention" not in name]
    conditions = traced.graph.assumptions.conditions
    assert not [(str(each.expression), *each[1:]) for each in conditions if not all(map(each.holds, pairs))]
