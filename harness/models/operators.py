"""Models of a single operator, with seeded weights."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from examples.common import Array
from harness.models.catalog import Model, cached, data_type_of, recorded
from harness.models.recording import Network, as_model, edge
from harness.models.seeded import Seeded
from webnn_py import MLGraphBuilder, MLOperand

Step = Callable[[MLGraphBuilder, MLOperand], MLOperand]
_BLOCK = 32  # 4-bit weights that share a scale


def matmul(rows: int, depth: int, columns: int, data_type: str = "float32") -> Model:
    seeded = Seeded()
    weights = np.ascontiguousarray(seeded.kernel(columns, depth).T, data_type)
    return _single(
        f"matmul-{rows}x{depth}x{columns}-{data_type}",
        seeded.normal(rows, depth).astype(data_type),
        lambda builder, x: builder.matmul(x, builder.constant(weights)),
    )


def int4_matmul(rows: int, depth: int, columns: int) -> Model:
    """ONNX's MatMulNBits, and the builder calls that onnxruntime-web makes of it."""
    seeded = Seeded()
    x = seeded.normal(rows, depth)
    packed = seeded.generator.integers(0, 256, (columns, depth // _BLOCK, _BLOCK // 2), np.uint8)
    scales = seeded.normal(columns, depth // _BLOCK, 1, scale=depth**-0.5 / 4)
    zeros = np.full(scales.shape, 8, np.uint8)

    def step(builder: MLGraphBuilder, x: MLOperand) -> MLOperand:
        weights = builder.dequantize_linear(
            builder.constant(packed.tobytes(), data_type="uint4", shape=[columns, depth // _BLOCK, _BLOCK]),
            builder.constant(scales),
            builder.constant(zeros, data_type="uint4"),
        )
        return builder.matmul(x, builder.transpose(builder.reshape(weights, [columns, depth])))

    def as_onnx() -> ModelProto:
        node = helper.make_node(
            "MatMulNBits",
            ["x", "w", "s"],
            ["y"],
            domain="com.microsoft",
            K=depth,
            N=columns,
            block_size=_BLOCK,
        )
        edges = [edge("x", "float32", x.shape)], [edge("y", "float32", [rows, columns])]
        constants = [numpy_helper.from_array(packed, "w"), numpy_helper.from_array(scales[..., 0], "s")]
        return as_model(helper.make_graph([node], "int4", *edges, constants))

    return Model(_network(x, step), cached(f"matmul-{rows}x{depth}x{columns}-int4", as_onnx), {"x": x})


def convolution(layout: Literal["nchw", "nhwc"], channels: int, side: int, groups: int = 1) -> Model:
    """A 3 x 3 filter with a bias. ONNX has only NCHW, so there NHWC is a Conv between two transposes."""
    seeded, last = Seeded(), layout == "nhwc"
    arrays = [seeded.normal(1, channels, side, side), seeded.kernel(channels, channels // groups, 3, 3)]
    image, kernel = (np.ascontiguousarray(array.transpose(0, 2, 3, 1)) if last else array for array in arrays)
    bias = seeded.bias(channels)

    def step(builder: MLGraphBuilder, x: MLOperand) -> MLOperand:
        return builder.conv2d(
            x,
            builder.constant(kernel),
            bias=builder.constant(bias),
            padding=[1, 1, 1, 1],
            strides=[1, 1],
            groups=groups,
            input_layout=layout,
            filter_layout="ohwi" if last else "oihw",
        )

    return _single(f"conv-{layout}-{channels}x{side}-{groups}", image, step)


def softmax(rows: int, columns: int) -> Model:
    values = Seeded().normal(rows, columns, scale=3)
    return _single(f"softmax-{rows}x{columns}", values, lambda builder, x: builder.softmax(x, 1))


def layer_normalization(rows: int, columns: int) -> Model:
    seeded = Seeded()
    scale, bias = 1 + seeded.bias(columns), seeded.bias(columns)
    return _single(
        f"layer-norm-{rows}x{columns}",
        seeded.normal(rows, columns),
        lambda builder, x: builder.layer_normalization(
            x, scale=builder.constant(scale), bias=builder.constant(bias), axes=[1], epsilon=1e-5
        ),
    )


def _single(name: str, x: Array, step: Step) -> Model:
    return recorded(name, _network(x, step), {"x": x})


def _network(x: Array, step: Step) -> Network:
    return lambda builder: {"y": step(builder, builder.input("x", data_type=data_type_of(x), shape=x.shape))}


OPERATORS: dict[str, Callable[[], Model]] = {
    "matmul-square": partial(matmul, 512, 512, 512),
    "matmul-skinny": partial(matmul, 16, 1024, 4096),
    "matmul-vector": partial(matmul, 1, 2048, 2048),
    "matmul-float16": partial(matmul, 512, 512, 512, "float16"),
    "matmul-int4": partial(int4_matmul, 1, 2048, 2048),
    "conv-nchw": partial(convolution, "nchw", 64, 56),
    "conv-nhwc": partial(convolution, "nhwc", 64, 56),
    "conv-depthwise": partial(convolution, "nchw", 144, 56, groups=144),
    "softmax": partial(softmax, 1536, 512),
    "layer-norm": partial(layer_normalization, 1024, 768),
}
