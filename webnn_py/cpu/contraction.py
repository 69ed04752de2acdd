"""Matrix products and convolutions: the choice between BLAS and einsum."""

import sys
from math import prod
from string import ascii_letters

import numpy as np

from ..ir.movement import resized
from ..ir.reductions import roles as sort_axes
from . import blas
from .packing import Array
from .refs import Ref, filled, slabs
from .tape import Tape

# Terms that are summed in float32. A longer sum would drift, so its parts add in float64. With no BLAS, NumPy keeps
# only one running total, which drifts sooner.
_DEEPEST = 2**9 if sys.platform == "emscripten" else 2**14
_FEW_TAPS = 128  # terms up to which a product with no reuse is faster without copying its operands


def contract(tape: Tape, a: Ref, b: Ref, depth: int) -> Ref:
    """Sum `a * b`, broadcast, over its last `depth` axes."""
    summed = range(len(a.shape) - depth, len(a.shape))
    shape = tuple(map(max, a.shape[:-depth], b.shape[:-depth]))
    kept = range(len(shape))
    if prod(a.shape[-depth:]) <= _DEEPEST:
        return _product(tape, a, b, len(shape)).transposed(kept)
    total, out = tape.new(shape, np.float64), tape.new(shape, np.float32)
    so_far = filled(0, total.dtype, shape)
    for slab in slabs(a.shape[-depth:], _DEEPEST):
        part = _product(tape, a.cut(summed, slab), b.cut(summed, slab), len(shape))
        tape.call(np.add, so_far, part.transposed(kept), total)
        so_far = total
    tape.call(np.copyto, out, total, "same_kind")
    return out


def _product(tape: Tape, a: Ref, b: Ref, kept: int) -> Ref:
    """Return an array with the operands' axes, of which all after the first `kept` have size 1."""
    depth = len(a.shape) - kept
    roles = sort_axes(a.shape, b.shape, depth)
    if roles.rows and (not roles.columns or roles.rows[-1] > roles.columns[-1]):
        a, b, roles = b, a, sort_axes(b.shape, a.shape, depth)  # since the result's last axis should be a column
    batch, rows, columns, summed = roles
    both = tuple(map(max, a.shape, b.shape))
    shape = [size if axis < kept else 1 for axis, size in enumerate(both)]

    if not rows and prod(a.shape[kept:]) <= _FEW_TAPS:  # as in a depthwise convolution
        order = b.in_memory_order(batch + columns)
        if order and order[-1] in batch:  # the channels are last
            out = tape.new(shape, np.float32, order)
            _sum_taps(tape, a, b, out, order, summed)
            return out
        if len(columns) > 1 and _nearly_dense(b, *columns[-2:]):
            return _across_rows(tape, a, b, kept, *columns[-2:])
    out = tape.new(shape, np.float32, batch + rows + columns)
    blas.multiply(tape, a, b, roles, out)
    return out


def _nearly_dense(x: Ref, down: int, across: int) -> bool:
    return x.strides[across] == 1 and x.shape[across] < x.strides[down] <= 1.5 * x.shape[across]


def _across_rows(tape: Tape, filter: Ref, windows: Ref, kept: int, down: int, across: int) -> Ref:
    """Treat an image's rows and the gaps between them as one row, which is copied far faster. Then skip the gaps."""
    height, width, pitch = windows.shape[down], windows.shape[across], windows.strides[down]
    joined = resized(resized(windows.shape, down, 1), across, (height - 1) * pitch + width)
    out = _product(tape, filter, windows._replace(shape=joined), kept)
    shape = resized(resized(out.shape, down, height), across, width)
    return out._replace(shape=shape, strides=resized(out.strides, down, pitch * out.strides[across]))


def _sum_taps(tape: Tape, filter: Ref, windows: Ref, out: Ref, order: list[int], summed: list[int]) -> None:
    """Add up one product of whole rows for each tap, along the result's innermost axis."""
    filter, windows, out = (x.transposed(summed + order) for x in (filter, windows, out))
    if filter.shape[-1] > 1:
        # Make the filter's rows dense. NumPy's overhead is per row, so they repeat to span the image.
        repeats = len(order) > 2 and filter.shape[-3:-1] == (1, 1)
        wide = (*filter.shape[:-2], *windows.shape[-2:]) if repeats else filter.shape
        filter = tape.dense(filter.broadcast(wide))
    filter = filter.broadcast(windows.shape)
    axes = ascii_letters[: len(out.shape)]
    result = out.transposed(range(len(summed), len(axes))[::-1])
    tape.call(einsum, f"{axes},{axes}->{axes[len(summed) :][::-1]}", windows, filter, result)


def einsum(subscripts: str, a: Array, b: Array, out: Array) -> None:
    """Loop innermost over the first axis of `out`. Left to choose, einsum may loop over three taps instead."""
    np.einsum(subscripts, a, b, out=out, order="F")
