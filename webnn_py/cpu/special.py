"""The functions that NumPy lacks, in float32. `out` may be `x`."""

from collections.abc import Sequence

import numpy as np

from ..compiler.functions import ERF, NORMAL_TAIL
from .packing import Array

_FAR = -2  # below which gelu has to make up for the rounding of x², which would cost up to 60 ULP


def erf(x: Array, out: Array) -> None:
    bounded = x.clip(-4, 4)
    argument = _polynomial(ERF, np.square(bounded))
    argument *= bounded
    np.tanh(argument, out=out)


def gelu(x: Array, out: Array) -> None:
    """Compute max(x, 0) - |x| tail(|x|), which does not cancel as 1 + erf does for negative x."""
    a = np.abs(x, order="C")
    a.clip(0, 15, out=a)
    t = a + 3
    np.divide(3, t, out=t)
    tail = _polynomial(NORMAL_TAIL, t)
    tail *= t
    tail *= a
    far = np.flatnonzero(x < _FAR)
    exact = tail.ravel()[far] * np.exp(np.square(a.ravel()[far], dtype=np.float64) * -0.5)
    tail *= np.exp(np.multiply(np.square(a, out=t), -0.5, out=t), out=t)
    tail.ravel()[far] = exact
    np.subtract(x.clip(0, np.inf, out=t), tail, out=out)


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    result = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        result += coefficient
        result *= x
    result += coefficients[0]
    return result
