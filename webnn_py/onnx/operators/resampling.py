"""Resizing, whose source positions the host works out unless a size is open, and sampling at computed positions."""

from collections.abc import Iterator
from functools import reduce
from itertools import product
from math import ceil, prod
from operator import add
from typing import Any, Literal, TypeVar

import numpy as np

from webnn_py import MLGraphBuilder as Builder
from webnn_py.api.tracing import Size, surely_equal

from ..sizes import check_size
from ..tensor import Tensor
from ..types import Array, is_float
from .declare import Flag, Ints, maps

Transformation = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "opset_10"]
Policy = Literal["stretch", "not_larger", "not_smaller"]
Padding = Literal["zeros", "border", "reflection"]
Numbers = TypeVar("Numbers", Array, Tensor)

_ON_DEVICE = ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn")
_TIE = 0.5 + 1e-6  # as in onnxruntime, a source that rounding has moved this little is still halfway


@maps("Resize")
def resize(
    x: Tensor,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Ints | None = None,
    /,
    *,
    antialias: Flag = 0,
    axes: Ints | None = None,
    coordinate_transformation_mode: Transformation = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: Flag = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Policy = "stretch",
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    nearest_mode: Rounding = "round_prefer_floor",
) -> Tensor:
    axes = [x.axis(axis) for axis in axes or range(x.rank)]
    plain = keep_aspect_ratio_policy == "stretch" and not (antialias or exclude_outside or nearest_mode == "opset_10")
    if plain and coordinate_transformation_mode in _ON_DEVICE and (steps := _open_steps(x, axes, scales, sizes)):
        result = x if mode == "nearest" else x.cast("float32")
        for axis, size, ratio in steps:
            places = _sources(
                coordinate_transformation_mode, x.target.counted(size, dtype="float32"), x.shape[axis], ratio
            )
            result = _sampled(result, axis, places, mode, nearest_mode, cubic_coeff_a)
        return _rounded_like(x, result)
    old = np.array([int(x.shape[axis]) for axis in axes])
    sizes = sizes and list(map(int, sizes))
    scales, new = _scales_and_sizes(old, scales, sizes, keep_aspect_ratio_policy)
    if not new.all():
        return x.constant(np.empty([new[axes.index(i)] if i in axes else size for i, size in enumerate(x.shape)]))
    check_size(x.dtype, [int(new[axes.index(i)]) if i in axes else size for i, size in enumerate(x.shape)])
    cropping = coordinate_transformation_mode == "tf_crop_and_resize"
    regions = roi.reshape(2, -1).T if cropping and roi is not None and roi.size else np.array([[0, 1]] * len(axes))
    result, outside = x if mode == "nearest" else x.cast("float32"), []
    for index in np.argsort(scales, kind="stable").tolist():  # shrinking first keeps the intermediates small
        axis, scale, region = axes[index], scales[index], regions[index]
        if new[index] == old[index] and scale == 1 and region.tolist() == [0, 1]:
            continue
        precision = np.float32 if mode == "nearest" else np.float64  # so that a tie falls as in onnxruntime
        positions = np.arange(new[index], dtype=precision)
        length = int(old[index])
        if cropping:
            sources = _cropped(positions, length, region.astype(precision))
        else:
            sources = _sources(coordinate_transformation_mode, positions, length, float(scale))
        if mode == "nearest":
            result = result.take(_nearest(sources, nearest_mode, scale).clip(0, length - 1), axis)
        else:
            cubic = cubic_coeff_a if mode == "cubic" else None
            result = _interpolated(result, axis, sources, cubic, min(scale, 1) if antialias else 1, exclude_outside)
        if cropping:
            outside.append(x.constant((sources < 0) | (sources > length - 1), bool).along(axis, x.rank))
    for mask in outside:
        result = mask.where(extrapolation_value, result)
    return _rounded_like(x, result)


def _rounded_like(x: Tensor, result: Tensor) -> Tensor:
    return (result if result.dtype == x.dtype or is_float(x.dtype) else result.apply(Builder.round_even)).cast(x.dtype)


def _open_steps(x: Tensor, axes: Ints, scales: Array | None, sizes: Ints | None) -> list[tuple[int, int, Tensor]]:
    """List each axis that changes with its new size and its scale, or nothing if the host is to do the work."""
    if bool(sizes) == (scales is not None and scales.size > 0):
        return []
    if not (x.has_open_shape or any(isinstance(size, Size) for size in sizes or ())):
        return []
    steps = []
    for axis, wanted in zip(axes, sizes or np.asarray(scales).tolist(), strict=True):
        old = x.shape[axis]
        if sizes and not surely_equal(old, wanted):
            steps.append((axis, wanted, x.constant(wanted, "float32") / x.constant(old, "float32")))
        elif not sizes and wanted != 1:
            steps.append((axis, _scaled(old, wanted), x.constant(wanted, "float32")))
    return steps if all(size > 0 for _, size, _ in steps) else []


def _scaled(size: int, scale: float) -> int:
    """Multiply in float32, and round down. The size stays open if the product is exact."""
    numerator, denominator = scale.as_integer_ratio()
    if abs(numerator) < 2**8 and size < 2**16:
        return size * numerator // denominator
    return int(np.float32(int(size)) * np.float32(scale))


def _scales_and_sizes(old: Array, scales: Array | None, sizes: Ints | None, policy: Policy) -> tuple[Array, Array]:
    if bool(sizes) == (scales is not None and scales.size > 0):
        raise ValueError("it needs either scales or sizes")
    if not sizes:
        assert scales is not None
        return scales, (old.astype(np.float32) * scales).astype(int)
    ratios = np.divide(sizes, old)
    if policy == "stretch":
        return ratios, np.array(sizes)
    ratios[:] = ratios.min() if policy == "not_larger" else ratios.max()
    return ratios, (ratios * old + 0.5).astype(int)


def _sources(transformation: Transformation, positions: Numbers, old: int, scale: Any) -> Numbers:
    """Find where in the input each element of the result lies. The scale is a number, or a tensor as they are."""
    new = positions.shape[0]
    sources: Numbers
    if transformation == "asymmetric":
        sources = positions / scale
    elif transformation == "tf_half_pixel_for_nn":
        sources = (positions + 0.5) / scale
    elif transformation == "half_pixel_symmetric":
        sources = old / 2 * (1 - new / (old * scale)) + (positions + 0.5) / scale - 0.5
    elif transformation != "half_pixel" and new == 1:
        sources = positions
    elif transformation == "align_corners":
        sources = positions * (old - 1) / (new - 1)
    else:
        sources = (positions + 0.5) / scale - 0.5
    return sources


def _cropped(positions: Array, old: int, region: Array) -> Array:
    """The same within a region of interest."""
    new, (start, end) = len(positions), region
    offsets = positions * (end - start) * (old - 1) / (new - 1) if new > 1 else (end - start) * (old - 1) / 2
    return np.atleast_1d(offsets + start * (old - 1))


def _nearest(sources: Array, rounding: Rounding, scale: float) -> Array:
    if rounding == "opset_10":
        rounding = "ceil" if scale < 1 else "floor"
    shifted = sources.astype(np.float64) + {"round_prefer_floor": -_TIE, "round_prefer_ceil": _TIE}.get(rounding, 0)
    rounded: Array = np.ceil(shifted) if rounding in ("round_prefer_floor", "ceil") else np.floor(shifted)
    return rounded


def _interpolated(x: Tensor, axis: int, sources: Array, cubic: float | None, shrink: float, exclude: int) -> Tensor:
    """Weigh the neighbours of each source. Antialiasing widens the filter by 1 / `shrink`."""
    reach = ceil((1 if cubic is None else 2) / shrink)
    neighbours = np.floor(sources)[:, None] + np.arange(1 - reach, reach + 1)
    distances = np.abs(neighbours - sources[:, None]) * shrink
    if cubic is None:
        weights = np.maximum(1 - distances, 0)
    else:
        weights = np.select([distances <= 1, distances < 2], [_near(distances, cubic), _far(distances, cubic)])
    inside = neighbours.clip(0, int(x.shape[axis]) - 1)
    weights = weights * (inside == neighbours) if exclude else weights
    totals = weights.sum(1, keepdims=True)
    weights = weights / np.where(totals, totals, 1)
    terms = x.take(inside, axis) * weights.reshape(*weights.shape, *[1] * (x.rank - 1 - axis))
    return terms.sum(axis + 1)


def _sampled(x: Tensor, axis: int, sources: Tensor, mode: str, rounding: Rounding, cubic: float) -> Tensor:
    """Do the work of `_nearest` or `_interpolated` on the device."""
    first = sources.apply(Builder.floor)
    past = sources - first

    def neighbours(offset: Tensor | int) -> Tensor:
        return x.take((first + offset).maximum(0).cast("int32"), axis)  # A gather clamps at the end by itself.

    if mode == "nearest":
        least = {"round_prefer_floor": _TIE, "round_prefer_ceil": 1 - _TIE, "floor": 1, "ceil": 0}[rounding]
        return neighbours((past > least).cast("float32"))
    weights = _cubic_weights(past, cubic) if mode == "cubic" else {0: 1 - past, 1: past}
    return reduce(add, (neighbours(offset) * weight.along(axis, x.rank) for offset, weight in weights.items()))


def _cubic_weights(past: Tensor, a: float) -> dict[int, Tensor]:
    """Weigh each neighbour of a position that is this far past neighbour 0."""
    return {-1: _far(1 + past, a), 0: _near(past, a), 1: _near(1 - past, a), 2: _far(2 - past, a)}


def _near(distance: Numbers, a: float) -> Numbers:
    """Keys' cubic filter, up to a distance of 1."""
    return (distance * (a + 2) - (a + 3)) * distance * distance + 1


def _far(distance: Numbers, a: float) -> Numbers:
    """The same from 1 to 2."""
    weight: Numbers = (distance - 1) * (distance - 2) * (distance - 2) * a
    return weight


@maps("GridSample", widen=True)
def grid_sample(
    x: Tensor,
    grid: Tensor,
    /,
    *,
    align_corners: Flag = 0,
    mode: Literal["linear", "nearest", "cubic", "bilinear", "bicubic"] = "linear",
    padding_mode: Padding = "zeros",
) -> Tensor:
    batch, channels, *image = x.shape
    coordinates = grid.reshape(batch, 1, -1, len(image)).flip(-1).chunks(len(image), -1)
    taps = [
        list(_taps(coordinate.resplit(-1), size, mode, padding_mode, align_corners))
        for coordinate, size in zip(coordinates, image, strict=True)
    ]
    pixels, terms = x.reshape(batch, channels, -1), []
    for corner in product(*taps):
        position = reduce(add, (index * prod(image[axis + 1 :]) for axis, (index, _) in enumerate(corner)))
        value = pixels.apply(Builder.gather_elements, position.expand(batch, channels, position.shape[2]), axis=2)
        weight = prod((weight for _, weight in corner[1:]), start=corner[0][1])
        terms.append(weight.equal(0).where(0, value * weight.cast(x.dtype)))
    return sum(terms[1:], terms[0]).reshape(batch, channels, *grid.shape[1:-1])


def _taps(coordinate: Tensor, size: int, mode: str, padding: Padding, aligned: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the index and the weight of each neighbour along one axis. A coordinate spans the image from -1 to 1."""
    source = (coordinate + 1) / 2 * (size - 1) if aligned else ((coordinate + 1) * size - 1) / 2
    source = source if mode.endswith("cubic") else _folded(source, size, padding, aligned)
    first = source.apply(Builder.round_even if mode == "nearest" else Builder.floor)
    past = source - first
    if mode.endswith("cubic"):
        weights = _cubic_weights(past, -0.75)
    else:
        weights = {0: past.constant(1)} if mode == "nearest" else {0: 1 - past, 1: past}
    for offset, weight in weights.items():
        index = _folded(first + offset, size, padding, aligned)
        inside = index.maximum(0).minimum(size - 1)
        yield inside.cast("int32"), index.equal(inside).where(weight, 0)


def _folded(position: Tensor, size: int, padding: Padding, aligned: int) -> Tensor:
    """Bring a position into the image, unless there are zeros around it."""
    if padding == "zeros":
        return position
    low, width = (0, size - 1) if aligned else (-0.5, size)
    if padding == "reflection" and width:
        offset = position - low
        position = abs(offset - (offset / (2 * width)).apply(Builder.round_even) * (2 * width)) + low
    return position.maximum(0).minimum(size - 1)
