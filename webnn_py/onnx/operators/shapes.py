"""Operators that read a shape, or rearrange elements by position."""

from collections.abc import Iterator
from itertools import accumulate, pairwise, zip_longest
from math import prod
from typing import Literal

import numpy as np

from webnn_py import MLGraphBuilder as Builder
from webnn_py.api.tracing import most

from ..host import sliced
from ..sizes import LARGEST_BYTES, check_size
from ..tensor import Tensor, at_least_zero, concat
from ..types import Array, dtype_of, stored
from .declare import Flag, Ints, maps


@maps("Shape", structural=True, data_inputs=0)
def shape_of(x: Tensor, /, *, start: int = 0, end: int | None = None) -> Tensor:
    return x.constant(x.shape[start:end], "int64")


@maps("Size", structural=True, data_inputs=0)
def size_of(x: Tensor, /) -> Tensor:
    return x.constant(x.size, "int64")


@maps("EyeLike", structural=True, data_inputs=0)
def eye_like(x: Tensor, /, *, dtype: int | None = None, k: int = 0) -> Tensor:
    rows, columns = x.shape
    return x.constant(np.eye(rows, columns, k), x.dtype if dtype is None else dtype_of(dtype))


@maps("Reshape")
def reshape(x: Tensor, shape: Ints, /, *, allowzero: Flag = 0) -> Tensor:
    return x.reshape(*(x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(shape)))


@maps("Flatten")
def flatten(x: Tensor, /, *, axis: int = 1) -> Tensor:
    return x.reshape(prod(x.shape[:axis]), -1)


@maps("Squeeze")
def squeeze(x: Tensor, /, axes: Ints | None = None) -> Tensor:
    dropped = [x.axis(axis) for axis in axes] if axes else [axis for axis in range(x.rank) if x.shape[axis] == 1]
    return x.reshape(*(size for axis, size in enumerate(x.shape) if axis not in dropped))


@maps("Unsqueeze")
def unsqueeze(x: Tensor, /, axes: Ints) -> Tensor:
    sizes, marks = iter(x.shape), np.expand_dims(np.empty([0] * x.rank), tuple(map(int, axes))).shape
    return x.reshape(*(1 if is_new else next(sizes) for is_new in marks))


@maps("Transpose")
def transpose(x: Tensor, /, *, perm: Ints | None = None) -> Tensor:
    return x.transpose(*(range(x.rank)[::-1] if perm is None else perm))


@maps("Expand")
def expand(x: Tensor, shape: Ints, /) -> Tensor:
    pairs = list(zip_longest(x.shape[::-1], shape[::-1], fillvalue=1))[::-1]
    if any(wanted < 0 or (own != 1 and wanted != 1 and own != wanted) for own, wanted in pairs):
        raise ValueError(f"shape {list(x.shape)} does not broadcast with {shape}")
    whole = [wanted if own == 1 else own for own, wanted in pairs]
    return x.expand(*whole) if all(whole) else x.emptied(*whole)


@maps("Tile")
def tile(x: Tensor, repeats: Ints, /) -> Tensor:
    if all(repeats):
        return x.apply(Builder.tile, repeats)
    return x.emptied(*(size * count for size, count in zip(x.shape, repeats, strict=True)))


@maps("Concat", empty_from=0)
def concatenate(*parts: Tensor, axis: int) -> Tensor:
    return concat(parts, axis)


@maps("Split", counts_outputs=True)
def split(
    x: Tensor, /, split: Ints | None = None, *, axis: int = 0, num_outputs: int | None = None, outputs: int
) -> Iterator[Tensor]:
    total, count = x.shape[axis], num_outputs or outputs
    ends = list(accumulate(split)) if split else [*(min(total, -(-total // count) * i) for i in range(1, count)), total]
    if ends[-1] != total:
        raise ValueError(f"parts of {split} do not add up to axis {axis} of {list(x.shape)}")
    for start, end in pairwise([0, *ends]):
        yield x.narrow(axis, start, end - start)


@maps("Slice")
def cut(x: Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, steps: Ints | None = None, /) -> Tensor:
    for axis, start, end, step in zip(axes or range(len(starts)), starts, ends, steps or [1] * len(ends), strict=True):
        first, count = sliced(x.shape[axis], start, end, step)
        if step > 0 or not count:
            x = x.narrow(axis, first, count, step)
        else:
            x = x.narrow(axis, first + (count - 1) * step, count, -step)
            x = x.flip(axis) if x.size else x
    return x


@maps("Pad")
def pad(
    x: Tensor,
    pads: Ints,
    value: Tensor | None = None,
    axes: Ints | None = None,
    /,
    *,
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant",
) -> Tensor:
    axes = range(x.rank) if axes is None else axes
    sides = list(zip(map(x.axis, axes), pads[: len(axes)], pads[len(axes) :], strict=True))
    growth = {axis: before + after for axis, before, after in sides}
    if 0 in (shape := [size + growth.get(axis, 0) for axis, size in enumerate(x.shape)]):
        return x.emptied(*shape)
    check_size(x.dtype, shape)
    for axis, before, after in sides:
        widths = at_least_zero(before), at_least_zero(after)
        if mode != "constant":
            x = x.pad(axis, before - widths[0], after - widths[1])
            x = x.take(_sources(x, x.shape[axis], *widths, mode), axis) if any(map(most, widths)) else x
        elif value is None or value.at_hand:
            x = x.pad(axis, before, after, 0 if value is None else stored(value.known).item())
        elif before or after:
            inside = x.constant(True, bool).expand(x.shape[axis]).pad(0, before, after).along(axis, x.rank)
            x = inside.where(x.pad(axis, before, after), value.reshape())
    return x


def _sources(x: Tensor, size: int, before: int, after: int, mode: Literal["reflect", "edge", "wrap"]) -> Tensor | Array:
    """Find the position that each element of a padded axis repeats."""
    positions = x.target.counted(before + size + after, -before)
    if positions.at_hand or (mode != "edge" and (before >= size or after >= size)):
        return np.pad(np.arange(int(size)), (int(before), int(after)), mode)
    if mode == "edge":
        return positions.maximum(0).minimum(size - 1)
    return (positions + size) % size if mode == "wrap" else size - 1 - abs(size - 1 - abs(positions))


@maps("Trilu")
def triangle(x: Tensor, diagonal: int = 0, /, *, upper: Flag = 1) -> Tensor:
    return x.apply(Builder.triangular, upper=bool(upper), diagonal=max(-LARGEST_BYTES, min(diagonal, LARGEST_BYTES)))


@maps("DepthToSpace")
def depth_to_space(x: Tensor, /, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    batch, _, height, width = x.shape
    if mode == "DCR":
        blocks = x.resplit(1, blocksize, blocksize, -1).transpose(0, 3, 4, 1, 5, 2)
    else:
        blocks = x.resplit(1, -1, blocksize, blocksize).transpose(0, 1, 4, 2, 5, 3)
    return blocks.reshape(batch, -1, height * blocksize, width * blocksize)


@maps("SpaceToDepth")
def space_to_depth(x: Tensor, /, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    batch, _, height, width = x.shape
    blocks = x.resplit(3, -1, blocksize).resplit(2, -1, blocksize)
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    return blocks.transpose(*order).reshape(batch, -1, height // blocksize, width // blocksize)
