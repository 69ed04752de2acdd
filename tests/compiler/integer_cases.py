"""Quantised products whose results are known exactly: scales are powers of two, and the oracle sums in float64."""

from typing import Any, NamedTuple

import numpy as np

from webnn_py import MLOperand, core
from webnn_py.ir.types import bounds
from webnn_py.onnx import integers


class Side(NamedTuple):
    data_type: str
    shape: tuple
    parameters: tuple | None = None  # the shape of the scales and zero points; by default one of each
    zero: int | None = None  # by default, random ones
    fill: int | None = None  # by default, random steps


class Case(NamedTuple):
    """The left side is an input, and the right one a constant."""

    a: Side
    b: Side
    convolution: dict | None = None
    as_int32: bool = False
    is_dot: bool = True
    right_is_input: bool = False


def blocks(rows, terms, columns, block, a="int8", b="uint4", zero=0, fills=(None, None), b_zero=None, **options):
    left = Side(a, (rows, terms), (rows, terms // block), zero, fills[0])
    return Case(left, Side(b, (terms, columns), (terms // block, columns), b_zero, fills[1]), **options)


def extreme(rows, terms, data_type, fill, zero):
    a, b = (Side(data_type, shape, zero=zero, fill=fill) for shape in [(rows, terms), (terms, 9)])
    return Case(a, b, as_int32=True)


def convolution(image, filter, b="int8", as_int32=False, is_dot=True, **options):
    return Case(Side("uint8", image), Side(b, filter, (filter[0], 1, 1, 1)), options, as_int32, is_dot)


CASES = {
    "odd sizes": Case(Side("uint8", (13, 37)), Side("int8", (37, 19), (1, 19))),
    "a zero point for each row": Case(Side("int8", (9, 40), (9, 1)), Side("uint8", (40, 24), (1, 24))),
    "one row": Case(Side("uint8", (1, 70)), Side("uint8", (70, 30), (1, 30))),
    "one column": Case(Side("uint8", (21, 3)), Side("int8", (3, 1))),
    "stacks of two inputs": Case(Side("uint8", (3, 10, 18)), Side("int8", (3, 18, 11)), right_is_input=True),
    "4 bits by channel": Case(Side("uint8", (9, 45)), Side("int4", (45, 12), (1, 12))),
    "4 bits on both sides": Case(Side("int4", (6, 24)), Side("uint4", (24, 12))),
    "lowest by lowest": extreme(9, 4099, "int8", -128, 0),
    "lowest by lowest in one row": extreme(1, 4099, "int8", -128, 0),
    "farthest from the zero points": extreme(3, 33025, "int8", -128, 127),
    "highest by highest": extreme(1, 33025, "uint8", 255, 0),
    "blocks": blocks(11, 96, 22, 32),
    "blocks in one row": blocks(1, 256, 24, 128, b="int4"),
    "short blocks": blocks(10, 48, 9, 16),
    "blocks with zero points on both sides": blocks(9, 64, 12, 32, a="uint8", zero=None),
    "the same in one row": blocks(1, 64, 13, 32, zero=None, b="int4"),
    "blocks of bytes": blocks(9, 64, 8, 32, b="uint8"),
    "blocks at their lowest": blocks(9, 64, 8, 32, fills=(-128, 15), b_zero=0),
    "blocks at their highest": blocks(1, 64, 8, 32, fills=(127, 15), b_zero=0),
    "blocks too short": blocks(5, 24, 8, 4, is_dot=False),
    "a scale for each term": Case(Side("int8", (5, 32), (1, 32)), Side("int8", (32, 8)), is_dot=False),
    "convolution": convolution((2, 8, 7, 9), (10, 8, 3, 3), padding=[1, 2, 0, 1]),
    "three channels": convolution((1, 3, 12, 12), (9, 3, 5, 5), padding=[2] * 4, strides=[2, 2]),
    "groups": convolution((1, 14, 6, 6), (18, 7, 3, 2), padding=[1] * 4, groups=2, dilations=[1, 2]),
    "channels last": convolution((1, 6, 5, 20), (9, 20, 3, 3), padding=[1] * 4, input_layout="nhwc"),
    "strided points": convolution((1, 16, 9, 9), (8, 16, 1, 1), strides=[2, 2]),
    "4-bit filter": convolution((1, 16, 6, 6), (8, 16, 3, 3), "uint4", padding=[1] * 4),
    "depthwise": convolution((1, 6, 5, 5), (6, 1, 3, 3), is_dot=False, padding=[1] * 4, groups=6),
}


class Built(NamedTuple):
    output: Any
    inputs: dict  # each of its 8-bit or 4-bit steps
    expected: np.ndarray


@core.operator(steps=core.ANY, output=core.ANY, widen=False)
def narrowed(_, steps: MLOperand, data_type: str, *, label: str = "") -> MLOperand:
    return core.cast(steps, data_type)


def built(builder, name):
    """Inputs are named after the case, and are int32, so that 4-bit ones are as easy to give as any."""
    case, generator, inputs = CASES[name], np.random.default_rng(0), {}

    def operand(side, input_name):
        low, high = bounds(side.data_type)
        shape = side.parameters or (1,) * len(side.shape)
        steps, zero = (
            generator.integers(low, high + 1, size) if given is None else np.full(size, given)
            for given, size in [(side.fill, side.shape), (side.zero, shape)]
        )
        scale = 2.0 ** generator.integers(-1, 1, shape) if not case.as_int32 else np.ones(shape)
        if input_name:
            inputs[input_name] = steps.astype(np.int32)
            x = narrowed(builder, builder.input(input_name, data_type="int32", shape=side.shape), side.data_type)
        else:
            x = constant(steps, side.data_type)
        z = (
            constant(zero, side.data_type)
            if side.zero is None or side.data_type.endswith("4")
            else builder.constant(side.data_type, side.zero, shape=shape)
        )
        repeats = np.ones([size // count for size, count in zip(side.shape, shape, strict=True)])
        values = (steps - np.kron(zero, repeats)) * np.kron(scale, repeats)
        if case.as_int32:
            return builder.cast(x, "int32") - builder.cast(z, "int32"), values
        return builder.dequantize_linear(x, builder.constant(scale.astype(np.float32)), z), values

    def constant(values, data_type):
        return builder.constant(values.astype("uint8" if data_type[0] == "u" else "int8"), data_type=data_type)

    (a, left), (b, right) = operand(case.a, f"{name} a"), operand(case.b, case.right_is_input and f"{name} b")
    if case.convolution is not None:
        output, expected = builder.conv2d(a, b, **case.convolution), convolved(left, right, **case.convolution)
    else:
        output, expected = integers.matmul(builder, a, b) if case.as_int32 else a @ b, left @ right
    assert np.array_equal(expected, expected.astype(output.data_type))
    return Built(output, inputs, expected.astype(output.data_type))


def convolved(x, filter, padding=(0,) * 4, strides=(1, 1), dilations=(1, 1), groups=1, input_layout="nchw"):
    x = np.pad(x.transpose([input_layout.index(axis) for axis in "nchw"]), [(0, 0), (0, 0), padding[:2], padding[2:]])
    spans = [(size - 1) * step + 1 for size, step in zip(filter.shape[2:], dilations, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, (2, 3))
    windows = windows[(..., *(slice(None, None, step) for step in (*strides, *dilations)))]
    pairs = zip(np.split(windows, groups, 1), np.split(filter, groups), strict=True)
    result = np.concatenate([np.einsum("nchwij,ocij->nohw", *pair) for pair in pairs], 1)
    return result.transpose(["nchw".index(axis) for axis in input_layout])
