"""Transposed convolution: each pixel is multiplied by each tap, and the products that meet are added.

No zero is ever multiplied, be it between strides or past an edge, so an infinite weight spoils only what it reaches.

Along one axis, input i and tap k meet at output i * stride + k. The taps come in *rounds* of one stride each, and a
tap's place in its round is its *phase*. Each round lands one *step* after the last. With stride 2 and taps a b c:

                step 0          step 1          step 2
    a, b        x0 a    x0 b    x1 a    x1 b
    c                           x0 c            x1 c

The rounds are added, and then the phases are interleaved.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import product
from math import gcd, prod
from operator import add
from typing import NamedTuple

from ..ir.movement import concat, iota, narrow, pad, reshape, resized, scalar, take, transpose, view
from ..ir.node import Node
from ..ir.pointwise import cast, equal, minimum, select, term
from ..ir.reductions import contract
from ..ir.sizes import most
from ..ir.types import ceil_div
from .windows import Layout

_WIDEST_FOLD = 4  # runs of rounds that are added at once, along one axis
# Each part of the products takes its own kernels. So there are about this many, unless that makes one too large.
_MOST_PARTS, _LARGE_PART, _SMALL_PART = 8, 2**24, 2**14

# All tensors here have these axes, and a size of 1 along those that they do not vary in.
_AXES = _BATCH, _GROUP, _OUTPUT, _DOWN, _TAP_DOWN, _ACROSS, _TAP_ACROSS, _INPUT = range(8)
_STEP_AXES, _TAP_AXES = (_DOWN, _ACROSS), (_TAP_DOWN, _TAP_ACROSS)
# How the products lie in memory, so that those of one tap are laid out as the image is; and how the result does.
_PRODUCT_ORDERS = {
    "nchw": (_BATCH, _GROUP, _OUTPUT, *_TAP_AXES, *_STEP_AXES),
    "nhwc": (_BATCH, *_STEP_AXES, _GROUP, *_TAP_AXES, _OUTPUT),
}
_RESULT_ORDERS = {"nchw": _AXES[:_INPUT], "nhwc": (_BATCH, *_AXES[_DOWN:_INPUT], _GROUP, _OUTPUT)}


class Line(NamedTuple):
    """One spatial axis. Step q of phase p is output (q * stride + p * dilation) * spacing - cropped."""

    taps: int
    stride: int
    dilation: int
    spacing: int  # the factor that was common to the operator's stride and dilation
    cropped: int  # outputs that the padding removes from the start
    size: int  # outputs that remain
    first_step: int  # of those that reach a remaining output
    steps: int  # how many do

    @classmethod
    def of(cls, inputs: int, taps: int, stride: int, dilation: int, cropped: int, size: int) -> "Line":
        if taps == 1:
            dilation = 1
        if inputs == 1:  # Any stride gives the same result, and this one makes each tap a phase.
            stride = taps * dilation
        spacing = gcd(stride, dilation)
        stride, dilation = stride // spacing, dilation // spacing
        count = inputs + (ceil_div(taps, stride) - 1) * dilation
        first = ceil_div(cropped // spacing - (min(taps, stride) - 1) * dilation, stride)
        first = min(max(first, 0), count - 1)
        stop = min((cropped + size - 1) // spacing // stride + 1, count)
        return cls(taps, stride, dilation, spacing, cropped, size, first, max(stop - first, 1))

    @property
    def phases(self) -> int:
        return min(self.taps, self.stride)

    def reach(self, taps: int) -> int:
        """Count the steps from the first of some neighbouring taps, which begins a round, to the last."""
        return (taps - 1) // self.stride * self.dilation

    def share(self, taps: int, parts: int) -> int:
        """Count the taps in each of at most so many runs of whole rounds."""
        return min(taps, ceil_div(ceil_div(taps, self.stride), parts) * self.stride)

    def interleave(self, x: Node, axis: int) -> Node:
        """Put the outputs in order, given an axis of steps followed by one of phases."""
        phases = self.phases
        x = reshape(x, [*x.shape[:axis], self.steps * phases, *x.shape[axis + 2 :]])
        if (phases, self.dilation, self.spacing) == (self.stride, 1, 1):
            return _box(x, {axis: (self.cropped - self.first_step * self.stride, self.size)})
        position = cast(iota([self.size]), "uint64") + self.cropped
        spaced = position / self.spacing
        phase = _remainder(_remainder(spaced, self.stride) * pow(self.dilation, -1, self.stride), self.stride)
        # A step before the first wraps around, so one comparison covers both ends.
        step = cast(cast(spaced - phase * self.dilation, "int64") / self.stride - self.first_step, "uint64")
        reached = minimum(equal(spaced * self.spacing, position), minimum(phase < phases, step < self.steps))
        moved = take(x, cast(step * phases + phase, "int32"), axis)
        return select(reshape(reached, resized((1,) * x.rank, axis, self.size)), moved, scalar(0, x.data_type))


Part = tuple[Node, Node, Sequence[Line]]  # pixels and taps
Spans = dict[int, tuple[int, int]]  # a start and a size, by axis


def convolve_transposed(x: Node, filter: Node, lines: Sequence[Line], layout: Layout) -> Node:
    """`filter` is [group, output, height, width, input]."""
    groups, outputs, height, width, inputs = filter.shape
    batch, channel, down, across = map(layout.index, "nchw")
    still = (0, 0)
    pixels = view(
        x,
        [x.shape[batch], groups, 1, x.shape[down], 1, x.shape[across], 1, inputs],
        [(batch, 1), (channel, inputs), still, (down, 1), still, (across, 1), still, (channel, 1)],
    )
    taps = view(
        filter,
        [1, groups, outputs, 1, height, 1, width, inputs],
        [still, (0, 1), (1, 1), still, (2, 1), still, (3, 1), (4, 1)],
    )
    results = most(x.shape[batch]) * groups * outputs * prod(most(line.steps) * line.phases for line in lines)
    tensors = prod(map(most, x.shape)) + filter.size + results
    room = max(tensors, min(ceil_div(_count_products(pixels, taps, lines), _MOST_PARTS), _LARGE_PART), _SMALL_PART)
    result, order = _in_parts(pixels, taps, lines, layout, room), _RESULT_ORDERS[layout]
    for line, axis in zip(lines[::-1], _STEP_AXES[::-1], strict=True):
        result = line.interleave(result, order.index(axis))
    return reshape(result, [*result.shape[:channel], groups * outputs, *result.shape[channel + 2 :]])


def _count_products(pixels: Node, taps: Node, lines: Sequence[Line]) -> int:
    """Bound the elements that are held on the way to the sums. An open size counts at its most."""
    places = (max(most(pixels.shape[axis]), most(line.steps)) for line, axis in zip(lines, _STEP_AXES, strict=True))
    return most(pixels.shape[_BATCH]) * prod(places) * prod(taps.shape[:_INPUT])


def _in_parts(pixels: Node, taps: Node, lines: Sequence[Line], layout: Layout, room: int) -> Node:
    """Compute the steps and phases, with no more than `room` products at a time if channels and rounds allow that."""
    parts = ceil_div(_count_products(pixels, taps, lines), room)
    channels = [axis for axis in (_GROUP, _OUTPUT) if taps.shape[axis] > 1]
    sides = [side for side, line in enumerate(lines) if taps.shape[_TAP_AXES[side]] > line.stride]
    # Lone products are computed where they are added. One kernel can add all parts of the taps, but not of channels.
    if parts > 1 and channels and not _has_lone_products(taps, lines):
        pieces = (_in_parts(*part, layout, room) for part in _by_channels(pixels, taps, lines, channels[0], parts))
        return concat(list(pieces), _RESULT_ORDERS[layout].index(channels[0]))
    if parts > 1 and sides:
        return reduce(add, (_in_parts(*part, layout, room) for part in _by_taps(pixels, taps, lines, sides[0], parts)))
    return _added(_products(pixels, taps, lines, layout), lines, layout)


def _by_channels(pixels: Node, taps: Node, lines: Sequence[Line], axis: int, parts: int) -> Iterator[Part]:
    size = taps.shape[axis]
    share = max(size // parts, 1)
    for start in range(0, size, share):
        run = axis, start, min(share, size - start)
        yield narrow(pixels, *run) if axis == _GROUP else pixels, narrow(taps, *run), lines


def _by_taps(pixels: Node, taps: Node, lines: Sequence[Line], side: int, parts: int) -> Iterator[Part]:
    """Each part counts its steps from where its own first round lands."""
    line, axis = lines[side], _TAP_AXES[side]
    share = line.share(taps.shape[axis], parts)
    for start in range(0, taps.shape[axis], share):
        moved = list(lines)
        moved[side] = line._replace(first_step=line.first_step - line.reach(start + 1))
        yield pixels, narrow(taps, axis, start, min(share, taps.shape[axis] - start)), moved


def _products(pixels: Node, taps: Node, lines: Sequence[Line], layout: Layout) -> Node:
    """Sum over the input channels alone. The axes are in the result's order."""
    order = (_PRODUCT_ORDERS if _overlap(lines) else _RESULT_ORDERS)[layout]
    a, b = transpose(pixels, [*order, _INPUT]), transpose(taps, [*order, _INPUT])
    products = term(a, b) if _has_lone_products(taps, lines) else contract(a, b, 1)
    moves = [(order.index(axis), 1) for axis in _RESULT_ORDERS[layout]]
    return view(products, [products.shape[axis] for axis, _ in moves], moves)


def _overlap(lines: Sequence[Line]) -> bool:
    return any(line.taps > line.stride for line in lines)


def _has_lone_products(taps: Node, lines: Sequence[Line]) -> bool:
    """Tell whether there are only rounds to sum over, as in a depthwise convolution."""
    return taps.shape[_INPUT] == 1 and _overlap(lines)


def _added(products: Node, lines: Sequence[Line], layout: Layout, origins: Sequence[int] = (0, 0)) -> Node:
    """Cut the taps into a few runs and add those, until one round is left. `origins` are the products' first steps."""
    axes = [_RESULT_ORDERS[layout].index(axis) for axis in _STEP_AXES]  # Each is followed by that of its taps.
    cuts = (_runs(line, products, *place) for line, *place in zip(lines, axes, origins, strict=True))
    firsts, runs = zip(*cuts, strict=True)
    sums = reduce(add, (_box(products, down | across) for down, across in product(*runs)))
    if all(sums.shape[axis + 1] == line.phases for line, axis in zip(lines, axes, strict=True)):
        return sums
    return _added(sums, lines, layout, firsts)


def _runs(line: Line, products: Node, axis: int, origin: int) -> tuple[int, list[Spans]]:
    """Return the first step that the sum of some runs of taps needs, and what each of the runs adds from there on."""
    taps = products.shape[axis + 1]
    share = max(line.share(taps, _WIDEST_FOLD), line.phases)
    first, steps = line.first_step - line.reach(share), line.steps + line.reach(share)
    starts = range(0, taps, share)
    return first, [{axis: (first - origin - line.reach(tap + 1), steps), axis + 1: (tap, share)} for tap in starts]


def _box(x: Node, spans: Spans) -> Node:
    """Take a span of some axes, with zeros for the elements outside them."""
    shape, before, after = x.shape, [0] * x.rank, [0] * x.rank
    for axis, (_, size) in spans.items():
        shape = resized(shape, axis, size)
    for axis, (start, size) in spans.items():
        first, stop = max(start, 0), min(start + size, x.shape[axis])
        if first >= stop:
            return scalar(0, x.data_type, shape)
        x, before[axis], after[axis] = narrow(x, axis, first, stop - first), first - start, start + size - stop
    return pad(x, before, after)


def _remainder(x: Node, divisor: int) -> Node:
    return x - x / divisor * divisor
