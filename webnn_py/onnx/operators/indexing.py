"""Gathers and scatters."""

from math import prod
from typing import Literal

import numpy as np

from webnn_py import MLGraphBuilder as Builder
from webnn_py import NotSupportedError

from ..checks import check_range
from ..sizes import check_size
from ..tensor import Tensor
from ..types import is_float
from .declare import Ints, maps
from .sorting import sort

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]


@maps("Gather")
def gather(x: Tensor, indices: Tensor, /, *, axis: int = 0) -> Tensor:
    check_range(indices, x.shape[axis])
    if indices.at_hand and indices.rank == 0:  # a view, which costs nothing
        index = int(indices.known)
        return x.narrow(axis, _within(index, x.shape[axis]), 1).resplit(axis)
    return x.take(indices, axis)


@maps("GatherElements")
def gather_elements(x: Tensor, indices: Tensor, /, *, axis: int = 0) -> Tensor:
    check_range(indices, x.shape[axis])
    for other in set(range(x.rank)) - {x.axis(axis)}:
        x = x.narrow(other, 0, indices.shape[other])
    return x.apply(Builder.gather_elements, indices, axis=x.axis(axis))


@maps("GatherND")
def gather_nd(x: Tensor, indices: Tensor, /, *, batch_dims: int = 0) -> Tensor:
    depth = batch_dims + indices.shape[-1]
    check_range(indices, *x.shape[batch_dims:depth])
    if not batch_dims:
        return x.apply(Builder.gather_nd, indices)
    within = _row_numbers(indices, x.shape[batch_dims:depth])
    firsts = x.target.counted(prod(x.shape[:batch_dims]), 0, prod(x.shape[batch_dims:depth]))
    firsts = firsts.reshape(*x.shape[:batch_dims], *[1] * (within.rank - batch_dims))
    return x.reshape(-1, *x.shape[depth:]).take(within + firsts, 0)


@maps("ScatterElements", "Scatter", empty_from=1)
def scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, /, *, axis: int = 0, reduction: Reduction = "none"
) -> Tensor:
    if not updates.size:
        return x
    axis = x.axis(axis)
    check_range(indices, x.shape[axis])
    rows = _from_the_front(indices, x.shape[axis]) * prod(x.shape[axis + 1 :])
    for other in set(range(x.rank)) - {axis}:
        rows = rows + indices.positions(other) * prod(x.shape[other + 1 :])
    return _scatter_rows(x, rows, updates, reduction)


@maps("ScatterND", empty_from=1)
def scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, /, *, reduction: Reduction = "none") -> Tensor:
    if not updates.size:
        return x
    sizes = x.shape[: indices.shape[-1]]
    check_range(indices, *sizes)
    return _scatter_rows(x, _row_numbers(indices, sizes), updates, reduction)


@maps("TensorScatter")
def update_cache(
    cache: Tensor,
    update: Tensor,
    starts: Tensor | None = None,
    /,
    *,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Tensor:
    if mode == "linear":
        check_range(starts or cache.constant(0, "int32"), cache.shape[axis] - update.shape[axis], kind="start")
    positions = update.positions(axis)
    positions = positions if starts is None else positions + starts.cast("int32").along(0, cache.rank)
    positions = positions % cache.shape[axis] if mode == "circular" else positions
    return cache.apply(Builder.scatter_elements, positions.expand(*update.shape), update, axis=cache.axis(axis))


@maps("MaxUnpool")
def max_unpool(
    x: Tensor,
    indices: Tensor,
    output_shape: Ints | None = None,
    /,
    *,
    kernel_shape: Ints,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    rank = len(kernel_shape)
    image = np.subtract(x.shape[2:], 1) * (strides or 1) + kernel_shape - np.reshape(pads or [0, 0], (2, -1)).sum(0)
    shape = (*x.shape[:2], *image[:rank].tolist())
    if output_shape is not None and tuple(output_shape) != shape:
        raise NotSupportedError("ONNX and onnxruntime disagree on what the indices mean under another output_shape")
    check_range(indices, prod(shape))
    return _scatter_rows(x.constant(0).expand(*shape), indices, x, "none")


@maps("OneHot")
def one_hot(indices: Tensor, depth: int, values: Tensor, /, *, axis: int = -1) -> Tensor:
    depth = int(depth)
    check_size(np.dtype("int64"), [depth])
    wanted = indices.cast("int64").reshape(*indices.shape, 1)
    classes = indices.constant(np.arange(depth), "int64")
    off, on = (value.reshape() for value in values.chunks(2, 0))
    return (wanted.equal(classes) | (wanted + depth).equal(classes)).move_axis(-1, axis).where(on, off)


@maps("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, /, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    check_range(lengths, x.shape[time_axis], kind="length")
    time, ends = x.positions(time_axis), lengths.cast("int32").along(batch_axis, x.rank)
    sources = (time < ends).where(ends - 1 - time, time)
    return x.apply(Builder.gather_elements, sources.expand(*x.shape), axis=time_axis)


def _within(index: int, size: int) -> int:
    """Count an index from the front. It is out of range only in a branch that the run does not take."""
    return min(max(index + size if index < 0 else index, 0), size - 1)


def _from_the_front(indices: Tensor, sizes: int | Ints) -> Tensor:
    indices = indices.cast("int32")
    return (indices < 0).where(indices + indices.constant(sizes), indices)


def _row_numbers(coordinates: Tensor, sizes: Ints) -> Tensor:
    """Turn the coordinates in the last axis into positions in row-major order."""
    steps = coordinates.constant([prod(sizes[axis + 1 :]) for axis in range(len(sizes))], "int32")
    return (_from_the_front(coordinates, sizes) * steps).sum(-1)


def _scatter_rows(x: Tensor, rows: Tensor, updates: Tensor, reduction: Reduction) -> Tensor:
    """See `x` as a matrix whose rows are as long as one update."""
    rows, updates = rows.reshape(-1, 1), updates.reshape(rows.size, -1)
    matrix = x.reshape(-1, updates.shape[1])
    if reduction == "none":
        return matrix.apply(Builder.scatter_nd, rows, updates).reshape(*x.shape)
    # WebNN only overwrites. So the last update to a row is given the combination of them all, and the others go to a
    # spare row.
    rows, order = sort(rows.reshape(-1), rows.size)
    rows = rows.reshape(-1, 1)
    combined = _combined(matrix.apply(Builder.gather_nd, rows), rows, updates.take(order, 0), reduction)
    spare = matrix.shape[0]
    targets = rows.equal(rows.pad(0, -1, 1, -1)).where(spare, rows)
    return matrix.pad(0, 0, 1).apply(Builder.scatter_nd, targets, combined).narrow(0, 0, spare).reshape(*x.shape)


def _combined(original: Tensor, rows: Tensor, updates: Tensor, reduction: Reduction) -> Tensor:
    """Combine each update with those before it for its row. The rows are sorted, and each step looks twice as far."""
    dtype = original.dtype
    if dtype.itemsize == 1:  # bools and bytes are combined as numbers, and converted once
        return _combined(original.cast("int32"), rows, updates.cast("int32"), reduction).cast(dtype)
    if reduction == "mean":
        if not is_float(dtype):
            raise NotSupportedError("the sum for a mean of integers may overflow")
        ones = original.constant(1).expand(*rows.shape)
        return _combined(original, rows, updates, "add") / _combined(ones, rows, ones, "add")
    combine = {"add": Builder.add, "mul": Builder.mul, "max": Builder.max, "min": Builder.min}[reduction]
    for step in range(int(rows.size - 1).bit_length()):
        distance = 1 << step
        same_row = rows.equal(rows.pad(0, distance, -distance, -1))
        updates = same_row.where(updates.pad(0, distance, -distance).apply(combine, updates), updates)
    return original.apply(combine, updates)
