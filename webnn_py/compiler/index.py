"""Symbolic coordinates: a constant plus multiples of bounded atoms.

Every extent is known, so most of the divisions that a reshape implies cancel here and never reach the code,
and the bounds tell which checks are needed and which loads are aligned.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import count
from math import gcd, prod
from operator import attrgetter
from typing import Any

from ..ir.types import Shape

_KEPT_SHAPES = 256

_serials = count()
_order = attrgetter("order")


class Atom:
    """A u32 from 0 to `high`: a value of the code, or the quotient or the remainder of an index."""

    def __init__(
        self, high: int, depth: int, varies: bool, value: Any = None, dividend: Index | None = None, divisor: int = 0
    ) -> None:
        self.high, self.depth, self.value, self.dividend, self.divisor = high, depth, value, dividend, divisor
        self.varies = varies  # from lane to lane
        self.order = depth, varies, next(_serials)
        self.divisions: dict[tuple[Index, int], tuple[Atom, Atom]] = {}  # so that equal ones are one object
        self.quotient: Atom | None = None  # of a remainder


class Index:
    __slots__ = ("constant", "high", "low", "terms")

    def __init__(self, constant: int = 0, terms: tuple[tuple[Atom, int], ...] = ()) -> None:
        low = high = constant
        for atom, factor in terms:
            if factor > 0:
                high += atom.high * factor
            else:
                low += atom.high * factor
        self.constant, self.terms, self.low, self.high = constant, terms, low, high

    def __hash__(self) -> int:
        return hash((self.constant, self.terms))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Index) and (self.constant, self.terms) == (other.constant, other.terms)

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index(self.constant + other, self.terms) if other else self
        return combine([(self, 1), (other, 1)])

    def __mul__(self, factor: int) -> Index:
        if factor in (0, 1):
            return self if factor else ZERO
        return Index(self.constant * factor, tuple([(atom, each * factor) for atom, each in self.terms]))

    def __divmod__(self, divisor: int) -> tuple[Index, Index]:
        if divisor == 1:
            return self, ZERO
        if self.low >= 0 and self.high < divisor:
            return ZERO, self
        whole, rest = self._separate(divisor)
        if rest.high < divisor:
            return whole, rest
        # (g a + b) / (g d) is a / d, wherever 0 <= b < g.
        for common in sorted({gcd(factor, divisor) for _, factor in rest.terms} - {1}, reverse=True):
            coarse, fine = rest._separate(common)
            if fine.high < common:
                quotient, remainder = divmod(coarse, divisor // common)
                return whole + quotient, remainder * common + fine
        known = rest.terms[0][0].divisions
        if (rest, divisor) not in known:
            pair = known[rest, divisor] = (
                Atom(rest.high // divisor, rest.depth, rest.varies, None, rest, divisor),
                Atom(divisor - 1, rest.depth, rest.varies, None, rest, divisor),
            )
            pair[1].quotient = pair[0]
        quotient, remainder = map(of, known[rest, divisor])
        return whole + quotient, remainder

    @property
    def depth(self) -> int:
        """The innermost scope that this depends on."""
        return self.terms[-1][0].depth if self.terms else 0

    @property
    def varies(self) -> bool:
        return any(atom.varies for atom, _ in self.terms)

    def _separate(self, divisor: int) -> tuple[Index, Index]:
        """Write this as whole * divisor + rest, where the least value of rest is below the divisor and not negative."""
        whole, rest, least = [], [], self.constant
        for atom, factor in self.terms:
            if factor % divisor:
                rest.append((atom, factor))
                least += min(atom.high * factor, 0)
            else:
                whole.append((atom, factor // divisor))
        shift = least // divisor
        return Index(shift, tuple(whole)), Index(self.constant - shift * divisor, tuple(rest))


ZERO = Index()
Coordinates = tuple[Index, ...]


def of(atom: Atom) -> Index:
    return Index(0, ((atom, 1),)) if atom.high else ZERO


def combine(parts: Iterable[tuple[Index, int]], constant: int = 0) -> Index:
    """Sum multiples of indices, and put together again what a division took apart."""
    pending = []
    for index, scale in parts:
        if index.terms:
            pending.append((index, scale))
        else:
            constant += index.constant * scale
    if len(pending) < 2:
        return pending[0][0] * pending[0][1] + constant if pending else ZERO + constant
    factors: dict[Atom, int] = {}
    while pending:
        for index, scale in pending:
            constant += index.constant * scale
            for atom, factor in index.terms:
                factors[atom] = factors.get(atom, 0) + factor * scale
        pending = []
        for atom in [atom for atom in factors if atom.quotient]:  # the remainders
            if atom.dividend and atom.quotient and factors.get(atom.quotient) == factors[atom] * atom.divisor:
                pending.append((atom.dividend, factors.pop(atom)))
                del factors[atom.quotient]
    return Index(constant, tuple([(atom, factors[atom]) for atom in sorted(factors, key=_order) if factors[atom]]))


def flatten(coordinates: Sequence[Index], shape: Sequence[int]) -> Index:
    """Return the row-major position."""
    return combine([(coordinates[axis], stride) for axis, stride in _strides(tuple(shape))])


def unflatten(position: Index, shape: Sequence[int]) -> Coordinates:
    """Undo `flatten`. A position past the end shows in the first axis that is longer than 1."""
    coordinates, axes = [ZERO] * len(shape), _strides(tuple(shape))
    for axis, _ in axes[:0:-1]:
        position, coordinates[axis] = divmod(position, shape[axis])
    if axes:
        coordinates[axes[0][0]] = position
    return tuple(coordinates)


def view(coordinates: Coordinates, moves: Sequence[tuple[int, int]], starts: Sequence[int]) -> Coordinates:
    """Find a view's element in its source."""
    parts: list[list[tuple[Index, int]]] = [[] for _ in starts]
    for index, (axis, step) in zip(coordinates, moves, strict=True):
        if step:
            parts[axis].append((index, step))
    return tuple(map(combine, parts, starts))


def reshape(coordinates: Coordinates, shape: Shape, new_shape: Shape) -> Coordinates:
    """Find the same element under another shape. Only axes that are merged or split mix their coordinates."""
    result = [ZERO] * len(new_shape)
    for old, new in _matching_axes(shape, new_shape):
        result[new] = unflatten(flatten(coordinates[old], shape[old]), new_shape[new])
    return tuple(result)


@lru_cache(_KEPT_SHAPES)
def _strides(shape: Shape) -> list[tuple[int, int]]:
    """Pair each axis that is longer than 1 with its stride."""
    return [(axis, prod(shape[axis + 1 :])) for axis, size in enumerate(shape) if size > 1]


@lru_cache(_KEPT_SHAPES)
def _matching_axes(shape: Shape, new_shape: Shape) -> list[tuple[slice, slice]]:
    """Pair the shortest runs of axes that hold as many elements in both shapes, if that is more than one."""
    pairs, start, new_start = [], 0, 0
    for end in range(1, len(shape) + 1):
        size, stop = prod(shape[start:end]), new_start
        while prod(new_shape[new_start:stop]) < size:
            stop += 1
        if prod(new_shape[new_start:stop]) == size:
            if size > 1:
                pairs.append((slice(start, end), slice(new_start, stop)))
            start, new_start = end, stop
    return pairs
