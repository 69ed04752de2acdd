"""Transposed convolution: each pixel is multiplied by each tap, and the products that meet are added.

No zero is ever multiplied, be it between strides or past an edge, so an infinite weight spoils only what it reaches.

Along one axis, input i and tap k meet at output i * stride + k. The taps come in *rounds* of one stride each, and a
tap's place in its round is its *phase*. Each round lands one *step* after the last. With stride 2 and taps a b c:

                step 0          step 1          step 2
    a, b        x0 a    x0 b    x1 a    x1 b
    c                           x0 c            x1 c

The rounds are added, and then the phases are interleaved.
"""

from collections.abc import Sequence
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
_FEW_PRODUCTS = 2**12  # for each round, which are not worth cutting into parts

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
    rounds = prod(ceil_div(line.taps, line.stride) for line in lines)
    room = max(prod(map(most, x.shape)) + filter.size + results, _FEW_PRODUCTS * rounds)
    result, order = _in_parts(pixels, taps, lines, layout, room), _RESULT_ORDERS[layout]
    for line, axis in zip(lines[::-1], _STEP_AXES[::-1], strict=True):
        result = line.interleave(result, order.index(axis))
    return reshape(result, [*result.shape[:channel], groups * outputs, *result.shape[channel + 2 :]])


def _in_parts(pixels: Node, taps: Node, lines: Sequence[Line], layout: Layout, room: int) -> Node:
    """Compute the steps and phases, with no more than `room` products at a time if channels and rounds allow that."""
    places = (max(most(pixels.shape[axis]), most(line.steps)) for line, axis in zip(lines, _STEP_AXES, strict=True))
    parts = ceil_div(most(pixels.shape[_BATCH]) * prod(places) * prod(taps.shape[:_INPUT]), room)
    # Lone products are computed where they are added. One kernel can add all parts of the taps, but not of channels.
    for axis in () if _has_lone_products(taps, lines) else (_GROUP, _OUTPUT):
        if parts > 1 and (size := taps.shape[axis]) > 1:
            share = max(size // parts, 1)
            runs = [(axis, start, min(share, size - start)) for start in range(0, size, share)]
            pairs = [(narrow(pixels, *run) if axis == _GROUP else pixels, narrow(taps, *run)) for run in runs]
            return concat([_in_parts(*pair, lines, layout, room) for pair in pairs], _RESULT_ORDERS[layout].index(axis))
    for side, (line, axis) in enumerate(zip(lines, _TAP_AXES, strict=True)):
        if parts > 1 and (size := taps.shape[axis]) > line.stride:
            share, sums = line.share(size, parts), []
            for start in range(0, size, share):
                moved = list(lines)
                moved[side] = line._replace(first_step=line.first_step - line.reach(start + 1))
                sums.append(_in_parts(pixels, narrow(taps, axis, start, min(share, size - start)), moved, layout, room))
            return reduce(add, sums)
    return _added(_products(pixels, taps, lines, layout), lines, layout)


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


def _added(products: Node, lines: Sequence[Line], layout: Layout) -> Node:
    """Cut the taps into a few runs, and add those, each moved to its own steps. Repeat until one round is left."""
    axes = [_RESULT_ORDERS[layout].index(axis) for axis in _STEP_AXES]  # Each is followed by that of its taps.
    origins = [0, 0]  # the step of the first element along each
    while True:
        runs, done = [], True
        for side, (line, axis) in enumerate(zip(lines, axes, strict=True)):
            taps = products.shape[axis + 1]
            share = max(line.share(taps, _WIDEST_FOLD), line.phases)
            first, count = line.first_step - line.reach(share), line.steps + line.reach(share)
            runs.append(
                [
                    {axis: (first - origins[side] - line.reach(start + 1), count), axis + 1: (start, share)}
                    for start in range(0, taps, share)
                ]
            )
            origins[side], done = first, done and share == line.phases
        products = reduce(add, (_box(products, down | across) for down, across in product(*runs)))
        if done:
            return products


def _box(x: Node, spans: dict[int, tuple[int, int]]) -> Node:
    """Take a (start, size) of some axes, with zeros for the elements outside them."""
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
