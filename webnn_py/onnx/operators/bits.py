"""Bitwise operators, as the arithmetic of unsigned integers."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from webnn_py import NotSupportedError

from ..tensor import Tensor
from ..types import dtype_of
from .arithmetic import declare_binary
from .declare import maps


def _bit_by_bit(combine: Callable[[Tensor, Tensor], Tensor], a: Tensor, b: Tensor) -> Tensor:
    first, second = (_unsigned(x).reshape(*x.shape, 1) / _powers(x) % 2 for x in (a, b))
    return (combine(first, second) * _powers(a)).sum(-1).cast(a.dtype)


declare_binary(
    {
        "BitwiseAnd": partial(_bit_by_bit, Tensor.minimum),
        "BitwiseOr": partial(_bit_by_bit, Tensor.maximum),
        "BitwiseXor": partial(_bit_by_bit, lambda a, b: (a + b) % 2),
    }
)


@maps("BitwiseNot")
def complement(x: Tensor, /) -> Tensor:
    return x.constant(~np.zeros((), x.dtype)) - x


@maps("BitShift")
def shift(x: Tensor, distance: Tensor, /, *, direction: Literal["LEFT", "RIGHT"]) -> Tensor:
    factor = _powers(x).take(distance.cast("int32"), 0)
    within = (distance >= 0) & (distance < 8 * x.dtype.itemsize)
    if direction == "LEFT":
        return within.where((_unsigned(x) * factor).cast(x.dtype), 0)
    # The complement of a negative number is positive, and the zeros shifted into it are the sign's ones.
    shifted = within.where((_unsigned((x < 0).where(complement(x), x)) / factor).cast(x.dtype), 0)
    return (x < 0).where(complement(shifted), shifted)


@maps("BitCast")
def reinterpret(x: Tensor, /, *, to: int) -> Tensor:
    dtype = dtype_of(to)
    if dtype != x.dtype and (x.dtype.kind not in "biu" or dtype.kind not in "iu" or dtype.itemsize != x.dtype.itemsize):
        raise NotSupportedError(f"WebNN cannot take the bits of {x.dtype} as {dtype}")
    return x.cast(dtype)


def _unsigned(x: Tensor) -> Tensor:
    return x.cast(_powers(x).dtype)


def _powers(x: Tensor) -> Tensor:
    """The value of each bit of an element."""
    return x.constant([1 << bit for bit in range(8 * x.dtype.itemsize)], f"u{max(x.dtype.itemsize, 4)}")
