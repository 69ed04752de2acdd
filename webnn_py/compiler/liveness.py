"""Which of a kernel's elements are live in this run. A template may skip the others, whose values nothing needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from typing import NamedTuple

from ..ir.node import Extent
from .code import Value
from .emitter import Emitter
from .index import ZERO, Index


class Live(NamedTuple):
    """The live ones among `total` positions, which are taken `unit` at a time. With no extents all are, at no cost."""

    emit: Emitter
    extents: tuple[Extent, ...]
    total: int
    unit: int = 1
    offset: Index = ZERO  # the position of item 0

    @classmethod
    def of_result(cls, emit: Emitter) -> "Live":
        return cls(emit, emit.body.live, emit.root.size)

    def taking(self, count: int) -> "Live":
        """Make each item stand for `count` of these."""
        return self._replace(unit=self.unit * count)

    def starting_at(self, item: Index) -> "Live":
        return self._replace(offset=self.offset + item * self.unit)

    def within(self, count: int) -> "Live":
        """Keep what holds within every line of `count` items."""
        total = count * self.unit
        return self._replace(extents=tuple(each for each in self.extents if total % each.period == 0), total=total)

    def test(self, first: Index, count: int = 1) -> Value | None:
        """Tell whether any of `count` items may be live. None says that they always may."""
        code, span, tests = self.emit.code, count * self.unit, []
        for period, unit, slot in self.extents:
            start, outermost = self.offset + first * self.unit, period >= self.total
            within = start if outermost else divmod(start, period)[1]
            if within.high < unit or span >= period:
                continue
            test = code.index(within) < self.emit.live_size(slot) * unit
            if not outermost and within.high + span > period:  # They may reach the next period, which starts live.
                test = test | (code.index(within) > period - span)
            tests.append(test)
        return reduce(Value.__and__, tests).named("live") if tests else None

    @contextmanager
    def where(self, first: Index, count: int = 1) -> Iterator[None]:
        """Skip the block's loops and stores if all of these items are dead."""
        if (test := self.test(first, count)) is None:
            yield
        else:
            with self.emit.code.branch(test):
                yield

    @contextmanager
    def item(self, counter: Index, first: Index = ZERO) -> Iterator[Index]:
        """Skip the block if item `first + counter` is dead, and also all that it computes from the counter it gets."""
        code = self.emit.code
        if (test := self.test(first + counter)) is None:
            yield counter
        else:
            with code.branch(test):
                yield code.bounded(code.compute("alias", "u32", code.index(counter), here=True), counter.high + 1)
