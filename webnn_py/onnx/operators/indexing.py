"""Gathers and scatters."""

from math import inf, prod
from typing import Literal

import numpy as np

from webnn_py import MLGraphBuilder as Builder
from webnn_py import NotSupportedError

from ..limits import Limit
from ..tensor import Tensor
from ..types import is_float
from .declare import Ints, maps

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]


@maps("Gather")
def gather(x: Tensor, indices: Tensor, /, *, axis: int = 0) -> Tensor:
    check_range(indices, x.shape[axis])
    if indices.at_hand and indices.rank == 0:  # a view, which costs nothing
        return x.narrow(axis, int(indices.known) % x.shape[axis], 1).resplit(axis)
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
    batches = np.arange(prod(x.shape[:batch_dims])).reshape(*x.shape[:batch_dims], *[1] * (within.rank - batch_dims))
    return x.reshape(-1, *x.shape[depth:]).take(within + batches * prod(x.shape[batch_dims:depth]), 0)


@maps("ScatterElements", "Scatter", takes_empty=True)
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


@maps("ScatterND", takes_empty=True)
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
    wanted = indices.cast("int64").reshape(*indices.shape, 1)
    classes = indices.constant(np.arange(depth), "int64")
    off, on = (value.reshape() for value in values.chunks(2, 0))
    return (wanted.equal(classes) | (wanted + depth).equal(classes)).move_axis(-1, axis).where(on, off)


@maps("ReverseSequence")
def reverse_sequence(x: Tensor, lengths: Tensor, /, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    check_range(lengths, x.shape[time_axis], of_lengths=True)
    time, ends = x.positions(time_axis), lengths.cast("int32").along(batch_axis, x.rank)
    sources = (time < ends).where(ends - 1 - time, time)
    return x.apply(Builder.gather_elements, sources.expand(*x.shape), axis=time_axis)


def check_range(values: Tensor, *sizes: int, of_lengths: bool = False) -> None:
    """Check constant indices now, and an input at each run. Coordinates have a size each."""
    limit = Limit(sizes, of_lengths)
    if values.origin:
        values.target.limits.setdefault(values.origin, set()).add(limit)
    elif values.at_hand:
        limit.check("a constant", values.known)


def _from_the_front(indices: Tensor, sizes: int | Ints) -> Tensor:
    indices = indices.cast("int32")
    return (indices < 0).where(indices + np.array(sizes), indices)


def _row_numbers(coordinates: Tensor, sizes: Ints) -> Tensor:
    """Turn the coordinates in the last axis into positions in row-major order."""
    steps = np.array([prod(sizes[axis + 1 :]) for axis in range(len(sizes))])
    return (_from_the_front(coordinates, sizes) * steps).sum(-1)


def _scatter_rows(x: Tensor, rows: Tensor, updates: Tensor, reduction: Reduction) -> Tensor:
    """See `x` as a matrix whose rows are as long as one update."""
    rows, updates = rows.reshape(-1, 1), updates.reshape(rows.size, -1)
    matrix = x.reshape(-1, updates.shape[1])
    if reduction == "none":
        return matrix.apply(Builder.scatter_nd, rows, updates).reshape(*x.shape)
    # WebNN only overwrites. So every update to a row is given the combination of them all.
    combined = _combined(matrix.apply(Builder.gather_nd, rows), rows.reshape(-1, 1, 1).equal(rows), updates, reduction)
    return matrix.apply(Builder.scatter_nd, rows, combined).reshape(*x.shape)


def _combined(original: Tensor, same_row: Tensor, updates: Tensor, reduction: Reduction) -> Tensor:
    dtype = original.dtype
    if dtype.itemsize == 1:  # WebNN sums no bytes
        return _combined(original.cast("int32"), same_row, updates.cast("int32"), reduction).cast(dtype)
    if reduction == "mean":
        if not is_float(dtype):
            raise NotSupportedError("the sum for a mean of integers may overflow")
        return _combined(original, same_row, updates, "add") / (same_row.cast(dtype).sum(1) + 1)
    low, high = (-inf, inf) if is_float(dtype) else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    neutral, reduce, combine = {
        "add": (0, Builder.reduce_sum, Builder.add),
        "mul": (1, Builder.reduce_product, Builder.mul),
        "max": (low, Builder.reduce_max, Builder.max),
        "min": (high, Builder.reduce_min, Builder.min),
    }[reduction]
    return original.apply(combine, same_row.where(updates, neutral).reduce(reduce, [1], keep=False))
