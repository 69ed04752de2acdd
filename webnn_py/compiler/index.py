"""Symbolic coordinates: a constant plus multiples of bounded atoms.

Every extent is known, so most of the divisions that a reshape implies cancel here and never reach the code,
and the bounds tell which checks are needed and which loads are aligned.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import count
from math import gcd, prod
from typing import Any

_serials = count()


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
        self.constant, self.terms = constant, terms
        self.low = self.high = constant
        for atom, factor in terms:
            if factor > 0:
                self.high += atom.high * factor
            else:
                self.low += atom.high * factor

    def __hash__(self) -> int:
        return hash((self.constant, self.terms))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Index) and (self.constant, self.terms) == (other.constant, other.terms)

    def __add__(self, other: Index | int) -> Index:
        return Index(self.constant + other, self.terms) if isinstance(other, int) else combine([(self, 1), (other, 1)])

    def __mul__(self, factor: int) -> Index:
        return combine([(self, factor)])

    def __divmod__(self, divisor: int) -> tuple[Index, Index]:
        if divisor == 1:
            return self, ZERO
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
        rest = Index(self.constant, tuple(term for term in self.terms if term[1] % divisor))
        shift = rest.low // divisor
        whole = tuple((atom, factor // divisor) for atom, factor in self.terms if factor % divisor == 0)
        return Index(shift, whole), rest + -shift * divisor


ZERO = Index()
Coordinates = tuple[Index, ...]


def of(atom: Atom) -> Index:
    return Index(0, ((atom, 1),)) if atom.high else ZERO


def combine(parts: Iterable[tuple[Index, int]], constant: int = 0) -> Index:
    """Sum multiples of indices, and put together again what a division took apart."""
    factors: dict[Atom, int] = {}
    pending = list(parts)
    while pending:
        for index, scale in pending:
            constant += index.constant * scale
            for atom, factor in index.terms:
                factors[atom] = factors.get(atom, 0) + factor * scale
        pending = []
        for atom, factor in list(factors.items()):
            if atom.quotient and atom.dividend and factors.get(atom.quotient) == factor * atom.divisor:
                del factors[atom], factors[atom.quotient]
                pending.append((atom.dividend, factor))
    return Index(constant, tuple(sorted((term for term in factors.items() if term[1]), key=lambda t: t[0].order)))


def flatten(coordinates: Sequence[Index], shape: Sequence[int]) -> Index:
    """Return the row-major position."""
    return combine((index, prod(shape[axis + 1 :])) for axis, index in enumerate(coordinates) if shape[axis] > 1)


def unflatten(position: Index, shape: Sequence[int]) -> Coordinates:
    """Undo `flatten`. A position past the end shows in the first axis that is longer than 1."""
    coordinates = [ZERO] * len(shape)
    axes = [axis for axis, size in enumerate(shape) if size > 1]
    for axis in axes[:0:-1]:
        position, coordinates[axis] = divmod(position, shape[axis])
    if axes:
        coordinates[axes[0]] = position
    return tuple(coordinates)


def view(coordinates: Coordinates, moves: Sequence[tuple[int, int]], starts: Sequence[int]) -> Coordinates:
    """Find a view's element in its source."""
    parts: list[list[tuple[Index, int]]] = [[] for _ in starts]
    for index, (axis, step) in zip(coordinates, moves, strict=True):
        if step:
            parts[axis].append((index, step))
    return tuple(map(combine, parts, starts))


def reshape(coordinates: Coordinates, shape: Sequence[int], new_shape: Sequence[int]) -> Coordinates:
    """Find the same element under another shape. Only axes that are merged or split mix their coordinates."""
    result: list[Index] = []
    start = 0
    for end in range(1, len(shape) + 1):
        size, stop = prod(shape[start:end]), len(result)
        while prod(new_shape[len(result) : stop]) < size:
            stop += 1
        if prod(new_shape[len(result) : stop]) == size:
            result += unflatten(flatten(coordinates[start:end], shape[start:end]), new_shape[len(result) : stop])
            start = end
    return (*result, *[ZERO] * (len(new_shape) - len(result)))
