"""Activation functions."""

from collections.abc import Callable, Iterator
from math import inf, pi, prod, sqrt
from typing import Literal

from webnn_py import MLGraphBuilder as Builder
from webnn_py import NotSupportedError

from .. import extras
from ..tensor import Tensor
from ..types import is_float
from .arithmetic import declare_unary
from .declare import Floats, maps

Activation = Callable[[Tensor], Tensor]

# Those that another operator may name. Each has the defaults of the alpha and the beta that it takes, if it does.
_NAMED: dict[str, tuple[Callable[..., Tensor], Floats]] = {
    "affine": (lambda x, alpha, beta: alpha * x + beta, (1, 0)),
    "clip": (lambda x, low, high: x.apply(Builder.clamp, min_value=low, max_value=high), (-inf, inf)),
    "elu": (lambda x, alpha: x.apply(Builder.elu, alpha=alpha), (1,)),
    "hardsigmoid": (lambda x, alpha, beta: x.apply(Builder.hard_sigmoid, alpha=alpha, beta=beta), (0.2, 0.5)),
    "hardswish": (lambda x: x.apply(Builder.hard_swish), ()),
    "leakyrelu": (lambda x, alpha: x.apply(Builder.leaky_relu, alpha=alpha), (0.01,)),
    "relu": (lambda x: x.apply(Builder.relu), ()),
    "scaledtanh": (lambda x, alpha, beta: alpha * (beta * x).apply(Builder.tanh), (1, 1)),
    "sigmoid": (lambda x: x.apply(Builder.sigmoid), ()),
    "softplus": (lambda x: x.apply(Builder.softplus), ()),
    "softsign": (lambda x: x.apply(Builder.softsign), ()),
    "tanh": (lambda x: x.apply(Builder.tanh), ()),
    "thresholdedrelu": (lambda x, alpha: (x > alpha).where(x, 0), (1,)),
}

declare_unary(
    {
        "HardSwish": Builder.hard_swish,
        "Relu": Builder.relu,
        "Sigmoid": Builder.sigmoid,
        "Softplus": Builder.softplus,
        "Softsign": Builder.softsign,
        "com.microsoft.Gelu": Builder.gelu,
    }
)


def named(name: str, alphas: Iterator[float], betas: Iterator[float]) -> Activation:
    """Find an activation, and give it the next alpha and the next beta, if it takes them."""
    if name.lower() not in _NAMED:
        raise NotSupportedError(f"unknown activation {name!r}")
    function, defaults = _NAMED[name.lower()]
    parameters = [next(values, default) for values, default in zip((alphas, betas), defaults, strict=False)]
    return lambda x: function(x, *parameters)


@maps("Elu")
def elu(x: Tensor, /, *, alpha: float = 1.0) -> Tensor:
    return x.apply(Builder.elu, alpha=alpha)


@maps("Selu", widen=True)
def selu(x: Tensor, /, *, alpha: float = 1.67326319, gamma: float = 1.05070102) -> Tensor:
    return gamma * elu(x, alpha=alpha)


@maps("LeakyRelu")
def leaky_relu(x: Tensor, /, *, alpha: float = 0.01) -> Tensor:
    return x.apply(Builder.leaky_relu, alpha=alpha)


@maps("PRelu")
def prelu(x: Tensor, slope: Tensor, /) -> Tensor:
    return x if x.dtype.kind == "u" else x.apply(Builder.prelu, slope)


@maps("ThresholdedRelu")
def thresholded_relu(x: Tensor, /, *, alpha: float = 1.0) -> Tensor:
    return (x > alpha).where(x, 0)


@maps("Shrink")
def shrink(x: Tensor, /, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    if not is_float(x.dtype):
        raise NotSupportedError(f"only floats can be shrunk, not {x.dtype}")
    return (x < -lambd).where(x + bias, (x > lambd).where(x - bias, 0))


@maps("HardSigmoid")
def hard_sigmoid(x: Tensor, /, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return x.apply(Builder.hard_sigmoid, alpha=alpha, beta=beta)


@maps("Gelu")
def gelu(x: Tensor, /, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    return x.apply(Builder.gelu) if approximate == "none" else fast_gelu(x.cast("float32")).cast(x.dtype)


@maps("com.microsoft.BiasGelu")
def bias_gelu(x: Tensor, bias: Tensor, /) -> Tensor:
    return gelu(x + bias)


@maps("com.microsoft.FastGelu", widen=True)
def fast_gelu(x: Tensor, bias: Tensor | None = None, /) -> Tensor:
    """(1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel below zero."""
    x = x if bias is None else x + bias
    return x * (2 * sqrt(2 / pi) * x * (1 + 0.044715 * x * x)).apply(Builder.sigmoid)


@maps("com.microsoft.QuickGelu", widen=True)
def quick_gelu(x: Tensor, /, *, alpha: float = 1.702) -> Tensor:
    return x * (alpha * x).apply(Builder.sigmoid)


@maps("Softmax", since=13)
def softmax(x: Tensor, /, *, axis: int = -1) -> Tensor:
    return x.apply(Builder.softmax, x.axis(axis))


@maps("LogSoftmax", since=13, widen=True)
def log_softmax(x: Tensor, /, *, axis: int = -1) -> Tensor:
    shifted = x - x.reduce(Builder.reduce_max, [axis])
    # Summed with the peak's own 1, the other terms would vanish from the result of a confident prediction.
    peaks = shifted.equal(0)
    others = peaks.where(0, shifted.apply(Builder.exp)).sum(axis, keep=True)
    return shifted - (others + (peaks.cast(x.dtype).sum(axis, keep=True) - 1)).apply(extras.log1p)


@maps("Hardmax", since=13)
def hardmax(x: Tensor, /, *, axis: int = -1) -> Tensor:
    return x.apply(Builder.arg_max, x.axis(axis), keep_dimensions=True).equal(x.positions(axis)).cast(x.dtype)


def _over_trailing_axes(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Before opset 13, these three took all axes from `axis` on as one."""

    def mapping(x: Tensor, /, *, axis: int = 1) -> Tensor:
        return function(x.reshape(*x.shape[: x.axis(axis)], prod(x.shape[axis:]))).reshape(*x.shape)

    return mapping


maps("Softmax")(_over_trailing_axes(softmax))
maps("LogSoftmax", widen=True)(_over_trailing_axes(log_softmax))
maps("Hardmax")(_over_trailing_axes(hardmax))
