"""Integer expressions in named sizes: sums, products and floor divisions, kept in one canonical form."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import gcd
from typing import Any, NamedTuple


class Factor(NamedTuple):
    """A named size or, with no name, a quotient that is rounded down."""

    name: str
    dividend: Terms = ()
    divisor: Terms = ()


Monomial = tuple[Factor, ...]  # a sorted product, which is empty for the constant
Terms = tuple[tuple[Monomial, int], ...]  # sorted, each with its coefficient


@dataclass(frozen=True)
class Expression:
    """A polynomial in factors. Two are equal if they are spelled alike."""

    terms: Terms

    @classmethod
    def of(cls, value: Expression | int) -> Expression:
        return value if isinstance(value, Expression) else _number(value)

    @classmethod
    def named(cls, name: str) -> Expression:
        return cls.of_factor(Factor(name))

    @classmethod
    def of_factor(cls, factor: Factor) -> Expression:
        return cls((((factor,), 1),))

    @property
    def constant(self) -> int:
        """The term that has no factors."""
        return self.terms[0][1] if self.terms and not self.terms[0][0] else 0

    @property
    def is_constant(self) -> bool:
        return not (self.terms and self.terms[-1][0])

    @cached_property
    def names(self) -> frozenset[str]:
        found: set[str] = set()
        for monomial, _ in self.terms:
            for name, dividend, divisor in monomial:
                found |= {name} if name else Expression(dividend).names | Expression(divisor).names
        return frozenset(found)

    def evaluate(self, sizes: Mapping[str, Any]) -> Any:
        """Put a value in the place of each name: an int, an array of them, or another expression."""
        total = 0
        for monomial, coefficient in self.terms:
            product = coefficient
            for name, dividend, divisor in monomial:
                value = sizes[name] if name else _evaluated(dividend, sizes) // _evaluated(divisor, sizes)
                product = product * value
            total = total + product
        return total

    def split(self) -> tuple[Expression, int, int]:
        """Write this as base * scale + offset, so that all multiples and shifts of one expression have one base."""
        varying = [term for term in self.terms if term[0]]
        scale = gcd(*(coefficient for _, coefficient in varying)) * (1 if varying[0][1] > 0 else -1)
        base = Expression(tuple((monomial, coefficient // scale) for monomial, coefficient in varying))
        return base, scale, self.constant

    def __add__(self, other: Expression | int) -> Expression:
        return _sum(self, other)

    def __mul__(self, other: Expression | int) -> Expression:
        return _product(self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Expression | int) -> Expression:
        return self + other * -1

    def __floordiv__(self, other: Expression | int) -> Expression:
        divisor = Expression.of(other)
        if divisor.is_constant:
            return self._over_number(divisor.constant)
        return self._over_exactly(divisor) or Expression.of_factor(Factor("", self.terms, divisor.terms))

    def __rfloordiv__(self, other: int) -> Expression:
        return Expression.of(other) // self

    def __str__(self) -> str:
        text = ""
        for monomial, coefficient in sorted(self.terms, key=lambda term: (term[1] < 0, not term[0])):
            number = [str(abs(coefficient))] if abs(coefficient) > 1 or not monomial else []
            alone = len(self.terms) == len(monomial) == coefficient == 1
            factors = [_spelled(factor, alone) for factor in monomial]
            text += f" {'-' if coefficient < 0 else '+'} {' * '.join(number + factors)}"
        return text.removeprefix(" + ").strip() or "0"

    def _over_number(self, divisor: int) -> Expression:
        if divisor < 0:
            return self * -1 // -divisor
        taken_out = [(monomial, by) for monomial, by in self.terms if not monomial or by % divisor == 0]
        whole = _summed((monomial, by // divisor) for monomial, by in taken_out)
        rest = self - whole * divisor
        if rest.is_constant:
            return whole
        base, scale, offset = rest.split()
        common = gcd(scale, divisor)  # (g a + b) // (g d) is (a + b // g) // d
        if common > 1:
            return whole + (base * (scale // common) + offset // common) // (divisor // common)
        (((inner, *others), _), *more) = base.terms
        if scale == 1 and not (others or more or inner.name) and Expression(inner.divisor).is_constant:
            by = Expression(inner.divisor).constant  # A chain of strided layers stays one quotient.
            return whole + (Expression(inner.dividend) + offset * by) // (divisor * by)
        return whole + Expression.of_factor(Factor("", rest.terms, Expression.of(divisor).terms))

    def _over_exactly(self, divisor: Expression) -> Expression | None:
        """Divide as polynomials, if that leaves no remainder."""
        quotient, rest = Expression.of(0), self
        leader, by = _leading_term(divisor)
        while rest.terms:
            monomial, coefficient = _leading_term(rest)
            if coefficient % by or any(monomial.count(factor) < leader.count(factor) for factor in leader):
                return None
            factors = list(monomial)
            for factor in leader:
                factors.remove(factor)
            part = Expression(((tuple(factors), coefficient // by),))
            quotient, rest = quotient + part, rest - part * divisor
        return quotient


# Every layer of a model repeats the same arithmetic on the same few sizes.
_remembered = lru_cache(2**12)


@_remembered
def _number(value: int) -> Expression:
    return Expression((((), int(value)),) if value else ())


@_remembered
def _sum(left: Expression, right: Expression | int) -> Expression:
    return _summed([*left.terms, *Expression.of(right).terms])


@_remembered
def _product(left: Expression, right: Expression | int) -> Expression:
    return _summed((tuple(sorted(a + b)), p * q) for a, p in left.terms for b, q in Expression.of(right).terms)


def _summed(terms: Iterable[tuple[Monomial, int]]) -> Expression:
    totals: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        totals[monomial] = totals.get(monomial, 0) + coefficient
    return Expression(tuple(sorted(term for term in totals.items() if term[1])))


def _leading_term(expression: Expression) -> tuple[Monomial, int]:
    return max(expression.terms, key=lambda term: (len(term[0]), term[0]))


def _evaluated(terms: Terms, sizes: Mapping[str, Any]) -> Any:
    return Expression(terms).evaluate(sizes)


def _spelled(factor: Factor, alone: bool) -> str:
    if factor.name:
        return factor.name
    parts = (str(Expression(terms)) for terms in (factor.dividend, factor.divisor))
    quotient = " // ".join(f"({part})" if " " in part else part for part in parts)
    return quotient if alone else f"({quotient})"
