"""Contractions through np.matmul, which needs each operand laid out as a stack of matrices."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ..ir.reductions import Roles
from .pointwise import assign
from .refs import Ref, merged_axes, slabs
from .tape import Tape

# Elements of a convolution's windows that are copied out at once. BLAS repacks the filter for each slab, so
# they are large, unless the filter is a vector and the time goes into the copy, which then should stay in cache.
_SLAB, _VECTOR_SLAB = 2**20, 2**17
_MOST_SLABS = 1024
_ROW_COST = 16  # NumPy's overhead for each row of a copy, in elements copied
_STRIDED_COST = 4  # of copying an element that is not next to the one before

Groups = tuple[Sequence[int], Sequence[int], Sequence[int]]  # the axes of the stack, its rows and its columns


def multiply(tape: Tape, a: Ref, b: Ref, roles: Roles, out: Ref) -> None:
    """Write the product to `out`, which is dense in the order of batch, rows and columns."""
    batch, rows, columns, _ = roles
    summed = min(
        (x.in_memory_order(roles.summed) for x in (a, b)),
        key=lambda axes: _layout(a, (batch, rows, axes))[0] + _layout(b, (batch, axes, columns))[0],
    )
    groups: list[Groups] = [(batch, rows, summed), (batch, summed, columns)]
    operands = [a, b]
    costly = int(_layout(b, groups[1])[0] > _layout(a, groups[0])[0])
    cheap, own = 1 - costly, (rows, columns)[costly]
    operands[cheap] = _laid_out(tape, operands[cheap], groups[cheap])

    x, depth = operands[costly], prod(a.shape[axis] for axis in summed)
    limit = max(_SLAB if rows else _VECTOR_SLAB, x.size // _MOST_SLABS)
    if _matrices(x, groups[costly]):
        limit = x.size
    for slab in slabs([x.shape[axis] for axis in batch + own], limit // depth):
        parts = [operand.cut(batch, slab[: len(batch)]) for operand in operands]
        parts[costly] = _laid_out(tape, x.cut(batch + own, slab), groups[costly])
        result = _stack(out.cut(batch + own, slab), (batch, rows, columns))
        assert result, "a slab of a dense array is a stack of matrices"
        tape.call(np.matmul, *map(_stack, parts, groups), result)


def _stack(x: Ref, groups: Groups) -> Ref | None:
    """View `x` with one axis for each group, if strides can express that."""
    shape = [prod(x.shape[axis] for axis in group) for group in groups]
    return x.transposed([axis for group in groups for axis in group]).reshaped(shape)


def _matrices(x: Ref, groups: Groups) -> bool:
    """Tell whether BLAS can read `x` where it lies: by rows or by columns, which do not overlap."""
    view = _stack(x, groups)
    return view is not None and any(
        (view.shape[i] == 1 or view.strides[i] == 1) and (view.shape[j] == 1 or view.strides[j] >= view.shape[i])
        for i, j in [(1, 2), (2, 1)]
    )


def _layout(x: Ref, groups: Groups) -> tuple[float, list[int]]:
    """Return the cost of making matrices of `x`, and the order of axes that makes it least."""
    if _matrices(x, groups):
        return 0, []
    stack, rows, columns = groups
    choices = []
    for order in ([*stack, *rows, *columns], [*stack, *columns, *rows]):
        length, stride = merged_axes(x.transposed(order))[-1]
        choices.append((x.size * (_ROW_COST / length + (1 if stride == 1 else _STRIDED_COST)), order))
    return min(choices)


def _laid_out(tape: Tape, x: Ref, groups: Groups) -> Ref:
    cost, order = _layout(x, groups)
    if not cost:
        return x
    copy = tape.new(x.shape, x.dtype, order)
    assign(tape, x, copy)
    return copy
