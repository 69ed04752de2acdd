"""Circular and hyperbolic functions. Those that WebNN lacks are identities that keep float32's precision."""

from math import log, pi, sqrt

from webnn_py import MLGraphBuilder as Builder

from .. import extras
from ..tensor import Tensor
from .arithmetic import declare_unary
from .declare import maps

_LARGE = 2.0**20  # beside its square, 1 is nothing

declare_unary({"Cos": Builder.cos, "Sin": Builder.sin, "Tan": Builder.tan, "Tanh": Builder.tanh})


@maps("Atan", widen=True)
def arctangent(x: Tensor, /) -> Tensor:
    steep = abs(x) > 1
    slope = steep.where(1 / x, x)
    for _ in range(2):  # halve the angle, to a slope below 0.2
        slope = slope / (1 + _root(1 + slope * slope))
    series = slope.constant(0)
    for power in (11, 9, 7, 5, 3, 1):  # Taylor's, whose next term is 3e-10 of the sum
        series = 1 / power - slope * slope * series
    angle = 4 * slope * series
    return steep.where(x.apply(Builder.sign) * (pi / 2) - angle, angle)


@maps("Asin", widen=True)
def arcsine(x: Tensor, /) -> Tensor:
    return 2 * arctangent(x / (1 + _root((1 - x) * (1 + x))))


@maps("Acos", widen=True)
def arccosine(x: Tensor, /) -> Tensor:
    return 2 * arctangent(_root(1 - x) / _root(1 + x))


@maps("Sinh", widen=True)
def hyperbolic_sine(x: Tensor, /) -> Tensor:
    return hyperbolic_cosine(x) * x.apply(Builder.tanh)


@maps("Cosh", widen=True)
def hyperbolic_cosine(x: Tensor, /) -> Tensor:
    root = (abs(x) * 0.5).apply(Builder.exp)  # exp(x) overflows before its half does
    return (root * sqrt(0.5)) ** 2 + 0.5 * (-abs(x)).apply(Builder.exp)


@maps("Asinh", widen=True)
def inverse_hyperbolic_sine(x: Tensor, /) -> Tensor:
    size = abs(x)
    moderate = (size + size * size / (1 + _root(1 + size * size))).apply(extras.log1p)
    return (size > _LARGE).where(size.apply(Builder.log) + log(2), moderate) * x.apply(Builder.sign)


@maps("Acosh", widen=True)
def inverse_hyperbolic_cosine(x: Tensor, /) -> Tensor:
    moderate = (x - 1 + _root(x - 1) * _root(x + 1)).apply(extras.log1p)
    return (x > _LARGE).where(x.apply(Builder.log) + log(2), moderate)


@maps("Atanh", widen=True)
def inverse_hyperbolic_tangent(x: Tensor, /) -> Tensor:
    return 0.5 * (x.apply(extras.log1p) - (-x).apply(extras.log1p))


def _root(x: Tensor) -> Tensor:
    return x.apply(Builder.sqrt)
