"""Operators that combine or order the elements along some axes."""

from collections.abc import Callable, Iterator
from math import inf, prod
from typing import Any

from webnn_py import MLGraphBuilder as Builder

from ..tensor import Tensor, concat
from ..types import is_float
from .declare import Flag, Ints, maps
from .sorting import sort

_FEW = 16  # up to this k, TopK makes a pass over its input for each result; beyond, it sorts


def _reduction(method: Callable[..., Any]) -> Callable[..., Tensor]:
    def mapping(
        x: Tensor, /, axes: Ints | None = None, *, keepdims: Flag = 1, noop_with_empty_axes: Flag = 0
    ) -> Tensor:
        axes = axes or ([] if noop_with_empty_axes else range(x.rank))
        if method is Builder.reduce_mean and not is_float(x.dtype):
            total = x.cast(f"{x.dtype.kind}8").sum(*axes, keep=bool(keepdims))  # the mean fits where the sum may not
            return (total / prod(x.shape[axis] for axis in axes)).cast(x.dtype)
        return x.reduce(method, axes, bool(keepdims))

    return mapping


def _position(method: Callable[..., Any]) -> Callable[..., Tensor]:
    def mapping(x: Tensor, /, *, axis: int = 0, keepdims: Flag = 1, select_last_index: Flag = 0) -> Tensor:
        searched = x.flip(axis) if select_last_index else x
        found = searched.apply(method, x.axis(axis), keep_dimensions=bool(keepdims), output_data_type="int64")
        return x.shape[axis] - 1 - found if select_last_index else found

    return mapping


maps("ArgMax")(_position(Builder.arg_max))
maps("ArgMin")(_position(Builder.arg_min))
maps("ReduceL1")(_reduction(Builder.reduce_l1))
maps("ReduceL2")(_reduction(Builder.reduce_l2))
maps("ReduceLogSum")(_reduction(Builder.reduce_log_sum))
maps("ReduceLogSumExp")(_reduction(Builder.reduce_log_sum_exp))
maps("ReduceMax")(_reduction(Builder.reduce_max))
maps("ReduceMean")(_reduction(Builder.reduce_mean))
maps("ReduceMin")(_reduction(Builder.reduce_min))
maps("ReduceProd")(_reduction(Builder.reduce_product))
maps("ReduceSum")(_reduction(Builder.reduce_sum))
maps("ReduceSumSquare")(_reduction(Builder.reduce_sum_square))


@maps("CumSum")
def running_sum(x: Tensor, axis: int, /, *, exclusive: Flag = 0, reverse: Flag = 0) -> Tensor:
    return x.apply(Builder.cumulative_sum, x.axis(axis), exclusive=bool(exclusive), reversed=bool(reverse))


@maps("CumProd", widen=True)
def running_product(x: Tensor, axis: int, /, *, exclusive: Flag = 0, reverse: Flag = 0) -> Tensor:
    """Each step doubles the number of factors in an element."""

    def delayed(y: Tensor, distance: int) -> Tensor:
        return y.pad(axis, -distance, distance, 1) if reverse else y.pad(axis, distance, -distance, 1)

    x = delayed(x, 1) if exclusive else x
    for step in range(int(x.shape[axis] - 1).bit_length()):
        x = x * delayed(x, 1 << step)
    return x


@maps("TopK")
def top_k(x: Tensor, k: int, /, *, axis: int = -1, largest: Flag = 1, sorted: Flag = 1) -> Iterator[Tensor]:
    del sorted  # without it, any order will do
    if not 0 <= k <= x.shape[axis]:
        raise ValueError(f"k is {k}, but must be from 0 to {x.shape[axis]}")
    if k == 0:
        none = x.narrow(axis, 0, 0)
        yield from (none, none.constant(none.known, "int64"))
        return
    keys = x.move_axis(axis, -1)
    keys = keys.test(Builder.is_nan).where(inf, keys) if is_float(x.dtype) else keys
    order = _best_in_turn(keys, k, largest) if k <= _FEW else sort(keys, k, bool(largest))[1]
    order = order.move_axis(-1, axis)
    yield x.apply(Builder.gather_elements, order, axis=x.axis(axis))
    yield order.cast("int64")


def _best_in_turn(keys: Tensor, k: int, largest: int) -> Tensor:
    """Find the best element that is left, k times."""
    positions, left, found = keys.positions(-1), keys.constant(True, bool), []
    best_of, worst_of = (Builder.reduce_max, Builder.reduce_min)[:: 1 if largest else -1]
    worst = keys.reduce(worst_of, [-1])
    for _ in range(k):
        best = left.where(keys, worst).reduce(best_of, [-1])
        found.append((left & keys.equal(best)).apply(Builder.arg_max, keys.rank - 1, keep_dimensions=True))
        left = left & ~positions.equal(found[-1])
    return concat(found, -1)
