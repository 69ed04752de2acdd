"""Convolutions of one to three dimensions."""

from math import prod

import numpy as np

from webnn_py import MLGraphBuilder as Builder

from ..tensor import Tensor
from .declare import Ints, maps
from .matrices import product
from .windows import AutoPad, Slide, fitted, options_2d, shared_out, slides, unfolded


@maps("Conv")
def conv(
    x: Tensor,
    filter: Tensor,
    bias: Tensor | None = None,
    /,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    window = fitted(slides(kernel_of(filter, kernel_shape), strides, dilations, pads), x.shape[2:], auto_pad)
    if x.rank > 4:
        return _biased(as_product(x, filter, window, group), bias)
    result = _planar(x).apply(Builder.conv2d, _planar(filter), groups=group, bias=bias, **options_2d(window))
    return result.resplit(2) if x.rank == 3 else result


@maps("ConvTranspose")
def conv_transpose(
    x: Tensor,
    filter: Tensor,
    bias: Tensor | None = None,
    /,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    output_padding: Ints | None = None,
    output_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    window = slides(kernel_of(filter, kernel_shape), strides, dilations, pads)
    result = _stamped(x, filter, [slide._replace(before=0, after=0) for slide in window], group)
    for axis, (slide, extra) in enumerate(zip(window, output_padding or [0] * len(window), strict=True), 2):
        if output_shape or auto_pad.startswith("SAME"):
            wanted = output_shape[axis - x.rank] if output_shape else x.shape[axis] * slide.stride
            excess = result.shape[axis] + extra - wanted
            slide = shared_out(slide, excess, auto_pad) if excess > 0 else slide._replace(before=0, after=excess)
        result = result.pad(axis, -slide.before, extra - slide.after)
    return _biased(result, bias)


@maps("Col2Im")
def fold(
    x: Tensor,
    image: Ints,
    block: Ints,
    /,
    *,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    """Along each axis in turn, every pixel sums what each element of the block puts on it."""
    window = fitted(slides(block, strides, dilations, pads), image, "NOTSET")
    x = x.reshape(x.shape[0], -1, *block, *(slide.positions for slide in window))
    for done, (slide, length) in enumerate(zip(window, image, strict=True)):
        element = np.arange(slide.size)
        position, rest = np.divmod(np.arange(length)[:, None] + slide.before - element * slide.dilation, slide.stride)
        lands = (rest == 0) & (position >= 0) & (position < slide.positions)
        pairs = x.move_axis(2 + len(window) - done, -1).move_axis(2, -1)
        terms = pairs.reshape(*pairs.shape[:-2], -1).take(position * slide.size + element, -1)
        x = x.constant(lands, bool).where(terms, 0).sum(-1)
    return x


def kernel_of(filter: Tensor, kernel_shape: Ints | None) -> Ints:
    if kernel_shape is not None and tuple(kernel_shape) != filter.shape[2:]:
        raise ValueError(f"kernel_shape is {kernel_shape}, but the filter is {list(filter.shape)}")
    return filter.shape[2:]


def as_product(x: Tensor, filter: Tensor, window: list[Slide], groups: int) -> Tensor:
    """Convolve by multiplying the filter with the image's windows."""
    positions = [slide.positions for slide in window]
    columns = unfolded(x, window).reshape(x.shape[0], groups, filter.shape[1], prod(positions), prod(filter.shape[2:]))
    columns = columns.move_axis(3, 4).reshape(x.shape[0], groups, -1, prod(positions))
    rows = filter.reshape(groups, filter.shape[0] // groups, -1)
    return product(rows, columns).reshape(x.shape[0], -1, *positions)


def _stamped(x: Tensor, filter: Tensor, window: list[Slide], groups: int) -> Tensor:
    """Stamp the filter at each pixel, and crop nothing."""
    if x.rank <= 4:
        result = _planar(x).apply(Builder.conv_transpose2d, _planar(filter), groups=groups, **options_2d(window))
        return result.resplit(2) if x.rank == 3 else result
    # Stamp each plane of the filter on all planes of the image, and add them at their depths.
    depth, *plane = window
    planes = x.move_axis(2, 1).reshape(-1, x.shape[1], *x.shape[3:])
    layers = []
    for index in range(depth.size):
        layer = _stamped(planes, filter.narrow(2, index, 1).resplit(2), plane, groups)
        layer = (
            layer.resplit(0, x.shape[0], -1, 1).pad(2, 0, depth.stride - 1).reshape(x.shape[0], -1, *layer.shape[1:])
        )
        layers.append(layer.pad(1, index * depth.dilation, depth.span - depth.stride - index * depth.dilation))
    return sum(layers[1:], layers[0]).move_axis(1, 2)


def _planar(x: Tensor) -> Tensor:
    return x.resplit(2, 1, x.shape[2]) if x.rank == 3 else x


def _biased(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + bias.along(1, x.rank)
