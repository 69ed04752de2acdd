"""Gathers and scatters. An index is clamped to [-size, size - 1], and a negative one counts from the end."""

from math import prod

from ..ir.movement import iota, narrow, reshape, resized, scatter, take
from ..ir.node import Node
from ..ir.pointwise import cast, clamp, select
from .checks import check_axis, check_shape
from .declare import OpSet, operator
from .limits import ANY, INDICES


class IndexingOps(OpSet):
    @operator(input=ANY.ranks(1), indices=INDICES, output=ANY, widen=False)
    def gather(self, input: Node, indices: Node, *, axis: int = 0, label: str = "") -> Node:
        """Pick whole slices of `input` along `axis`, which the shape of `indices` replaces, as `np.take` does.

        A negative index counts from the end, and one out of range is clamped.
        """
        check_axis(axis, input)
        return take(input, _resolve(indices, input.shape[axis]), axis)

    @operator(input=ANY.ranks(1), indices=INDICES.ranks(1), widen=False)
    def gather_elements(self, input: Node, indices: Node, *, axis: int = 0, label: str = "") -> Node:
        """Pick one element of `input` along `axis` for each of `indices`, as `np.take_along_axis` does.

        The two have the same shape but for that axis. A negative index counts from the end, and one out of range is
        clamped.
        """
        return take(reshape(input, [input.size]), _element_positions(input, indices, axis), 0)

    @operator(input=ANY.ranks(1), indices=INDICES.ranks(1), output=ANY, widen=False)
    def gather_nd(self, input: Node, indices: Node, *, label: str = "") -> Node:
        """Pick slices of `input` by their leading coordinates, which the last axis of `indices` holds.

        A negative index counts from the end, and one out of range is clamped.
        """
        positions = _slice_positions(input, indices)
        return take(reshape(input, _as_slices(input, indices)), positions, 0)

    @operator(input=ANY.ranks(1), indices=INDICES.ranks(1), updates=ANY.ranks(1), widen=False)
    def scatter_elements(self, input: Node, indices: Node, updates: Node, *, axis: int = 0, label: str = "") -> Node:
        """Copy `input`, and put `updates` where `gather_elements` would pick by `indices` along `axis`.

        The updates have the shape of the indices. A negative index counts from the end, and one out of range is
        clamped.
        """
        positions = _element_positions(input, indices, axis)
        check_shape(updates, "updates", *indices.shape)
        return _overwrite(input, positions, updates)

    @operator(input=ANY.ranks(1), indices=INDICES.ranks(1), updates=ANY, widen=False)
    def scatter_nd(self, input: Node, indices: Node, updates: Node, *, label: str = "") -> Node:
        """Copy `input`, and put `updates` in the slices that `gather_nd` would pick by `indices`.

        The updates have the shape that it would give. A negative index counts from the end, and one out of range is
        clamped.
        """
        positions = _slice_positions(input, indices)
        check_shape(updates, "updates", *positions.shape, *_as_slices(input, indices)[1:])
        return _overwrite(input, positions, updates)


def _resolve(indices: Node, size: int) -> Node:
    """Clamp before narrowing to int32, so that a huge index cannot wrap into range."""
    clamped = cast(clamp(indices, -size, size - 1), "int32")
    return clamped if indices.data_type == "uint32" else select(clamped < 0, clamped + size, clamped)


def _element_positions(x: Node, indices: Node, axis: int) -> Node:
    """Turn indices along one axis into positions in the flattened `x`."""
    check_axis(axis, x)
    if indices.rank != x.rank or resized(indices.shape, axis) != resized(x.shape, axis):
        raise TypeError(f"indices {list(indices.shape)} must match input {list(x.shape)} but for axis {axis}")
    outer, size, inner = prod(x.shape[:axis]), x.shape[axis], prod(x.shape[axis + 1 :])
    index = reshape(_resolve(indices, size), [outer, indices.shape[axis], inner])
    return reshape((iota([outer, 1, 1]) * size + index) * inner + iota([inner]), indices.shape)


def _slice_positions(x: Node, indices: Node) -> Node:
    """Turn leading coordinates into positions along the first axis of `_as_slices`."""
    count = indices.shape[-1]
    if count > x.rank:
        raise TypeError(f"indices hold {count} coordinates, but input {list(x.shape)} has rank {x.rank}")
    position, *others = (_resolve(narrow(indices, indices.rank - 1, i, 1), x.shape[i]) for i in range(count))
    for size, coordinate in zip(x.shape[1:], others, strict=False):
        position = position * size + coordinate
    return reshape(position, indices.shape[:-1])


def _as_slices(x: Node, indices: Node) -> list[int]:
    return [prod(x.shape[: indices.shape[-1]]), *x.shape[indices.shape[-1] :]]


def _overwrite(x: Node, positions: Node, updates: Node) -> Node:
    count, width = positions.size, updates.size // positions.size
    rows = reshape(x, [x.size // width, width])
    return reshape(scatter(rows, reshape(positions, [count]), reshape(updates, [count, width])), x.shape)
