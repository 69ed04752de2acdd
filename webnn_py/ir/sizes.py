"""Open sizes: dimensions that differ from run to run.

A `Size` stands in a shape wherever an int can, and arithmetic on it builds an expression. A question that its range
cannot answer, such as "is it 1?" or "give me an int", is answered from the sizes at hand, and the answer is kept as a
condition. So code that was written for ints is right for all sizes that meet its conditions, and need not know of this.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import inf
from numbers import Integral
from operator import add, floordiv, mod, mul, sub, truediv
from typing import TYPE_CHECKING, Any, NamedTuple

from .expressions import Expression, Factor

LARGEST_SIZE = 2**31 - 1

Range = tuple[float, float]  # its ends are included, and are ints or infinite


class Condition(NamedTuple):
    """An expression is within a range, and is none of a few values."""

    expression: Expression
    low: float = -inf
    high: float = inf
    excluded: frozenset[int] = frozenset()

    def holds(self, sizes: Mapping[str, int]) -> bool:
        value = self.expression.evaluate(sizes)
        return self.low <= value <= self.high and value not in self.excluded


class Assumptions:
    """The named sizes of one graph, and all that has been taken to be true of them.

    `conditions` are to be tested in their order: that of a divisor comes before any that divide by it.
    """

    def __init__(self, at_hand: Mapping[str, int]) -> None:
        self.at_hand = dict(at_hand)
        self._open: set[str] = set()
        self._conditions: dict[Expression, Condition] = {}  # by their expressions, each of which is a base
        self._remainders: dict[Expression, Range] = {}  # true of any sizes, but more than their parts' ranges show
        self._definitions: dict[str, Expression] = {}  # of the names that have turned out to follow from others
        self._resolved: dict[Expression, Expression] = {}
        self._answers: dict[tuple[Expression, bool], bool] = {}

    @property
    def conditions(self) -> list[Condition]:
        return list(self._conditions.values())

    def is_free(self, name: str) -> bool:
        """Tell whether a name is open, and has not turned out to be a number or to follow from others."""
        return name in self._open and name not in self._definitions

    @property
    def has_open_sizes(self) -> bool:
        return bool(self._open)

    def size(self, name: str, low: int = 1, high: int = LARGEST_SIZE) -> int:
        """Declare a named size."""
        self.limit(Expression.named(name), low, high)
        if low == high:
            return low
        self._open.add(name)
        return Size(Expression.named(name), self)

    def copy(self) -> Assumptions:
        """Return a copy that can be limited further."""
        other = Assumptions(self.at_hand)
        other._conditions, other._definitions = dict(self._conditions), dict(self._definitions)
        other._open, other._remainders = self._open, self._remainders
        return other

    def resolved(self, expression: Expression) -> Expression:
        """Spell an expression without the names that follow from others."""
        if expression.names.isdisjoint(self._definitions):
            return expression
        if expression not in self._resolved:
            values = {name: self._definitions.get(name) or Expression.named(name) for name in expression.names}
            self._resolved[expression] = Expression.of(expression.evaluate(values))
        return self._resolved[expression]

    def range_of(self, expression: Expression) -> Range:
        """Bound an expression, perhaps loosely."""
        expression = self.resolved(expression)
        if expression.is_constant:
            return expression.constant, expression.constant
        base, scale, offset = expression.split()
        low, high = _times(self._range_of_base(base), (scale, scale))
        return low + offset, high + offset

    def limit(self, expression: Expression, low: float = -inf, high: float = inf) -> None:
        """Add the condition that an expression is within a range."""
        expression = self.resolved(expression)
        if expression.is_constant:
            return
        base, *limits = _on_base(expression, low, high)
        earlier = self._conditions.get(base) or Condition(base)
        low, high = max(limits[0], earlier.low), min(limits[1], earlier.high)
        self._conditions[base] = earlier._replace(low=low, high=high)
        low, high = self._range_of_base(base)
        if low == high:
            self._define(base - int(low))

    def is_zero(self, expression: Expression) -> bool:
        return self._answer(expression, True, self._is_zero)

    def is_negative(self, expression: Expression) -> bool:
        return self._answer(expression, False, self._is_negative)

    def value_of(self, expression: Expression) -> int:
        """Give an int, on the condition that the expression has that value."""
        low, high = self.range_of(expression)
        value = int(low) if low == high else self.choose_value(expression)
        self.limit(expression, value, value)
        return value

    def note_remainder(self, remainder: Expression, divisor: int) -> None:
        if not remainder.is_constant:
            base, low, high = _on_base(remainder, 0, divisor - 1)
            self._remainders[base] = _overlap(self._remainders.get(base, (-inf, inf)), (low, high))

    def choose(self, expression: Expression, test: Callable[[int], bool]) -> bool:
        """Answer a question that could go either way."""
        return test(self.choose_value(expression))

    def choose_value(self, expression: Expression) -> int:
        return int(expression.evaluate(self.at_hand))

    def _answer(self, expression: Expression, question: bool, ask: Callable[[Expression], bool]) -> bool:
        """Every layer of a model asks the same, and an answer once given stays true."""
        if (expression, question) not in self._answers:
            self._answers[expression, question] = ask(self.resolved(expression))
        return self._answers[expression, question]

    def _is_negative(self, expression: Expression) -> bool:
        low, high = self.range_of(expression)
        if high < 0 or low >= 0:
            return high < 0
        negative = self.choose(expression, lambda value: value < 0)
        self.limit(expression, *((-inf, -1) if negative else (0, inf)))
        return negative

    def _is_zero(self, expression: Expression) -> bool:
        low, high = self.range_of(expression)
        if low == high or not low <= 0 <= high:
            return low == high == 0
        base, scale, offset = expression.split()
        root, condition = -offset // scale, self._conditions.get(base) or Condition(base)
        if offset % scale or root in condition.excluded:
            return False
        if self.choose(expression, lambda value: value == 0):
            self.limit(expression, 0, 0)
            return True
        if 0 in (low, high):
            self.limit(expression, *((1, inf) if low == 0 else (-inf, -1)))
        else:
            self._conditions[base] = condition._replace(excluded=condition.excluded | {root})
        return False

    def _range_of_base(self, base: Expression) -> Range:
        low: float = 0
        high: float = 0
        for monomial, coefficient in base.terms:
            term: Range = coefficient, coefficient
            for factor in monomial:
                term = _times(term, self._range_of_factor(factor))
            low, high = low + term[0], high + term[1]
        return _overlap((low, high), self._known_range(base))

    def _range_of_factor(self, factor: Factor) -> Range:
        known = self._known_range(Expression.of_factor(factor))
        if factor.name:
            return _overlap(known, (0, LARGEST_SIZE))
        dividends, (least, most) = (self.range_of(Expression(terms)) for terms in (factor.dividend, factor.divisor))
        quotients = [dividend // max(divisor, 1) for dividend in dividends for divisor in (least, most)]
        return _overlap(known, (min(quotients), max(quotients)))

    def _known_range(self, base: Expression) -> Range:
        condition = self._conditions.get(base) or Condition(base)
        return _overlap((condition.low, condition.high), self._remainders.get(base, (-inf, inf)))

    def _define(self, zero: Expression) -> None:
        """Solve `zero == 0` for a name, if it can be. A sum is best defined by its parts, which keeps ranges tight."""
        solutions = []
        for monomial, coefficient in zero.terms:
            if len(monomial) == 1 and (name := monomial[0].name) and abs(coefficient) == 1:
                value = Expression.named(name) - zero * coefficient
                if name not in value.names and all(by > 0 for factors, by in value.terms if factors):
                    solutions.append((name, value))
        if not solutions:
            return
        name, value = solutions[-1]
        affected = [each for each in self._conditions.values() if name in each.expression.names]
        self._definitions[name], self._resolved = value, {}
        for other, definition in list(self._definitions.items()):
            self._definitions[other] = self.resolved(definition)
        for condition in affected:
            self.limit(condition.expression, condition.low, condition.high)


def _arithmetic(operation: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[Size, Any], Any]:
    """Make a method of Size. With a float it computes as an int would; a tensor is left to answer for itself."""

    def method(size: Size, other: Any) -> Any:
        if isinstance(other, float) or (operation is truediv and isinstance(other, _INTEGERS)):
            numbers = int(size), other if isinstance(other, float) else int(other)
            return operation(*(numbers[::-1] if reflected else numbers))
        if not isinstance(other, _INTEGERS):
            return NotImplemented
        operands: tuple[Any, Any] = (other, size) if reflected else (size, other)
        left, right = operands
        if operation is mod:
            return left - left // right * right
        if operation is floordiv:
            return _quotient(left, right, size.assumptions)
        return _size(operation(expression_of(left), expression_of(right)), size.assumptions)

    return method


if TYPE_CHECKING:
    _Int = int
else:
    _Int = object  # A true int would give its value away, with no condition, to `range` and to NumPy.


class Size(_Int):
    """An open size. As a key it is told apart by its spelling, which sets no condition."""

    def __init__(self, expression: Expression, assumptions: Assumptions) -> None:
        self.expression, self.assumptions = expression, assumptions

    if TYPE_CHECKING:

        def __new__(cls, expression: Expression, assumptions: Assumptions) -> Size: ...

    def __repr__(self) -> str:
        return str(self.expression)

    def __hash__(self) -> int:
        return hash(self.expression.terms)

    def __index__(self) -> int:
        return self.assumptions.value_of(self.expression)

    def __bool__(self) -> bool:
        return not self.assumptions.is_zero(self.expression)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, float):
            return other.is_integer() and self == int(other)
        if not isinstance(other, _INTEGERS):
            return NotImplemented
        return self is other or self.assumptions.is_zero(self.expression - expression_of(other))

    def __lt__(self, other: Any) -> bool:
        if isinstance(other, float):
            return self < int(-(-other // 1)) if abs(other) < inf else other == inf
        if not isinstance(other, _INTEGERS):
            return NotImplemented
        return self.assumptions.is_negative(self.expression - expression_of(other))

    def __gt__(self, other: Any) -> bool:
        if not _is_number(other):
            return NotImplemented
        return -self < -(other if isinstance(other, Size | float) else int(other))

    def __le__(self, other: Any) -> bool:
        return other == other and not self > other if _is_number(other) else NotImplemented

    def __ge__(self, other: Any) -> bool:
        return other == other and not self < other if _is_number(other) else NotImplemented

    def __neg__(self) -> int:
        return _size(self.expression * -1, self.assumptions)

    def __abs__(self) -> int:
        return -self if self < 0 else self

    def __divmod__(self, other: int) -> tuple[int, int]:
        return self // other, self % other

    def __pow__(self, exponent: Any, modulus: Any = None) -> Any:
        return pow(int(self), exponent, modulus)

    __add__, __radd__ = _arithmetic(add), _arithmetic(add, reflected=True)
    __sub__, __rsub__ = _arithmetic(sub), _arithmetic(sub, reflected=True)
    __mul__, __rmul__ = _arithmetic(mul), _arithmetic(mul, reflected=True)
    __mod__, __rmod__ = _arithmetic(mod), _arithmetic(mod, reflected=True)
    __floordiv__, __rfloordiv__ = _arithmetic(floordiv), _arithmetic(floordiv, reflected=True)
    __truediv__, __rtruediv__ = _arithmetic(truediv), _arithmetic(truediv, reflected=True)


_INTEGERS = int, Size, Integral  # An abstract class is slow to ask, so it comes last.


def expression_of(size: Any) -> Expression:
    return size.expression if isinstance(size, Size) else Expression.of(int(size))


def most(size: int) -> int:
    """Bound a size from above, perhaps loosely. This sets no condition, so it suits a choice that only saves work."""
    return int(size.assumptions.range_of(size.expression)[1]) if isinstance(size, Size) else size


def surely_equal(a: int, b: int) -> bool:
    """Tell whether two sizes are equal in every run. Those that only happen to be in this one are not."""
    difference = a - b
    return most(difference) == 0 == most(-difference)


def surely_same(a: Sequence[int], b: Sequence[int]) -> bool:
    """Compare two shapes as `surely_equal` does."""
    if len(a) != len(b):
        return False
    return all(map(surely_equal, a, b)) if Size in map(type, (*a, *b)) else tuple(a) == tuple(b)


def _is_number(value: object) -> bool:
    return isinstance(value, (float, _INTEGERS))


def _size(expression: Expression, assumptions: Assumptions) -> int:
    expression = assumptions.resolved(expression)
    return expression.constant if expression.is_constant else Size(expression, assumptions)


def _quotient(dividend: Any, divisor: Any, assumptions: Assumptions) -> int:
    if not divisor:
        raise ZeroDivisionError("integer division by zero")
    if divisor < 0:
        dividend, divisor = -dividend, -divisor
    top, bottom = (assumptions.resolved(expression_of(each)) for each in (dividend, divisor))
    quotient = top // bottom
    if bottom.is_constant:
        assumptions.note_remainder(top - quotient * bottom, bottom.constant)
    return _size(quotient, assumptions)


def _on_base(expression: Expression, low: float, high: float) -> tuple[Expression, float, float]:
    """Turn limits on an expression into those on its base."""
    base, scale, offset = expression.split()
    low, high = (low - offset, high - offset) if scale > 0 else (offset - high, offset - low)
    return base, low if low == -inf else -(-low // abs(scale)), high if high == inf else high // abs(scale)


def _times(a: Range, b: Range) -> Range:
    products = [x * y for x in a for y in b]
    return min(products), max(products)


def _overlap(a: Range, b: Range) -> Range:
    return max(a[0], b[0]), min(a[1], b[1])
