"""Products of two quantised operands, which are found by structure, and near misses that must not be taken for them."""

import numpy as np

from tests.fuzz.language import inner, moved, swapped
from webnn_py.ir.types import bounds

BYTES = ["int8", "uint8"]


def dequantised(d, shape, counts, stored, constant):
    """`counts` is the shape of the scales and zero points. Now and then, they vary along some other axis."""
    if d.maybe(0.12):
        counts = [d.random.choice([n for n in (1, 1, 2, 3, size) if size % n == 0]) for size in shape]
    (low, high), float_type = bounds(stored), "float16" if d.maybe(0.15) else "float32"
    zeros = d.numbers.integers(low, high + 1, counts) if d.maybe(0.7) else np.zeros(counts)
    zero = d.leaf(stored, counts, zeros, constant=0.8)
    scale = d.leaf(float_type, counts, d.numbers.choice([-1, 1, 2, 4], counts) / (high - low + 1), constant=0.8)
    if d.maybe(constant):
        steps = d.leaf(stored, shape, d.numbers.choice([low, high, *range(low, high, 3)], shape), constant=0.9)
    else:
        options = {"rounds": False, "result_type": stored, "oracle_only": {"bounds": (low, high)}}
        steps = inner(d, d.call("quantize_linear", d.leaf(float_type, shape), scale, zero, **options))
    x = inner(d, d.call("dequantize_linear", steps, scale, zero))
    x = x if float_type == "float32" else moved(d, "cast", x, "float32", result_type="float32")
    return disturbed(d, x) if d.maybe(0.25) else x


def disturbed(d, x):
    """Put something between the dequantisation and the product, and keep the shape."""
    axis = d.random.randrange(x.rank)
    one = [int(each == axis) for each in range(x.rank)]
    match d.random.randrange(4):
        case 0:
            return moved(d, "reverse", x, axes=[axis])
        case 1:
            return moved(d, "relu", x)
        case 2:
            return moved(d, "reshape", moved(d, "transpose", x), x.shape)
    padded = moved(d, "pad", x, one, [0] * x.rank, value=d.random.choice([0, 0, 0.5]))
    return moved(d, "slice", padded, [0] * x.rank, x.shape)


def product(d):
    pick = d.random.choice
    rows, columns, terms = pick([1, 1, 2, 5, 9, 13]), pick([1, 3, 4, 10, 16, 37]), pick([3, 7, 16, 33, 64, 96, 130])
    blocks = pick([terms // size for size in (8, 16, 32, 32, 32, terms, terms) if terms % size == 0])
    stack = [pick([1, 2, 3])] * d.maybe(0.3)
    own, ones = stack * d.maybe(), [1] * len(stack)
    a = dequantised(d, [*stack, rows, terms], [*ones, pick([1, rows]), pick([1, blocks])], pick(BYTES), 0.3)
    counts, stored = [*ones[: len(own)], pick([1, columns, columns]), blocks], pick([*BYTES, "uint4", "int4"])
    if d.maybe():
        b = swapped(d, dequantised(d, [*own, columns, terms], counts, stored, 0.9))
    else:
        b = dequantised(d, [*own, terms, columns], [*counts[:-2], blocks, counts[-2]], stored, 0.9)
    d.call("matmul", *((a, b) if d.maybe(0.85) else (swapped(d, b), swapped(d, a))))


def convolution(d):
    pick = d.random.choice
    groups, inputs, outputs = pick([1, 1, 2, 3]), pick([1, 3, 4, 7, 8, 32]), pick([1, 2, 8, 9])
    sizes = {"n": pick([1, 2]), "c": groups * inputs, "h": pick([5, 6]), "w": pick([5, 8, 9])}
    taps = {"o": groups * outputs, "i": inputs, "h": pick([1, 2, 3]), "w": pick([1, 3])}
    layout, filter_layout = pick(["nchw", "nhwc"]), pick(["oihw", "hwio", "ohwi", "ihwo"])
    image_counts = {"n": pick([1, sizes["n"]]), "c": pick([1, 1, groups])}
    filter_counts = {"o": pick([1, taps["o"]]), "i": pick([1, 1, 2]) if inputs == 32 else 1}
    x, filter = (
        dequantised(d, [shape[axis] for axis in order], [counts.get(axis, 1) for axis in order], pick(types), constant)
        for shape, counts, order, types, constant in [
            (sizes, image_counts, layout, BYTES, 0.3),
            (taps, filter_counts, filter_layout, [*BYTES, "int4"], 0.9),
        ]
    )
    options = {name: [pick([1, 1, 2]) for _ in "hw"] for name in ("strides", "dilations")}
    options |= {"padding": [pick([0, 1, 2]) for _ in range(4)], "groups": groups}
    d.call("conv2d", x, filter, input_layout=layout, filter_layout=filter_layout, **options)


PRODUCTS = [product, product, convolution]
