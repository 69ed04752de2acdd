"""Core ops that make or move elements without computing on them."""

from collections.abc import Sequence
from math import prod

from .node import Concat, Iota, Move, Node, Pad, Pointwise, Reshape, Scalar, Scatter, SizeValue, Take, View
from .sizes import Size, most, surely_equal, surely_same
from .types import BITS, DataType, Shape, bounds, cast_number


def scalar(value: float, data_type: DataType, shape: Sequence[int] = ()) -> Node:
    """One value, in every element of `shape`."""
    if isinstance(value, Size):
        return _size_value(value, checked_type(data_type), shape)
    return Scalar(checked_type(data_type), _checked_shape(shape), (), cast_number(value, data_type))


def _size_value(size: int, data_type: DataType, shape: Sequence[int]) -> Node:
    (low, high), (least, most) = bounds(data_type), bounds("int32")
    if not max(low, least) <= size <= min(high, most):
        return scalar(low if size < low else high if size > high else int(size), data_type, shape)
    value = SizeValue("int32", (), (), size)
    return broadcast(value if data_type == "int32" else Pointwise(data_type, (), (value,), "cast"), shape)


def iota(shape: Sequence[int], axis: int = 0) -> Node:
    """Each element's own int32 coordinate along `axis`."""
    return along(Iota("int32", (_checked_shape(shape)[checked_axis(axis, len(shape))],), ()), axis, shape)


def reshape(x: Node, shape: Sequence[int]) -> Node:
    """The same elements, in row-major order, under another shape."""
    if prod(shape) != x.size:
        raise TypeError(f"cannot reshape {list(x.shape)} ({x.size} elements) to {list(shape)} ({prod(shape)})")
    if isinstance(x, Reshape):
        x = x.source
    if isinstance(x, Scalar):
        return scalar(x.value, x.data_type, shape)
    return x if surely_same(shape, x.shape) else Reshape(x.data_type, _checked_shape(shape), (x,))


def view(x: Node, shape: Sequence[int], axes: Sequence[Move], starts: Sequence[int] = ()) -> Node:
    """Read `x` from `starts` on. `axes[i] = (axis, step)` moves `step` along that axis of `x` per output step.

    A step of 0 broadcasts, a negative one reverses, and two outputs on one axis make a sliding window.
    """
    if len(axes) != len(shape) or len(starts) not in (0, x.rank):
        raise TypeError(f"a view {list(shape)} of {list(x.shape)} needs {len(shape)} moves and {x.rank} starts")
    moves = [(axis, int(by)) if by and size > 1 else (0, 0) for size, (axis, by) in zip(shape, axes, strict=True)]
    origin = list(starts or [0] * x.rank)
    lowest, highest = origin.copy(), origin.copy()
    for size, (axis, step) in zip(_checked_shape(shape), moves, strict=True):
        if step:
            (highest if step > 0 else lowest)[checked_axis(axis, len(origin))] += step * (size - 1)
    for axis, size in enumerate(x.shape):
        if lowest[axis] < 0 or highest[axis] >= size:
            raise TypeError(f"a view leaves axis {axis} of {list(x.shape)}")
    return _view(x, tuple(shape), moves, origin)


def _view(x: Node, shape: Shape, moves: list[Move], origin: list[int]) -> Node:
    """Make the simplest node for a view that is known to fit."""
    if isinstance(x, Scalar):
        return scalar(x.value, x.data_type, shape)
    if isinstance(x, View):
        inner, inner_origin = x.moves, list(x.starts)
        for start, (axis, step) in zip(origin, inner, strict=True):
            if step:
                inner_origin[axis] += start * step
        moves = [(inner[axis][0], inner[axis][1] * step) if step else (0, 0) for axis, step in moves]
        x, origin = x.source, inner_origin
    if surely_equal(prod(shape), x.size):  # So a view that fits, and moves along each axis in turn, starts at 0.
        whole = [(axis, 1) for axis, size in enumerate(x.shape) if size > 1]
        if [move for size, move in zip(shape, moves, strict=True) if size > 1] == whole:
            return reshape(x, shape)
    return View(x.data_type, shape, (x,), tuple(moves), tuple(origin))


def transpose(x: Node, permutation: Sequence[int]) -> Node:
    """Make axis `permutation[i]` of `x` axis `i`."""
    if sorted(permutation) != list(range(x.rank)):
        raise TypeError(f"{list(permutation)} is not an order of the axes of {list(x.shape)}")
    shape = tuple([x.shape[axis] for axis in permutation])
    return _view(x, shape, [(axis, 1) if x.shape[axis] > 1 else (0, 0) for axis in permutation], [0] * x.rank)


def narrow(x: Node, axis: int, start: int, size: int, step: int = 1) -> Node:
    """Keep `size` elements along one axis."""
    checked_axis(axis, x.rank)
    moves = [(i, step if i == axis else 1) for i in range(x.rank)]
    return view(x, resized(x.shape, axis, size), moves, resized((0,) * x.rank, axis, start))


def flip(x: Node, axes: Sequence[int]) -> Node:
    """Reverse the order of elements along `axes`."""
    for axis in axes:
        size = x.shape[checked_axis(axis, x.rank)]
        x = narrow(x, axis, size - 1, size, -1)
    return x


def broadcast(x: Node, shape: Sequence[int]) -> Node:
    """Repeat `x` along new leading axes and along its axes of size 1."""
    if x.rank == len(shape) and x.shape == tuple(shape):
        return x
    extra = len(shape) - x.rank
    if extra < 0 or any(size not in (1, wanted) for size, wanted in zip(x.shape, shape[extra:], strict=True)):
        raise TypeError(f"shape {list(x.shape)} does not broadcast to {list(shape)}")
    moves = [(0, 0)] * extra + [(axis, 1) if size > 1 else (0, 0) for axis, size in enumerate(x.shape)]
    return _view(x, _checked_shape(shape), moves, [0] * x.rank)


def along(vector: Node, axis: int, shape: Sequence[int]) -> Node:
    """Lay a vector along one axis of `shape`, and repeat it along the others."""
    if vector.shape != (shape[checked_axis(axis, len(shape))],):
        raise TypeError(f"{_describe(vector)} does not lie along axis {axis} of {list(shape)}")
    return view(vector, shape, [(0, int(i == axis)) for i in range(len(shape))])


def pad(x: Node, before: Sequence[int], after: Sequence[int], value: float = 0) -> Node:
    """Surround `x` with `value`."""
    if not len(before) == len(after) == x.rank or any(size < 0 for size in (*before, *after)):
        raise TypeError(f"cannot pad {_describe(x)} with {list(before)} before and {list(after)} after")
    if not any(map(most, (*before, *after))):
        return x
    shape = tuple(map(sum, zip(before, x.shape, after, strict=True)))
    return Pad(x.data_type, shape, (x,), tuple(before), cast_number(value, x.data_type))


def pad_axis(x: Node, axis: int, before: int, after: int, value: float = 0) -> Node:
    """Pad one axis."""
    zeros = (0,) * x.rank
    return pad(x, resized(zeros, axis, before), resized(zeros, axis, after), value)


def concat(parts: Sequence[Node], axis: int) -> Node:
    """Join tensors that differ only along `axis`."""
    if not parts:
        raise TypeError("there is nothing to join")
    first = parts[0]
    others = resized(first.shape, checked_axis(axis, first.rank))
    for part in parts:
        if (part.data_type, part.rank, resized(part.shape, axis)) != (first.data_type, first.rank, others):
            raise TypeError(f"cannot join {_describe(first)} and {_describe(part)} along axis {axis}")
    shape = resized(first.shape, axis, sum(part.shape[axis] for part in parts))
    return first if len(parts) == 1 else Concat(first.data_type, shape, tuple(parts), axis)


def take(x: Node, indices: Node, axis: int) -> Node:
    """Replace `axis` by the elements at int32 `indices`, which are clamped to it."""
    if indices.data_type != "int32":
        raise TypeError(f"take needs int32 indices, not {indices.data_type}")
    return Take(x.data_type, resized(x.shape, checked_axis(axis, x.rank), *indices.shape), (x, indices), axis)


def scatter(x: Node, indices: Node, updates: Node) -> Node:
    """Copy the matrix `x`, with row `indices[i]` (int32, clamped) replaced by row `i` of `updates`."""
    fits = x.rank == 2 and indices.rank == 1 and updates.shape == (indices.size, x.shape[1])
    if not fits or indices.data_type != "int32" or updates.data_type != x.data_type:
        raise TypeError(f"cannot scatter {_describe(updates)} into {_describe(x)} at {_describe(indices)}")
    return Scatter(x.data_type, x.shape, (x, indices, updates))


def resized(shape: Shape, axis: int, *sizes: int) -> Shape:
    """Return `shape` with `sizes` in place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def checked_axis(axis: int, rank: int) -> int:
    if not 0 <= axis < rank:
        raise TypeError(f"axis {axis} is out of range for rank {rank}")
    return axis


def checked_type(data_type: DataType) -> DataType:
    if data_type not in BITS:
        raise TypeError(f"a data type must be one of {', '.join(BITS)}, not {data_type!r}")
    return data_type


def _checked_shape(shape: Sequence[int]) -> Shape:
    if shape and min(1, *shape) < 1:  # With 1 first, open sizes are not compared with each other.
        raise TypeError(f"every dimension of {list(shape)} must be at least 1")
    return tuple(shape)


def _describe(x: Node) -> str:
    return f"{x.data_type} {list(x.shape)}"
