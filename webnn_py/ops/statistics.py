"""Means, norms and standard scores that are right wherever the result fits float32, though a sum or a square does not.

They scale by powers of two, which round nothing.
"""

from collections.abc import Callable, Sequence
from math import prod

from ..ir.movement import scalar
from ..ir.node import Node
from ..ir.pointwise import HEADROOM, maximum, mean_of_sums, ratio, select, sqrt, term
from ..ir.reductions import reduce

_SMALLEST_NORMAL = 2.0**-126

# Bounds on a row's largest magnitude, and the factor for a row that is past each. Once it is scaled, neither the sum of
# its squares nor the square of a difference in a last bit leaves the normal range.
_TOO_LARGE = (2.0**46, 2.0**-64), (2.0**110, 2.0**-100)
_TOO_SMALL = (2.0**-18, 2.0**64), (2.0**-82, 2.0**100)
_HIDES_UNDERFLOW = 2.0**-90  # an epsilon from which on no square that underflows would have counted


def average(x: Node, total: Callable[[Node], Node], count: Node | int) -> Node:
    """Divide `total(x)`, which is a sum, by `count`. Shrunk terms may underflow, so they are the second choice."""
    shrunk = total(term(x, scalar(1 / HEADROOM, x.data_type)))
    return mean_of_sums(total(x), shrunk, count)


def mean(x: Node, axes: Sequence[int]) -> Node:
    return average(x, lambda terms: reduce("add", terms, axes), _count(x, axes))


def norm(x: Node, axes: Sequence[int]) -> Node:
    scale = _scale(x, axes, 0)
    scaled = x * scale
    return sqrt(reduce("add", scaled * scaled, axes)) / scale


def over_root_mean_square(x: Node, axes: Sequence[int], epsilon: float) -> Node:
    """Compute x / sqrt(mean(x²) + epsilon) along `axes`, even where the squares would overflow or underflow."""
    scale = _scale(x, axes, epsilon)
    return _over_spread(x * scale, axes, epsilon, scale)


def standardized(x: Node, axes: Sequence[int], epsilon: float) -> Node:
    """The variance comes from deviations, since a mean of squares cancels badly."""
    scale = _scale(x, axes, epsilon)
    scaled = x * scale
    return _over_spread(scaled - _plain_mean(scaled, axes), axes, epsilon, scale)


def _scale(x: Node, axes: Sequence[int], epsilon: float) -> Node:
    largest, scale = reduce("max", abs(x), axes), scalar(1, x.data_type)
    for bound, factor in _TOO_LARGE:
        scale = select(largest > bound, factor, scale)
    for bound, factor in _TOO_SMALL if abs(epsilon) < _HIDES_UNDERFLOW else ():
        scale = select(largest < bound, factor, scale)
    return scale


def _over_spread(scaled: Node, axes: Sequence[int], epsilon: float, scale: Node) -> Node:
    beside = epsilon * scale * scale
    if epsilon > 0:  # It must not vanish, or a large row of equal numbers would give 0 / 0.
        beside = maximum(beside, _SMALLEST_NORMAL)
    return ratio(scaled, sqrt(_plain_mean(scaled * scaled, axes) + beside))


def _plain_mean(x: Node, axes: Sequence[int]) -> Node:
    return reduce("add", x, axes) / _count(x, axes)


def _count(x: Node, axes: Sequence[int]) -> int:
    return prod(x.shape[axis] for axis in axes)
