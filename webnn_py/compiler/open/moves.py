"""The ops that move elements, between tensors that are laid out for their capacities.

Where an element's new place depends on a live size, it is taken by a computed index.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import gcd, prod
from operator import mul

from ...ir import movement
from ...ir.movement import along, iota, narrow, pad_axis, resized, scalar, take
from ...ir.node import Node, Pad, Scalar, View
from ...ir.pointwise import select
from ...ir.types import Shape
from .capacities import Capacities


def fit(x: Node, shape: Shape) -> Node:
    """Give a tensor another capacity, which still holds its live elements."""
    if x.shape == shape:
        return x
    if isinstance(x, Scalar):
        return scalar(x.value, x.data_type, shape)
    for axis, size in enumerate(shape):
        x = narrow(x, axis, 0, size) if size <= x.shape[axis] else pad_axis(x, axis, 0, size - x.shape[axis])
    return x


def reshape(sizes: Capacities, x: Node, old: Shape, new: Shape) -> Node:
    """Reshape each group of axes that are merged or split. Only one with an open size inside it moves anything."""
    groups = _groups(sizes, old, new)
    x = movement.reshape(x, [prod(sizes.of_shape(before)) for before, _ in groups])
    for axis, (before, after) in enumerate(groups):
        if _has_gaps(sizes, before) or _has_gaps(sizes, after):
            x = _regrouped(sizes, x, axis, before, after)
        else:
            x = fit(x, resized(x.shape, axis, prod(sizes.of_shape(after))))
    return movement.reshape(x, sizes.of_shape(new))


def laid_out(sizes: Capacities, position: Node, shape: Shape, room: Shape) -> Node:
    """Turn row-major positions among the live elements of `shape` into positions in its `room`."""
    axes = [axis for axis, size in enumerate(room) if size > 1]
    coordinates = []
    for axis in axes[:0:-1]:
        size = sizes.value(shape[axis])
        quotient = position / size
        coordinates.append((position - quotient * size, axis))
        position = quotient
    first = position * prod(room[axes[0] + 1 :]) if axes else position
    return sum((coordinate * prod(room[axis + 1 :]) for coordinate, axis in coordinates), first)


def view(sizes: Capacities, x: Node, node: View) -> Node:
    shape, starts = sizes.of_shape(node.shape), []
    for axis, start in enumerate(node.starts):
        reaches = [step * (size - 1) for size, (moved, step) in zip(shape, node.moves, strict=True) if moved == axis]
        back, on = -sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
        if sizes.is_open(start) or sizes.of(start) < back:
            x = take(x, iota([back + on + 1]) + sizes.value(start - back), axis)
            starts.append(back)
        else:
            x = fit(x, resized(x.shape, axis, max(x.shape[axis], sizes.of(start) + on + 1)))
            starts.append(sizes.of(start))
    return movement.view(x, shape, node.moves, starts)


def pad(sizes: Capacities, x: Node, node: Pad) -> Node:
    shape, before = sizes.of_shape(node.shape), []
    for axis, (size, shift) in enumerate(zip(node.source.shape, node.before, strict=True)):
        if sizes.expression(node.shape[axis] - shift) != sizes.expression(size):
            x = sizes.masked(x, axis, size, node.fill)
        if sizes.is_open(shift):  # Indices are clamped, so one element on each side stands for all the padding.
            x = take(pad_axis(x, axis, 1, 1, node.fill), iota([shape[axis]]) - sizes.value(shift - 1), axis)
        before.append(0 if sizes.is_open(shift) else sizes.of(shift))
    after = [max(size - shift - own, 0) for size, shift, own in zip(shape, before, x.shape, strict=True)]
    return fit(movement.pad(x, before, after, node.fill), shape)


def concat(sizes: Capacities, parts: Sequence[Node], lengths: Sequence[int], axis: int, shape: Shape) -> Node:
    """Parts are joined as they lie up to the first whose length is open. What follows it starts where that ends."""
    parts = [fit(part, resized(shape, axis, part.shape[axis])) for part in parts]
    ends = [number + 1 for number, length in enumerate(lengths[:-1]) if sizes.is_open(length)]
    runs = [movement.concat(parts[first:end], axis) for first, end in pairwise([0, *ends, len(parts)])]
    result = fit(runs[0], shape)
    for first, run in zip(ends, runs[1:], strict=True):
        position = iota([shape[axis]]) - sizes.value(sum(lengths[:first]))
        result = select(along(position < 0, axis, shape), result, take(run, position, axis))
    return result


def _groups(sizes: Capacities, old: Shape, new: Shape) -> list[tuple[Shape, Shape]]:
    """Cut both shapes wherever the axes so far are known to have as many elements in one as in the other."""
    old, new = (tuple(size for size in shape if sizes.of(size) > 1) for shape in (old, new))
    ends = {sizes.expression(count): end for end, count in enumerate(accumulate(new[:-1], mul), 1)}
    counts = enumerate(map(sizes.expression, accumulate(old[:-1], mul)), 1)
    cuts = [(0, 0), *((end, ends[count]) for end, count in counts if count in ends), (len(old), len(new))]
    return [(old[a:b], new[c:d]) for (a, c), (b, d) in pairwise(cuts)]


def _has_gaps(sizes: Capacities, shape: Shape) -> bool:
    return any(map(sizes.is_open, shape[1:]))


def _regrouped(sizes: Capacities, x: Node, axis: int, old: Shape, new: Shape) -> Node:
    """Reshape the group of axes that `axis` stands for. Elements that stay neighbours move together, as a line."""
    (old, old_tail), (new, new_tail) = _with_tail(sizes, old), _with_tail(sizes, new)
    line = gcd(old_tail, new_tail)
    old, new = (*old, old_tail // line), (*new, new_tail // line)
    room = sizes.of_shape(new)
    axes = [each for each, size in enumerate(room) if size > 1]
    steps = [iota(room, each) * sizes.value(prod(new[each + 1 :])) for each in axes] or [iota(room)]
    index = laid_out(sizes, sum(steps[1:], steps[0]), old, sizes.of_shape(old))
    lines = movement.reshape(x, resized(x.shape, axis, x.shape[axis] // line, line))
    return movement.reshape(take(lines, index, axis), resized(x.shape, axis, prod(room) * line))


def _with_tail(sizes: Capacities, shape: Shape) -> tuple[Shape, int]:
    """Split off the axes after the last open one, and count their elements."""
    end = max((axis + 1 for axis, size in enumerate(shape) if sizes.is_open(size)), default=0)
    return shape[:end], prod(sizes.of_shape(shape[end:]))
