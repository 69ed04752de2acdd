"""A stable merge sort, made of gathers. It serves TopK, and the scatters that combine their updates."""

from collections.abc import Callable
from math import ceil, inf
from operator import gt, lt

import numpy as np

from webnn_py import MLGraphBuilder as Builder

from .. import extras
from ..tensor import Tensor
from ..types import Array, is_float

Precedes = Callable[[Tensor, Tensor], Tensor]

# Each trades comparisons for kernels, which a GPU takes longer to compile and to start than to run.
_FIRST_RUN = 16  # keys that are sorted by comparing all pairs
_SEARCH_WIDTH = 8  # parts into which one step of a search divides its range
_FEW_KEYS = 2**16  # up to which every element of a merge searches its whole range


def sort(keys: Tensor, count: int, descending: bool = False) -> tuple[Tensor, Tensor]:
    """Return the first `count` keys along the last axis in order, and their positions. No key may be NaN.

    Each pass merges neighbouring runs, and keeps at most `count` of each. So the work is about n log(count).
    """
    batch, size, count = keys.shape[:-1], int(keys.shape[-1]), int(count)  # The passes depend on both.
    lowest, highest = (-inf, inf) if is_float(keys.dtype) else (np.iinfo(keys.dtype).min, np.iinfo(keys.dtype).max)
    precedes, filler = (gt, lowest) if descending else (lt, highest)  # Filler loses every tie, since it comes last.
    length = min(size, _FIRST_RUN)
    runs = keys.reshape(-1, size).pad(1, 0, -size % length, filler).resplit(1, -1, length)
    within = _order_by_counting(runs, precedes).narrow(2, 0, min(length, count))
    runs, positions = runs.apply(Builder.gather_elements, within, axis=2), within + runs.positions(1) * length
    while runs.shape[1] > 1:
        odd = runs.shape[1] % 2
        runs, positions = runs.pad(1, 0, odd, filler), positions.pad(1, 0, odd)
        sources = _merge(runs, count, precedes).reshape(runs.shape[0], runs.shape[1] // 2, -1)
        runs, positions = runs.apply(extras.pick, sources), positions.apply(extras.pick, sources)
    return runs.reshape(*batch, count), positions.reshape(*batch, count)


def _order_by_counting(runs: Tensor, precedes: Precedes) -> Tensor:
    """A key's place is the number of those that come before it."""
    own, other = runs.resplit(2, -1, 1), runs.resplit(2, 1, -1)
    before = (other.positions(3) < own.positions(2)).where(~precedes(own, other), precedes(other, own))
    positions = runs.positions(2).expand(*runs.shape)
    return positions.apply(Builder.scatter_elements, before.cast("int32").sum(3), positions, axis=2)


def _merge(runs: Tensor, count: int, precedes: Precedes) -> Tensor:
    """Find where in all of `runs` each element comes from, when each pair of them is merged.

    By the time a merge in sequence reached that element, it would have a cursor in the left run and one in the right.
    Their sum is known, so every element can search for its own left cursor. That moves by at most one from element to
    element, so in long runs only a few search all of it, and the others start from theirs.
    """

    def overtakes(right: Tensor, left: Tensor) -> Tensor:
        return precedes(runs.apply(extras.pick, right), runs.apply(extras.pick, left))

    def search(places: Array, left: Tensor, candidates: int) -> Tensor:
        furthest, both = starts + np.minimum(places, length), starts * 2 + (places + length)
        while candidates > 1:
            stride = ceil(candidates / _SEARCH_WIDTH)
            moves = np.arange(stride, candidates, stride)
            possible = (left <= furthest - moves) & ~overtakes(both - moves - left, left + (moves - 1))
            left, candidates = left + possible.cast("int32").sum(2, keep=True) * stride, stride
        return left

    length = runs.shape[2]
    starts = runs.target.counted(runs.size // (2 * length), 0, 2 * length).reshape(-1, 1, 1)
    places = np.arange(min(2 * length, count)).reshape(-1, 1)
    left, candidates = starts + np.maximum(places - length, 0), min(length + 1, len(places))
    if candidates > _SEARCH_WIDTH**2 and runs.size > _FEW_KEYS:
        few = places[::_SEARCH_WIDTH]
        found = search(few, starts + np.maximum(few - length, 0), candidates)
        left, candidates = left.maximum(found.take(places.ravel() // _SEARCH_WIDTH, 1)), _SEARCH_WIDTH
    left, both = search(places, left, candidates), starts * 2 + (places + length)
    left_is_spent, right_has_more = left.equal(starts + length), left > starts + (places - length)
    from_right = left_is_spent | (right_has_more & overtakes(both - left, left))
    # This is `both - left` or `left`. Sharing that difference with the gather would take a kernel to store it.
    return left + from_right.where(both - left * 2, 0)
