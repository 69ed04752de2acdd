"""Kernel code: typed instructions, which a target prints as WGSL or encodes as WebAssembly.

A value is computed once, in the outermost scope where its operands exist. So templates need not think about common
subexpressions or loop invariants, and nor need the driver's compiler, which on SwiftShader does neither.

The ops that every target has:

    any kind    literal  parameter  select  bitcast  convert  eq  lt  le
    numbers     add  sub  mul  div  neg  abs  min  max
    integers    and  or  xor  not  shl  shr  rem  high_word  join_words
    f32         round  fma, which may round twice; and those of `arithmetic.py` and `functions.py`
    four lanes  vector  lane

On floats these are only as good as a GPU's: they may flush subnormals and mistreat NaN.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from ..errors import NotSupportedError
from ..ir.pacing import breathe
from .index import ZERO, Atom, Index, of

Kind = Literal["bool", "i32", "u32", "i64", "u64", "f32"]


class Value:
    """An instruction, and its result if it has one. The operators add instructions to its code."""

    __slots__ = ("body", "code", "depth", "detail", "hint", "kind", "lanes", "op", "operands", "pinned")

    def __init__(self, code: Code, op: str, kind: Kind, lanes: int, operands: tuple[Value, ...], detail: Any) -> None:
        self.code, self.op, self.kind, self.lanes, self.operands, self.detail = code, op, kind, lanes, operands, detail
        self.depth = 0  # of the scope in which it exists
        self.pinned = False  # whether it changes something, or reads what changes
        self.hint = op  # for its name
        self.body: list[Value] | None = None  # of a loop or a branch

    def apply(self, op: str, *others: Value | float, kind: Kind | None = None) -> Value:
        """Compute an op of this and other values. A number is taken as one of this kind."""
        operands = [each if isinstance(each, Value) else self.code.literal(each, self.kind) for each in others]
        return self.code.compute(op, kind or self.kind, self, *operands)

    def named(self, hint: str) -> Value:
        self.hint = hint
        return self

    def convert(self, kind: Kind) -> Value:
        """Keep the value. A float must be in range, and an integer keeps its low bits."""
        return self if kind == self.kind else self.code.compute("convert", kind, self)

    def bitcast(self, kind: Kind) -> Value:
        return self if kind == self.kind else self.code.compute("bitcast", kind, self)

    def lane(self, number: int) -> Value:
        if self.lanes == 1 or self.op == "vector":
            return self.operands[number] if self.lanes > 1 else self
        return self.code.compute("lane", self.kind, self, detail=number, lanes=1)

    def equals(self, other: Value | float) -> Value:
        return self.apply("eq", other, kind="bool")

    def clamp(self, low: Value | float, high: Value | float) -> Value:
        return self.apply("max", low).apply("min", high)

    def choose(self, if_true: Value | float, if_false: Value | float, kind: Kind = "f32") -> Value:
        """Select by this condition. `kind` matters if both choices are numbers."""
        kind = next((each.kind for each in (if_true, if_false) if isinstance(each, Value)), kind)
        choices = [each if isinstance(each, Value) else self.code.literal(each, kind) for each in (if_true, if_false)]
        return self.code.compute("select", kind, self, *choices)

    def __add__(self, other: Value | float) -> Value:
        return self.apply("add", other)

    def __sub__(self, other: Value | float) -> Value:
        return self.apply("sub", other)

    def __mul__(self, other: Value | float) -> Value:
        return self.apply("mul", other)

    def __truediv__(self, other: Value | float) -> Value:
        return self.apply("div", other)

    def __rsub__(self, other: float) -> Value:
        return self.code.literal(other, self.kind) - self

    def __rtruediv__(self, other: float) -> Value:
        return self.code.literal(other, self.kind) / self

    def __and__(self, other: Value | int) -> Value:
        return self.apply("and", other)

    def __or__(self, other: Value | int) -> Value:
        return self.apply("or", other)

    def __xor__(self, other: Value | int) -> Value:
        return self.apply("xor", other)

    def __lshift__(self, count: Value | int) -> Value:
        return self._shift("shl", count)

    def __rshift__(self, count: Value | int) -> Value:
        return self._shift("shr", count)

    def __lt__(self, other: Value | float) -> Value:
        return self.apply("lt", other, kind="bool")

    def __le__(self, other: Value | float) -> Value:
        return self.apply("le", other, kind="bool")

    def __gt__(self, other: Value | float) -> Value:
        return (other if isinstance(other, Value) else self.code.literal(other, self.kind)) < self

    def __neg__(self) -> Value:
        return self.apply("neg")

    def __abs__(self) -> Value:
        return self.apply("abs")

    def __invert__(self) -> Value:
        return self.apply("not")

    __radd__, __rmul__ = __add__, __mul__

    def _shift(self, op: str, count: Value | int) -> Value:
        count = count if isinstance(count, Value) else self.code.literal(count, "u32")
        return self if count.op == "literal" and not count.detail else self.apply(op, count)


Scope = tuple[list[Value], dict[Hashable, Value]]  # its statements, and those with no effects by what they compute


class Code:
    """The body of one kernel or function."""

    def __init__(self) -> None:
        self._scopes: list[Scope] = [([], {})]
        self._made: dict[Hashable, tuple[Value, Scope]] = {}
        self._literals: dict[tuple[float, Kind], Value] = {}

    def compute(
        self, op: str, kind: Kind, *operands: Value, detail: Hashable = None, lanes: int = 0, here: bool = False
    ) -> Value:
        """Add an instruction that has no effects. One that is only valid `here` does not leave the current scope.

        By default the result has four lanes if any operand has, and a single value stands for four equal ones.
        """
        depth, most = len(self._scopes) - 1 if here else 0, 1
        for operand in operands:
            if operand.op == "variable":
                return self.perform(op, kind, *operands, detail=detail, lanes=lanes)
            if operand.depth > depth:
                depth = operand.depth
            if operand.lanes > most:
                most = operand.lanes
        statements, known = self._scopes[depth]
        key = op, kind, operands, detail, lanes
        value = known.get(key)
        if value is None:
            value = known[key] = Value(self, op, kind, lanes or most, operands, detail)
            value.depth = depth
            statements.append(value)
        return value

    def perform(self, op: str, kind: Kind, *operands: Value, detail: Hashable = None, lanes: int = 0) -> Value:
        """Add an instruction that runs at this very point."""
        value = Value(self, op, kind, lanes or max([each.lanes for each in operands], default=1), operands, detail)
        value.depth, value.pinned = len(self._scopes) - 1, True
        self._scopes[-1][0].append(value)
        return value

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Return what `make` gave for this key, for as long as that is in scope."""
        scopes = self._scopes
        if (made := self._made.get(key)) and made[0].depth < len(scopes) and scopes[made[0].depth] is made[1]:
            return made[0]
        value = make()
        self._made[key] = value, scopes[value.depth]
        return value

    def meaning(self, value: Value) -> tuple[str, tuple[Value, ...]]:
        """Return the op and the operands that were asked for, though the target may have spelled them otherwise."""
        return value.op, value.operands

    def literal(self, number: float, kind: Kind) -> Value:
        """A float must be finite, and not -0.0."""
        if (value := self._literals.get((number, kind))) is None:
            detail = float(number) if kind == "f32" else int(number)
            value = self._literals[number, kind] = self.compute("literal", kind, detail=detail)
        return value

    def vector(self, *lanes: Value) -> Value:
        return self.compute("vector", lanes[0].kind, *lanes, lanes=4)

    def variable(self, hint: str, initial: Value) -> Value:
        return self.perform("variable", initial.kind, initial).named(hint)

    def assign(self, variable: Value, value: Value) -> None:
        self.perform("assign", variable.kind, variable, value)

    def current(self, variable: Value) -> Value:
        """Take what a variable holds now, as a value that does not change."""
        return self.perform("alias", variable.kind, variable).named(variable.hint)

    @contextmanager
    def branch(self, condition: Value) -> Iterator[None]:
        with self._block(Value(self, "if", "bool", 1, (condition,), None)):
            yield

    @contextmanager
    def loop(
        self, hint: str, stop: int, start: Index = ZERO, step: int = 1, until: Index | None = None
    ) -> Iterator[Index]:
        """Count from `start`, while below `stop` and below `until`."""
        breathe()
        if stop == 1 and start == ZERO:
            yield ZERO
            return
        end = self.literal(stop, "u32")
        if until is not None and until.low < stop:
            end = self.index(until) if until.high <= stop else self.index(until).apply("min", end)
        counter = Value(self, "loop", "u32", 1, (self.index(start), end), step).named(hint)
        with self._block(counter):
            yield self.bounded(counter, stop)

    @contextmanager
    def where_below(self, index: Index, stop: int) -> Iterator[Index]:
        """Run the block only where `index < stop`, and give it an index that knows so."""
        if index.high < stop:
            yield index
        else:
            value = self.index(index)
            with self.branch(value < stop):
                yield self.bounded(self.compute("alias", "u32", value, here=True), stop)

    def bounded(self, value: Value, stop: int) -> Index:
        """Take a u32 that is below `stop` as an index."""
        return of(Atom(stop - 1, value.depth, value.lanes > 1, value))

    def clamped(self, index: Index, stop: int) -> Index:
        """Keep an index in range. A negative one has wrapped around, so one comparison covers both ends."""
        if index.low >= 0 and index.high < stop:
            return index
        return self.bounded(self.index(index).apply("min", stop - 1).named("at"), stop)

    def index(self, index: Index) -> Value:
        """Compute an index as a u32, with the part from each outer scope summed in that scope."""
        total = self.literal(index.constant % 2**32, "u32") if index.constant or not index.terms else None
        for atom, factor in index.terms:
            part = self._atom(atom)
            if abs(factor) > 1:
                part = part * (abs(factor) % 2**32)
            if total is None:
                total = part if factor > 0 else -part
            else:
                total = (total + part if factor > 0 else total - part).named("index")
        assert total is not None
        return total

    def finish(self) -> tuple[list[Value], dict[Value, int]]:
        """Return the instructions, and how often each is used. One that is absent from the second need not run."""
        uses: dict[Value, int] = {}

        def count(statements: list[Value]) -> None:
            breathe()
            for value in reversed(statements):
                if value.body is not None:
                    count(value.body)
                if value.pinned or value in uses:
                    uses.setdefault(value, 0)
                    for operand in value.operands:
                        uses[operand] = uses.get(operand, 0) + 1

        count(self._scopes[0][0])
        return self._scopes[0][0], uses

    @contextmanager
    def _block(self, header: Value) -> Iterator[None]:
        header.body, header.depth, header.pinned = [], len(self._scopes), True
        self._scopes.append((header.body, {}))
        yield
        self._scopes.pop()
        self._scopes[-1][0].append(header)

    def _atom(self, atom: Atom) -> Value:
        dividend, divisor = atom.dividend, atom.divisor
        if dividend is None:
            value: Value = atom.value
            return value
        if dividend.high >= 2**32:
            raise NotSupportedError("an index would need more than 32 bits")

        def divide() -> Value:
            whole = self.index(dividend)
            if divisor.bit_count() == 1:  # SwiftShader divides even by these
                return whole & (divisor - 1) if atom.quotient else whole >> (divisor.bit_length() - 1)
            return whole.apply("rem" if atom.quotient else "div", divisor)

        return self.once(atom, lambda: divide().named("index"))
