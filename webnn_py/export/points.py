"""Find sizes that meet some conditions, or show that there are none."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..errors import NotSupportedError
from ..ir.expressions import Expression
from ..ir.sizes import Assumptions, Condition

Ranges = Mapping[str, tuple[int, int]]  # with both ends included

_MOST_BOXES = 50_000  # that one search looks at, which takes a few seconds


def find_point(ranges: Ranges, conditions: Sequence[Condition]) -> dict[str, int] | None:
    """Large sizes are preferred, since a graph asks most of its questions about small ones."""
    everything = [
        *(Condition(Expression.named(name), *ends) for name, ends in ranges.items()),
        *dict.fromkeys(conditions),
    ]
    # This solves equalities such as total = past + new, along which no box could be pruned.
    solved = Assumptions({})
    for condition in everything:
        solved.limit(condition.expression, condition.low, condition.high)
        if any(each.low > each.high for each in solved.conditions):
            return None
    if any(_verdict(each, *solved.range_of(each.expression)) is False for each in everything):
        return None

    box = {name: _Interval(*map(int, solved.range_of(Expression.named(name)))) for name in ranges}
    for group in _independent([each._replace(expression=solved.resolved(each.expression)) for each in everything]):
        if (found := _search(box, group)) is None:
            return None
        box = found
    tops = {name: interval.high for name, interval in box.items()}
    return {name: solved.resolved(Expression.named(name)).evaluate(tops) for name in ranges}


def outside(conditions: Sequence[Condition]) -> Iterator[list[Condition]]:
    """Divide all the sizes that break one of these conditions into parts that do not overlap."""
    for place, (expression, low, high, excluded) in enumerate(conditions):
        breaches = [Condition(expression, value, value) for value in sorted(excluded) if low <= value <= high]
        if abs(low) != float("inf"):
            breaches.append(Condition(expression, high=low - 1))
        if abs(high) != float("inf"):
            breaches.append(Condition(expression, low=high + 1))
        yield from ([*conditions[:place], breach] for breach in breaches)


@dataclass(frozen=True)
class _Interval:
    """Stands for a size in an expression, and so bounds its value."""

    low: int
    high: int

    @classmethod
    def of(cls, value: _Interval | int) -> _Interval:
        return cls(value, value) if isinstance(value, int) else value

    def __add__(self, other: _Interval | int) -> _Interval:
        other = self.of(other)
        return _Interval(self.low + other.low, self.high + other.high)

    def __mul__(self, other: _Interval | int) -> _Interval:
        other = self.of(other)
        products = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return _Interval(min(products), max(products))

    __radd__, __rmul__ = __add__, __mul__

    def __floordiv__(self, other: _Interval | int) -> _Interval:
        """An earlier condition has the divisor positive."""
        other = self.of(other)
        quotients = [a // max(b, 1) for a in (self.low, self.high) for b in (other.low, other.high)]
        return _Interval(min(quotients), max(quotients))

    def __rfloordiv__(self, other: int) -> _Interval:
        return self.of(other) // self


_Box = dict[str, _Interval]


def _verdict(condition: Condition, low: float, high: float) -> bool | None:
    """Tell whether a condition holds at all the values from low to high, or at none. None leaves it undecided."""
    if max(low, condition.low) > min(high, condition.high) or (low == high and low in condition.excluded):
        return False
    within = condition.low <= low and high <= condition.high
    return (within and not any(low <= value <= high for value in condition.excluded)) or None


def _independent(conditions: Sequence[Condition]) -> list[list[Condition]]:
    """Group the conditions that share names. A height and a width are then searched one after the other."""
    groups: dict[frozenset[str], list[Condition]] = {}
    for condition in conditions:
        names = condition.expression.names
        linked = [each for each in groups if each == names or not names.isdisjoint(each)]
        members = [member for each in linked for member in groups.pop(each)]
        groups[names.union(*linked)] = [*members, condition]
    return list(groups.values())


def _search(whole: _Box, conditions: Sequence[Condition]) -> _Box | None:
    """Halve a box until the conditions hold in all of some part."""
    pending = [(whole, conditions)]
    for _ in range(_MOST_BOXES):
        if not pending:
            return None
        box, undecided = pending.pop()
        bounds = [_Interval.of(each.expression.evaluate(box)) for each in undecided]
        verdicts = [_verdict(each, bound.low, bound.high) for each, bound in zip(undecided, bounds, strict=True)]
        if False in verdicts:
            continue
        undecided = [each for each, verdict in zip(undecided, verdicts, strict=True) if verdict is None]
        if not undecided:
            return box
        names = sorted({name for each in undecided for name in each.expression.names})
        widest = max(names, key=lambda name: box[name].high - box[name].low)
        low, high = box[widest].low, box[widest].high
        halves = _Interval(low, (low + high) // 2), _Interval((low + high) // 2 + 1, high)
        pending += [(box | {widest: half}, undecided) for half in halves]
    raise NotSupportedError(f"there are too many sizes to try: narrow the ranges of {', '.join(map(repr, names))}")
