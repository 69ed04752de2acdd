"""A window that slides over an image of any rank: the geometry that convolution and pooling share."""

from typing import Any, Literal, NamedTuple

from webnn_py.api.tracing import most

from .. import extras
from ..tensor import Tensor, at_least_zero
from .declare import Ints

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


class Slide(NamedTuple):
    """The window's course along one axis."""

    size: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    positions: int = 1
    overhang: int = 0  # how far the last position reaches past the padding, when the count is rounded up

    @property
    def span(self) -> int:
        return (self.size - 1) * self.dilation + 1


def slides(sizes: Ints, strides: Ints | None, dilations: Ints | None, pads: Ints | None) -> list[Slide]:
    """Sort a node's attributes by axis."""
    rank = len(sizes)
    ones, pads = [1] * rank, pads or [0] * 2 * rank
    return [
        Slide(*each) for each in zip(sizes, strides or ones, dilations or ones, pads[:rank], pads[rank:], strict=True)
    ]


def fitted(window: list[Slide], image: Ints, auto_pad: AutoPad, round_up: int = 0) -> list[Slide]:
    """Work out the padding, and the number of positions."""
    return [_fitted(slide, length, auto_pad, round_up) for slide, length in zip(window, image, strict=True)]


def _fitted(slide: Slide, length: int, auto_pad: AutoPad, round_up: int) -> Slide:
    if auto_pad != "NOTSET":
        total = 0 if auto_pad == "VALID" else at_least_zero(slide.span - 1 - (length - 1) % slide.stride)
        slide = shared_out(slide, total, auto_pad)
    room = slide.before + length + slide.after - slide.span
    steps = (room + (slide.stride - 1) * round_up) // slide.stride
    if round_up and steps * slide.stride >= slide.before + length:  # no window may start in the padding at the end
        steps -= 1
    if steps < 0:
        raise ValueError(f"its window spans {slide.span} elements of an axis that has {length}")
    return slide._replace(positions=steps + 1, overhang=at_least_zero(steps * slide.stride - room) if round_up else 0)


def shared_out(slide: Slide, padding: int, auto_pad: AutoPad) -> Slide:
    """Divide padding between the two ends."""
    half = padding // 2 if most(padding) > 1 else 0
    before = half if auto_pad == "SAME_UPPER" else padding - half
    return slide._replace(before=before, after=padding - before)


def options_2d(window: list[Slide]) -> dict[str, Any]:
    """Return the builder's options for a window of two axes, or of one, which is then the width."""
    both = [Slide(1), *window][-2:]
    return {
        "padding": [side for slide in both for side in (slide.before, slide.after + slide.overhang)],
        "strides": [slide.stride for slide in both],
        "dilations": [slide.dilation for slide in both],
    }


def unfolded(x: Tensor, window: list[Slide], fill: float = 0) -> Tensor:
    """View an image as [batch, channel, *positions of the window, *elements of the window]."""
    sizes, strides, dilations, before, _, positions, _ = zip(*window, strict=True)
    after = [slide.after + slide.overhang for slide in window]
    return x.apply(extras.unfold, positions, sizes, strides, dilations, before, after, fill)
