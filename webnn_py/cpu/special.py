"""The functions that NumPy lacks, in float32. `out` may be `x`.

functions.wat and wgsl/lib/math.wgsl use the same fits.
"""

from collections.abc import Sequence

import numpy as np

from .packing import Array

# erf(x) = tanh(x P(x^2)) on [-4, 4], with a relative error of 1e-7. Constant term first.
ERF = (1.1283792, 0.102769054, -0.00019183055, -0.00061978487, 8.76374e-05, -5.6684876e-06, 1.418529e-07)
# The normal distribution's tail beyond a is exp(-a^2 / 2) t P(t), with t = 1 / (1 + rate a). Near the centre P is
# Abramowitz and Stegun's 26.2.17, whose absolute error of 7.5e-8 is also in the values that WPT expects.
CENTRE_RATE = 0.2316419
CENTRE = (0.127414796, -0.142248368, 0.710706871, -0.726576014, 0.530702715)
# Further out that error would swamp the result. With a rate of 1 / 4, this P has a relative error of 7e-8 to 14.5.
TAIL_START = -2.25
TAIL = (
    0.09979284,
    0.09859319,
    0.103218496,
    0.034939166,
    0.19714017,
    -0.19922222,
    0.29047704,
    -0.15011431,
    0.025175609,
)


def erf(x: Array, out: Array) -> None:
    bounded = x.clip(-4, 4)
    argument = _polynomial(ERF, np.square(bounded))
    argument *= bounded
    np.tanh(argument, out=out)


def gelu(x: Array, out: Array) -> None:
    """Compute max(x, 0) - |x| tail(|x|), which does not cancel as 1 + erf does for negative x."""
    a = np.abs(x, order="C")
    a.clip(0, 15, out=a)
    t = a + 1 / CENTRE_RATE
    np.divide(1 / CENTRE_RATE, t, out=t)
    tail = _polynomial(CENTRE, t)
    tail *= t
    tail *= a
    tail *= np.exp(np.multiply(np.square(a, out=t), -0.5, out=t), out=t)
    far = np.flatnonzero(x < TAIL_START)
    if far.size:
        tail.ravel()[far] = _far_tail(a.ravel()[far])
    np.subtract(x.clip(0, np.inf, out=t), tail, out=out)


def _far_tail(a: Array) -> Array:
    t = 4 / (a + 4)
    result = _polynomial(TAIL, t)
    # Rounding a^2 would cost exp up to 60 ULP. With a = high + low, and 12 bits in high, high^2 is exact.
    high = (a.view(np.uint32) & 0xFFFFF000).view(np.float32)
    result *= t * a * np.exp((high - a) * (high + a) * 0.5)
    result *= np.exp(high * high * -0.5)
    return result


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    result = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        result += coefficient
        result *= x
    result += coefficients[0]
    return result
