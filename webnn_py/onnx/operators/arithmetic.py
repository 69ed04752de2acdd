"""Element-wise arithmetic, and casts."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, Literal

import numpy as np

from webnn_py import MLGraphBuilder as Builder
from webnn_py import NotSupportedError

from .. import extras
from ..tensor import Tensor
from ..types import STORAGE, dtype_of, is_float
from ..weights import SMALL
from .declare import Flag, maps

RoundMode = Literal["up", "down", "nearest"]


def declare_unary(methods: dict[str, Callable[..., Any]]) -> None:
    """Map operators that are one method of the builder, with no attributes."""
    for op, method in methods.items():
        maps(op)(_unary(method))


def declare_binary(functions: dict[str, Callable[[Tensor, Tensor], Tensor]]) -> None:
    for op, function in functions.items():
        maps(op)(_binary(function))


def _unary(method: Callable[..., Any]) -> Callable[[Tensor], Tensor]:
    def mapping(x: Tensor, /) -> Tensor:
        return x.apply(method)

    return mapping


def _binary(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    def mapping(a: Tensor, b: Tensor, /) -> Tensor:
        return function(a, b)

    return mapping


declare_binary({"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Div": operator.truediv})
declare_unary(
    {
        "Ceil": Builder.ceil,
        "Erf": Builder.erf,
        "Exp": Builder.exp,
        "Expm1": extras.expm1,
        "Floor": Builder.floor,
        "Log": Builder.log,
        "Log1p": extras.log1p,
        "Neg": Builder.neg,
        "Reciprocal": Builder.reciprocal,
        "Round": Builder.round_even,
        "Sqrt": Builder.sqrt,
    }
)


@maps("Abs")
def magnitude(x: Tensor, /) -> Tensor:
    return abs(x)


@maps("Sign")
def sign(x: Tensor, /) -> Tensor:
    return x.minimum(1) if x.dtype.kind == "u" else x.apply(Builder.sign)


@maps("Max")
def largest(*operands: Tensor) -> Tensor:
    return reduce(Tensor.maximum, operands)


@maps("Min")
def smallest(*operands: Tensor) -> Tensor:
    return reduce(Tensor.minimum, operands)


@maps("Sum")
def total(*terms: Tensor) -> Tensor:
    return reduce(operator.add, terms)


@maps("Mean", widen=True)
def mean(*terms: Tensor) -> Tensor:
    return total(*terms) / len(terms)


@maps("Clip")
def clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None, /) -> Tensor:
    """The bounds are float32, whatever they bound, in a model that was upgraded from before opset 11."""
    x = x if low is None else x.maximum(low.reshape().cast(x.dtype))
    return x if high is None else x.minimum(high.reshape().cast(x.dtype))


@maps("Pow")
def power(base: Tensor, exponent: Tensor, /) -> Tensor:
    if exponent.dtype == base.dtype:
        return base**exponent
    if exponent.at_hand and exponent.size == 1 and exponent.known.astype(base.dtype) == exponent.known:
        return base ** exponent.known.astype(base.dtype)  # as a number, so that a square becomes a product
    if is_float(base.dtype):
        result = (base.cast("float32") ** exponent.cast("float32")).cast(base.dtype)
        if is_float(exponent.dtype):
            return result
        return ((base < 0) & (exponent % 2).cast(bool)).where(-abs(result), result)  # every large float is even
    if is_float(exponent.dtype) and np.any(exponent.known % 1):
        raise NotSupportedError("a fractional power of an integer needs float64")
    return base ** exponent.cast(base.dtype)


@maps("Mod", widen=True)
def modulo(a: Tensor, b: Tensor, /, *, fmod: Flag = 0) -> Tensor:
    remainder = _float_remainder(a, b) if is_float(a.dtype) else a % b
    are_sizes = (
        not is_float(a.dtype)
        and all(x.listed or x.at_hand for x in (a, b))
        and all(n >= 0 for n in (*a.numbers, *b.numbers))
    )
    if fmod or a.dtype.kind == "u" or are_sizes:
        return remainder
    return remainder.equal(0).where(b * 0, ((remainder < 0) ^ (b < 0)).where(remainder + b, remainder))


def _float_remainder(a: Tensor, b: Tensor) -> Tensor:
    if not b.at_hand or np.any(np.abs(np.frexp(b.known)[0]) != 0.5):
        raise NotSupportedError("the remainder of floats is exact only by a constant power of two")
    quotient = abs(a * (1 / b.known)).minimum(2**24)  # from there on it is whole
    return (quotient - quotient.apply(Builder.floor)) * abs(b) * a.apply(Builder.sign) + a * 0


@maps("Cast")
def cast(x: Tensor, /, *, to: int, saturate: Flag = 1, round_mode: RoundMode = "up") -> Tensor:
    del saturate, round_mode  # they are for 8-bit floats, which are refused
    return x.cast(dtype_of(to))


@maps("CastLike", structural=True, data_inputs=1)
def cast_like(x: Tensor, model: Tensor, /, *, saturate: Flag = 1, round_mode: RoundMode = "up") -> Tensor:
    del saturate, round_mode  # they are for 8-bit floats, which are refused
    if x.at_hand and x.size <= SMALL and model.dtype.name in STORAGE:
        return x.constant(x.known.astype(model.dtype), model.dtype)
    if not x.size:
        return model.emptied(*x.shape)
    if x.listed is not None and model.dtype == "int64":
        return x.target.listed(x.listed, model.dtype, x.shape)
    return x.cast(model.dtype)
