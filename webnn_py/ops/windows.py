"""A window that slides over an image: the geometry that convolution and pooling share."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from ..ir.movement import pad, view
from ..ir.node import Node
from ..ir.sizes import Size, most
from ..ir.types import ceil_div
from .checks import check_length, positive
from .limits import MAX_ELEMENTS

Layout = Literal["nchw", "nhwc"]


def spatial_axes(layout: Layout) -> tuple[int, int]:
    return layout.index("h"), layout.index("w")


def padding_pairs(padding: Sequence[int] | None) -> tuple[Sequence[int], Sequence[int]]:
    """Split WebNN's [top, bottom, left, right] into what comes before and after each axis."""
    padding = (0, 0, 0, 0) if padding is None else padding
    check_length(padding, "padding", 4)
    return padding[::2], padding[1::2]


class Window(NamedTuple):
    """Each field holds a value for the height and one for the width."""

    axes: tuple[int, int]
    sizes: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    before: Sequence[int]
    after: Sequence[int]  # the most by which the last position may pass the image
    counts: tuple[int, ...]  # of the positions that the window takes
    counts_rounded_up: tuple[int, ...]  # with a last position that overhangs

    @classmethod
    def over(
        cls,
        x: Node,
        layout: Layout,
        sizes: Sequence[int],
        padding: Sequence[int] | None,
        strides: Sequence[int] | None,
        dilations: Sequence[int] | None,
    ) -> "Window":
        """Check an operator's options, and fit the window to `x`."""
        axes, (before, after) = spatial_axes(layout), padding_pairs(padding)
        strides, dilations = positive(strides, "strides", 2), positive(dilations, "dilations", 2)
        floor, ceiling, steps = [], [], []
        for i, axis in enumerate(axes):
            padded, span = before[i] + x.shape[axis] + after[i], (sizes[i] - 1) * dilations[i] + 1
            if span > padded:
                raise TypeError(f"the window spans {span} elements of axis {axis}, which has {padded} when padded")
            if padded > MAX_ELEMENTS:
                raise TypeError(f"axis {axis} has {padded} elements when padded, but the limit is {MAX_ELEMENTS}")
            floor.append((padded - span) // strides[i] + 1)
            ceiling.append(ceil_div(padded - span, strides[i]) + 1)
            steps.append(min(strides[i], padded))  # Any longer stride leaves the image just the same.
        return cls(axes, sizes, steps, dilations, before, after, tuple(floor), tuple(ceiling))

    def rounded_up(self) -> "Window":
        after = [padding + stride - 1 for padding, stride in zip(self.after, self.strides, strict=True)]
        return self._replace(counts=self.counts_rounded_up, after=after)

    def slide(self, x: Node, fill: float = 0) -> Node:
        """View `x` with the window's positions on its spatial axes, and the window's elements on two more."""
        before, after, shape = [0] * x.rank, [0] * x.rank, list(x.shape)
        moves = [(axis, 1) for axis in range(x.rank)]
        for i, axis in enumerate(self.axes):
            last = (self.counts[i] - 1) * self.strides[i] + (self.sizes[i] - 1) * self.dilations[i]
            overhang = last + 1 - self.before[i] - x.shape[axis]  # If it is open, it turns on a remainder.
            before[axis], after[axis] = (
                self.before[i],
                self.after[i] if isinstance(overhang, Size) else max(0, overhang),
            )
            shape[axis], moves[axis] = self.counts[i], (axis, self.strides[i])
        within = zip(self.axes, self.dilations, strict=True)
        return view(pad(x, before, after, fill), [*shape, *self.sizes], [*moves, *within])

    def may_miss(self, x: Node) -> bool:
        """Tell whether the window might hold only padding at some position."""
        return any(
            self.before[i] > (self.sizes[i] - 1) * self.dilations[i]
            or most((self.counts[i] - 1) * self.strides[i] - self.before[i] - x.shape[axis]) >= 0
            or self.dilations[i] > x.shape[axis]
            for i, axis in enumerate(self.axes)
        )
