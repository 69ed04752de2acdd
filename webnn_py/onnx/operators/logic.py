"""Comparisons and logic."""

import operator

from webnn_py import MLGraphBuilder as Builder

from ..tensor import Tensor
from .arithmetic import declare_binary
from .declare import Flag, maps

declare_binary(
    {
        "And": operator.and_,
        "Equal": Tensor.equal,
        "Greater": operator.gt,
        "GreaterOrEqual": operator.ge,
        "Less": operator.lt,
        "LessOrEqual": operator.le,
        "Or": operator.or_,
        "Xor": operator.xor,
    }
)


@maps("Not")
def negation(x: Tensor, /) -> Tensor:
    return ~x


@maps("IsNaN")
def is_nan(x: Tensor, /) -> Tensor:
    return x.test(Builder.is_nan)


@maps("IsInf")
def is_infinite(x: Tensor, /, *, detect_negative: Flag = 1, detect_positive: Flag = 1) -> Tensor:
    detected = (x < 0).where(x.constant(detect_negative, bool), detect_positive)
    return x.test(Builder.is_infinite) & detected


@maps("Where")
def where(condition: Tensor, if_true: Tensor, if_false: Tensor, /) -> Tensor:
    return condition.where(if_true, if_false)
