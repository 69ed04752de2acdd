"""Pooling, in any number of dimensions."""

from collections.abc import Callable, Iterator
from math import inf, prod
from typing import Any

import numpy as np

from webnn_py import MLGraphBuilder as Builder
from webnn_py import NotSupportedError

from ..tensor import Tensor
from ..types import is_float
from .declare import Flag, Ints, maps
from .windows import AutoPad, Slide, fitted, options_2d, slides, unfolded


@maps("AveragePool")
def average_pool(
    x: Tensor,
    /,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: Flag = 0,
    count_include_pad: Flag = 0,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    window = fitted(slides(kernel_shape, strides, dilations, pads), x.shape[2:], auto_pad, ceil_mode)
    # The two disagree without dilation too. But there PyTorch, whose exports have such windows, is with onnxruntime.
    if count_include_pad and any(slide.overhang and slide.dilation > 1 for slide in window):
        raise NotSupportedError("ONNX and onnxruntime disagree on the divisor of a dilated window past the padding")
    return averaged(x, window, count_include_pad)


def averaged(x: Tensor, window: list[Slide], count_include_pad: int) -> Tensor:
    if count_include_pad:  # WebNN never counts its own padding, which is left for the overhang
        for axis, slide in enumerate(window, 2):
            x = x.pad(axis, slide.before, slide.after)
        window = [slide._replace(before=0, after=0) for slide in window]
    return _pooled(Builder.average_pool2d, x, window)


@maps("MaxPool")
def max_pool(
    x: Tensor,
    /,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: Flag = 0,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    storage_order: Flag = 0,
    strides: Ints | None = None,
) -> Iterator[Tensor]:
    window = fitted(slides(kernel_shape, strides, dilations, pads), x.shape[2:], auto_pad, ceil_mode)
    largest = _pooled(Builder.max_pool2d, x, window)
    yield largest

    image = x.shape[2:]
    numbers = np.arange(prod(image)).reshape(1, 1, *image, order="F" if storage_order else "C")
    values = unfolded(x, window, -inf if is_float(x.dtype) else 0).reshape(*largest.shape, -1)
    places = unfolded(x.constant(numbers, "int32"), window, -1).reshape(1, 1, *values.shape[2:]).expand(*values.shape)
    found = (values.equal(largest.reshape(*largest.shape, 1)) | values.test(Builder.is_nan)) & (places >= 0)
    first = found.apply(Builder.arg_max, x.rank, keep_dimensions=True)
    starts = np.arange(0, x.size, prod(image)).reshape(*x.shape[:2], *[1] * len(image))
    yield (places.apply(Builder.gather_elements, first, axis=x.rank).resplit(-1) + starts).cast("int64")


@maps("LpPool", widen=True)
def lp_pool(
    x: Tensor,
    /,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: Flag = 0,
    dilations: Ints | None = None,
    p: int = 2,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    window = fitted(slides(kernel_shape, strides, dilations, pads), x.shape[2:], auto_pad, ceil_mode)
    if p == 2:
        return _pooled(Builder.l2_pool2d, x, window)
    return norm(unfolded(x, window), range(-len(window), 0), p, keep=False)


@maps("GlobalAveragePool")
def global_average_pool(x: Tensor, /) -> Tensor:
    return x.reduce(Builder.reduce_mean, range(2, x.rank))


@maps("GlobalMaxPool")
def global_max_pool(x: Tensor, /) -> Tensor:
    return x.reduce(Builder.reduce_max, range(2, x.rank))


@maps("GlobalLpPool", widen=True)
def global_lp_pool(x: Tensor, /, *, p: int = 2) -> Tensor:
    return norm(x, range(2, x.rank), p)


def norm(x: Tensor, axes: Ints, p: int, keep: bool = True) -> Tensor:
    if p in (1, 2):
        return x.reduce(Builder.reduce_l1 if p == 1 else Builder.reduce_l2, axes, keep)
    largest = abs(x).reduce(Builder.reduce_max, axes)
    unit = ((largest > 0) & (largest < inf)).where(largest, 1)  # which keeps the powers in range
    result = ((abs(x) / unit) ** p).sum(*axes, keep=keep) ** (1 / p)
    return result * unit.reshape(*result.shape)


def _pooled(method: Callable[..., Any], x: Tensor, window: list[Slide]) -> Tensor:
    """Pool the last two axes, then any others one at a time, which comes to the same."""
    plane = window[-2:]
    images = x.reshape(x.shape[0], -1, *(1, *x.shape[2:])[-2:])
    result = images.apply(method, window_dimensions=[1, *(slide.size for slide in plane)][-2:], **options_2d(plane))
    for axis, slide in zip((2, 3)[-len(plane) :], plane, strict=True):
        result = result.narrow(axis, 0, slide.positions)
    result = result.reshape(*x.shape[: -len(plane)], *result.shape[-len(plane) :])
    for axis, slide in enumerate(window[:-2], 2):
        lines = result.move_axis(axis, -1)
        pooled = _pooled(method, lines.reshape(1, -1, x.shape[axis]), [slide])
        result = pooled.reshape(*lines.shape[:-1], -1).move_axis(-1, axis)
    return result
