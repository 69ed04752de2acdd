"""Transposed convolution, without multiplying the zeros between strides.

Along one axis, input i and tap k meet at output i * stride + k. So an output only ever sees every stride-th tap,
and the outputs that see the same ones, a *phase*, are an ordinary convolution of the input with those taps.
With stride 2 and taps a b c:

    phase 0, taps a c:    x0 a    x1 a + x0 c    x1 c
    phase 1, tap b:           x0 b           x1 b

The phases are computed side by side, and then interleaved.
"""

from collections.abc import Sequence
from math import gcd
from typing import NamedTuple

from ..ir.movement import concat, iota, narrow, pad_axis, reshape, resized, scalar, take, view
from ..ir.node import Node
from ..ir.pointwise import cast, equal, minimum, select
from ..ir.reductions import contract
from ..ir.types import ceil_div
from .windows import Layout, spatial_axes


class Phases(NamedTuple):
    """Neighbouring phases that have the same number of taps."""

    first: int
    number: int
    taps: int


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

    def phases(self) -> list[Phases]:
        each, extra = divmod(self.taps, self.stride)
        groups = Phases(0, extra, each + 1), Phases(extra, self.stride - extra, each)
        return [group for group in groups if group.number and group.taps]

    def interleave(self, x: Node, axis: int) -> Node:
        """Put the outputs in order, given an axis of steps followed by one of phases."""
        phases = x.shape[axis + 1]
        x = reshape(x, [*x.shape[:axis], self.steps * phases, *x.shape[axis + 2 :]])
        if (phases, self.dilation, self.spacing) == (self.stride, 1, 1):
            return _stretch(x, axis, self.cropped - self.first_step * self.stride, self.size)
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
    # With each spatial axis split into step and phase, and the channel into group and output:
    top = 3 if layout == "nchw" else 1
    rows = [
        concat([_convolve_phases(x, filter, lines, (down, across), layout) for across in lines[1].phases()], top + 3)
        for down in lines[0].phases()
    ]
    result = lines[0].interleave(lines[1].interleave(concat(rows, top + 1), top + 2), top)
    channel = layout.index("c")
    return reshape(result, [*result.shape[:channel], filter.shape[0] * filter.shape[1], *result.shape[channel + 2 :]])


def _convolve_phases(x: Node, filter: Node, lines: Sequence[Line], chosen: Sequence[Phases], layout: Layout) -> Node:
    """Contract views of both operands. Each axis is listed as its (size, move) in `x`, then in the filter."""
    groups, outputs, _, _, inputs = filter.shape
    absent, channel = (1, (0, 0)), layout.index("c")
    axes = {
        "n": [((x.shape[0], (0, 1)), absent)],
        "c": [((groups, (channel, inputs)), (groups, (0, 1))), (absent, (outputs, (1, 1)))],
    }
    summed, last_taps = [], []
    for tap_axis, axis, line, phases in zip((2, 3), spatial_axes(layout), lines, chosen, strict=True):
        reach = (phases.taps - 1) * line.dilation
        x = _stretch(x, axis, line.first_step - reach, line.steps + reach)
        axes[layout[axis]] = [((line.steps, (axis, 1)), absent), (absent, (phases.number, (tap_axis, 1)))]
        summed.append(((phases.taps, (axis, line.dilation)), (phases.taps, (tap_axis, -line.stride))))
        last_taps.append(phases.first + (phases.taps - 1) * line.stride)
    summed.append(((inputs, (channel, 1)), (inputs, (4, 1))))
    of_x, of_filter = zip(*(pair for letter in layout for pair in axes[letter]), *summed, strict=True)
    windows = view(x, [size for size, _ in of_x], [move for _, move in of_x])
    taps = view(filter, [size for size, _ in of_filter], [move for _, move in of_filter], [0, 0, *last_taps, 0])
    return contract(windows, taps, 3)


def _stretch(x: Node, axis: int, start: int, size: int) -> Node:
    """Take `size` elements of an axis from `start` on, with zeros for those outside it."""
    first, stop = max(start, 0), min(start + size, x.shape[axis])
    if first >= stop:
        return scalar(0, x.data_type, resized(x.shape, axis, size))
    return pad_axis(narrow(x, axis, first, stop - first), axis, first - start, start + size - stop)


def _remainder(x: Node, divisor: int) -> Node:
    return x - x / divisor * divisor
