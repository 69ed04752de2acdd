"""Core ops that make or move elements without computing on them."""

from collections.abc import Sequence
from math import prod

from .node import Node
from .types import DataType, Shape, cast_number

# Ops that only change which element is read.
REINDEXING = frozenset({"reshape", "view", "pad"})


def scalar(value: float, data_type: DataType, shape: Sequence[int] = ()) -> Node:
    """One value, in every element of `shape`."""
    return Node("scalar", data_type, tuple(shape), (), (cast_number(value, data_type),))


def iota(shape: Sequence[int], axis: int = 0) -> Node:
    """Each element's own int32 coordinate along `axis`."""
    return along(Node("iota", "int32", (shape[axis],)), axis, shape)


def reshape(x: Node, shape: Sequence[int]) -> Node:
    """The same elements, in row-major order, under another shape."""
    if prod(shape) != x.size:
        raise TypeError(f"cannot reshape {list(x.shape)} ({x.size} elements) to {list(shape)} ({prod(shape)})")
    if x.op == "reshape":
        x = x.sources[0]
    if x.op == "scalar":
        return scalar(x.attributes[0], x.data_type, shape)
    return x if tuple(shape) == x.shape else Node("reshape", x.data_type, tuple(shape), (x,))


def view(x: Node, shape: Sequence[int], axes: Sequence[tuple[int, int]], starts: Sequence[int] = ()) -> Node:
    """Read `x` from `starts` on. `axes[i] = (axis, step)` moves `step` along that axis of `x` per output step.

    A step of 0 broadcasts, a negative one reverses, and two outputs on one axis make a sliding window.
    """
    moves = [(axis, step) if step and size > 1 else (0, 0) for size, (axis, step) in zip(shape, axes, strict=True)]
    origin = list(starts or [0] * x.rank)
    for axis, start in enumerate(origin):
        reach = [step * (size - 1) for size, (moved, step) in zip(shape, moves, strict=True) if moved == axis]
        if start + sum(min(r, 0) for r in reach) < 0 or start + sum(max(r, 0) for r in reach) >= x.shape[axis]:
            raise TypeError(f"a view leaves axis {axis} of {list(x.shape)}")
    if x.op == "scalar":
        return scalar(x.attributes[0], x.data_type, shape)
    if x.op == "view":
        inner, inner_origin = x.attributes[0], list(x.attributes[1])
        for start, (axis, step) in zip(origin, inner, strict=True):
            if step:
                inner_origin[axis] += start * step
        moves = [(inner[axis][0], inner[axis][1] * step) if step else (0, 0) for axis, step in moves]
        x, origin = x.sources[0], inner_origin
    whole = [(size, (axis, 1)) for axis, size in enumerate(x.shape) if size > 1]
    if [(size, move) for size, move in zip(shape, moves, strict=True) if size > 1] == whole:
        return reshape(x, shape)
    return Node("view", x.data_type, tuple(shape), (x,), (tuple(moves), tuple(origin)))


def transpose(x: Node, permutation: Sequence[int]) -> Node:
    """Make axis `permutation[i]` of `x` axis `i`."""
    return view(x, [x.shape[axis] for axis in permutation], [(axis, 1) for axis in permutation])


def narrow(x: Node, axis: int, start: int, size: int, step: int = 1) -> Node:
    """Keep `size` elements along one axis."""
    moves = [(i, step if i == axis else 1) for i in range(x.rank)]
    return view(x, resized(x.shape, axis, size), moves, resized((0,) * x.rank, axis, start))


def flip(x: Node, axes: Sequence[int]) -> Node:
    """Reverse the order of elements along `axes`."""
    for axis in axes:
        x = narrow(x, axis, x.shape[axis] - 1, x.shape[axis], -1)
    return x


def broadcast(x: Node, shape: Sequence[int]) -> Node:
    """Repeat `x` along new leading axes and along its axes of size 1."""
    if x.shape == tuple(shape):
        return x
    extra = len(shape) - x.rank
    if extra < 0 or any(size not in (1, wanted) for size, wanted in zip(x.shape, shape[extra:], strict=True)):
        raise TypeError(f"shape {list(x.shape)} does not broadcast to {list(shape)}")
    return view(x, shape, [(0, 0)] * extra + [(axis, int(size > 1)) for axis, size in enumerate(x.shape)])


def along(vector: Node, axis: int, shape: Sequence[int]) -> Node:
    """Lay a vector along one axis of `shape`, and repeat it along the others."""
    return view(vector, shape, [(0, int(i == axis)) for i in range(len(shape))])


def pad(x: Node, before: Sequence[int], after: Sequence[int], value: float = 0) -> Node:
    """Surround `x` with `value`."""
    if not any(before) and not any(after):
        return x
    shape = tuple(map(sum, zip(before, x.shape, after, strict=True)))
    return Node("pad", x.data_type, shape, (x,), (tuple(before), cast_number(value, x.data_type)))


def pad_axis(x: Node, axis: int, before: int, after: int, value: float = 0) -> Node:
    """Pad one axis."""
    zeros = (0,) * x.rank
    return pad(x, resized(zeros, axis, before), resized(zeros, axis, after), value)


def concat(parts: Sequence[Node], axis: int) -> Node:
    """Join tensors that differ only along `axis`."""
    first = parts[0]
    for part in parts:
        if part.data_type != first.data_type or resized(part.shape, axis) != resized(first.shape, axis):
            raise TypeError(f"cannot join {_describe(first)} and {_describe(part)} along axis {axis}")
    shape = resized(first.shape, axis, sum(part.shape[axis] for part in parts))
    return first if len(parts) == 1 else Node("concat", first.data_type, shape, tuple(parts), (axis,))


def take(x: Node, indices: Node, axis: int) -> Node:
    """Replace `axis` by the elements at int32 `indices`, which are clamped to it."""
    if indices.data_type != "int32":
        raise TypeError(f"take needs int32 indices, not {indices.data_type}")
    return Node("take", x.data_type, resized(x.shape, axis, *indices.shape), (x, indices), (axis,))


def scatter(x: Node, indices: Node, updates: Node) -> Node:
    """Copy the matrix `x`, with row `indices[i]` (int32, clamped) replaced by row `i` of `updates`."""
    fits = x.rank == 2 and indices.rank == 1 and updates.shape == (indices.size, x.shape[1])
    if not fits or indices.data_type != "int32" or updates.data_type != x.data_type:
        raise TypeError(f"cannot scatter {_describe(updates)} into {_describe(x)} at {_describe(indices)}")
    return Node("scatter", x.data_type, x.shape, (x, indices, updates))


def resized(shape: Shape, axis: int, *sizes: int) -> Shape:
    """Return `shape` with `sizes` in place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def _describe(x: Node) -> str:
    return f"{x.data_type} {list(x.shape)}"
