"""Experimental operators that ONNX has dropped, but old models hold and onnxruntime still runs."""

from webnn_py import MLGraphBuilder as Builder

from ..tensor import Tensor
from .activations import named
from .declare import Floats, Ints, maps
from .shapes import cut


@maps("Affine", widen=True)
def affine(x: Tensor, /, *, alpha: float = 1.0, beta: float = 0.0) -> Tensor:
    return x * alpha + beta


@maps("Scale", widen=True)
def scaled(x: Tensor, /, *, scale: float = 1.0) -> Tensor:
    return x * scale


@maps("ImageScaler", widen=True)
def image_scaler(x: Tensor, /, *, bias: Floats = (0.0,), scale: float = 1.0) -> Tensor:
    return x * scale + x.constant(bias).along(1, x.rank)


@maps("ScaledTanh", widen=True)
def scaled_tanh(x: Tensor, /, *, alpha: float, beta: float) -> Tensor:
    return named("ScaledTanh", iter([alpha]), iter([beta]))(x)


@maps("ParametricSoftplus", widen=True)
def parametric_softplus(x: Tensor, /, *, alpha: float, beta: float) -> Tensor:
    return (x * beta).apply(Builder.softplus) * alpha


@maps("Crop")
def crop(x: Tensor, /, *, border: Ints, scale: Ints | None = None) -> Tensor:
    """`border` is left, top, right and bottom. `scale` is the height and width to keep, in place of the last two."""
    if x.rank != 4 or len(border) != 4:
        raise ValueError(f"it takes an image of rank 4 and 4 borders, not {list(x.shape)} and {list(border)}")
    left, top, right, bottom = border
    height, width = scale or (x.shape[2] - top - bottom, x.shape[3] - left - right)
    if min(*border, height, width) < 0 or top + height > x.shape[2] or left + width > x.shape[3]:
        raise ValueError(f"{height} x {width} pixels within the borders {list(border)} do not fit {list(x.shape)}")
    return x.narrow(2, top, height).narrow(3, left, width)


@maps("DynamicSlice")
def dynamic_slice(x: Tensor, starts: Ints, ends: Ints, axes: Ints | None = None, /) -> Tensor:
    return cut(x, starts, ends, axes)
