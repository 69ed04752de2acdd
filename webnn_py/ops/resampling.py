"""Image resizing. Source positions are exact fractions of integers, so that ties fall the same way everywhere."""

from collections.abc import Sequence
from math import inf
from typing import Literal

from ..ir.movement import iota, reshape, resized, take
from ..ir.node import Node
from ..ir.pointwise import cast, clamp, pointwise, select
from ..ir.sizes import Size, most, surely_equal
from ..ir.types import cast_number, is_float
from .checks import check_axes, check_length, positive
from .declare import OpSet, operator
from .limits import MAX_ELEMENTS, Operand


class ResamplingOps(OpSet):
    @operator(input=Operand(("float32", "float16", "int8", "uint8")).rank(4))
    def resample2d(
        self,
        input: Node,
        *,
        mode: Literal["nearest-neighbor", "linear"] = "nearest-neighbor",
        scales: Sequence[float] | None = None,
        sizes: Sequence[int] | None = None,
        axes: Sequence[int] | None = None,
        label: str = "",
    ) -> Node:
        """Resize two axes of `input`. Pixels are sampled at their centres.

        `mode`: whether to take the nearest pixel, or to interpolate between the four around.
        `scales`: a factor for each of the two axes. The new sizes round down.
        `sizes`: the two new sizes, in place of `scales`.
        `axes`: which two, by default [2, 3].
        """
        axes, scales = (2, 3) if axes is None else axes, (1, 1) if scales is None else scales
        check_length(axes, "axes", 2)
        check_axes(axes, input)
        check_length(scales, "scales", 2)
        if min(scales) <= 0:
            raise TypeError(f"scales {list(scales)} must be above 0")
        if sizes is None:
            sizes = [_scaled(input.shape[axis], scale) for axis, scale in zip(axes, scales, strict=True)]
        result = cast(input, "float32") if mode == "linear" else input
        # Shrinking first keeps the intermediate no larger than the input or the output.
        resizes = list(zip(axes, positive(sizes, "sizes", 2), strict=True))
        second_shrinks_more = most(sizes[1] * input.shape[axes[0]] - sizes[0] * input.shape[axes[1]]) < 0
        for axis, size in reversed(resizes) if second_shrinks_more else resizes:
            result = _resize(result, axis, size, mode == "linear")
        if mode == "linear" and not is_float(input.data_type):
            result = pointwise("round", result)
        return cast(result, input.data_type)


def _scaled(size: int, scale: float) -> int:
    """Multiply in float32, as onnxruntime does when it works out the shape that it expects: 10 * 0.7 is 7."""
    factor, is_open = cast_number(scale, "float32"), isinstance(size, Size)
    if is_open and factor < inf:
        numerator, denominator = float(factor).as_integer_ratio()
        if denominator <= size * numerator < 2**24:  # Nothing is rounded, so the size can stay open.
            return size * numerator // denominator
    product = size * factor
    if product < 2**24:
        product = cast_number(product, "float32")
    if not 1 <= product <= MAX_ELEMENTS:
        raise TypeError(f"scale {scale} turns {size} elements into {product}, outside 1 to {MAX_ELEMENTS}")
    return int(product)


def _resize(x: Node, axis: int, new: int, linear: bool) -> Node:
    old, unit = x.shape[axis], 2 * new
    if surely_equal(old, new):
        return x
    # Output i reads position (i + 1/2) * old / new - 1/2, counted here in steps of 1 / unit.
    index = cast(iota([new]), "int32" if unit * (old + 1) <= MAX_ELEMENTS else "int64")
    position = clamp((2 * index + 1) * old - new, 0, (old - 1) * unit)
    if not linear:
        return take(x, cast((position + (new - 1)) / unit, "int32"), axis)
    below = position / unit
    weight = reshape(cast(position - below * unit, "float32") / unit, resized((1,) * x.rank, axis, new))
    low, high = (take(x, cast(below, "int32") + step, axis) for step in (0, 1))
    return select(weight > 0, low * (1 - weight) + high * weight, low)
