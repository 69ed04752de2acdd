"""Kernel code as indented text, in WGSL's syntax for statements. A subclass spells the expressions."""

import struct
from abc import ABC, abstractmethod
from itertools import count
from typing import NamedTuple

from ..ir.pacing import paced
from .code import Code, Value

_LONGEST_INLINE = 48  # characters of an expression that is used once, up to which it needs no name
_NAMELESS = ("literal", "argument", "builtin")
_EFFECTS = ("store", "barrier", "return", "result")


class Expression(NamedTuple):
    text: str
    compound: bool = False  # whether it has an operator outside all brackets

    @property
    def closed(self) -> str:
        """Its text beside an operator. WGSL refuses many mixtures of operators, so precedence is never relied on."""
        return f"({self.text})" if self.compound else self.text


def numeral(text: str) -> Expression:
    return Expression(text, compound=text.startswith("-"))


def prefix(sign: str, x: Expression) -> Expression:
    return Expression(sign + x.closed, compound=True)


def infix(sign: str, a: Expression, b: Expression) -> Expression:
    return Expression(f"{a.closed} {sign} {b.closed}", compound=True)


def call(function: str, *arguments: Expression) -> Expression:
    return Expression(f"{function}({', '.join([each.text for each in arguments])})")


def member(x: Expression, name: str) -> Expression:
    return Expression(f"{x.closed}.{name}")


def subscript(array: Expression, index: Expression) -> Expression:
    return Expression(f"{array.closed}[{index.text}]")


class Listing(ABC):
    def __init__(self, code: Code) -> None:
        self._statements, self._uses = code.finish()
        self._spelled: dict[Value, Expression] = {}  # a name, or an expression in its place
        self._used_beside: set[Value] = set()  # in their own scope, so that inlining them repeats no work
        self._serials = count()

    @abstractmethod
    def spell(self, value: Value, *operands: Expression) -> Expression:
        """Return an instruction's expression, given those of its operands."""

    def text(self) -> str:
        return "".join(f"  {line}\n" for line in self._lines(self._statements))

    def _lines(self, statements: list[Value]) -> list[str]:
        lines = []
        live = [value for value in statements if value in self._uses]
        own = set(live)
        self._used_beside.update(operand for value in live for operand in value.operands if operand in own)
        for value, following in paced(zip(live, [*live[1:], None], strict=False)):
            operands = [self._spelled[operand] for operand in value.operands]
            if value.body is not None:
                header = self._loop(value, *operands) if value.op == "loop" else f"if ({operands[0].text})"
                lines += [f"{header} {{", *(f"  {line}" for line in self._lines(value.body)), "}"]
            elif value.op == "variable":
                lines.append(f"var {self._name(value)} = {operands[0].text};")
            elif value.op == "assign":
                lines.append(f"{operands[0].text} = {operands[1].text};")
            elif value.op.endswith(_EFFECTS):
                lines.append(f"{self.spell(value, *operands).text};")
            else:
                expression = operands[0] if value.op == "alias" else self.spell(value, *operands)
                if self._goes_inline(value, expression.text, following):
                    self._spelled[value] = expression
                else:
                    lines.append(f"let {self._name(value)} = {expression.text};")
        return lines

    def _loop(self, counter: Value, start: Expression, stop: Expression) -> str:
        name = self._name(counter)
        return f"for (var {name} = {start.text}; {name} < {stop.closed}; {name} += {counter.detail}u)"

    def _name(self, value: Value) -> str:
        name = f"{value.hint}_{next(self._serials)}"
        self._spelled[value] = Expression(name)
        return name

    def _goes_inline(self, value: Value, expression: str, following: Value | None) -> bool:
        if value.op in _NAMELESS:
            return True
        if self._uses[value] > 1:
            return False
        if value.pinned:  # It may only move to the very next statement.
            return following is not None and following.op == "assign" and value is following.operands[1]
        # Of literals alone it would be a constant expression, which a compiler may reject for overflowing.
        computed = any(operand.op != "literal" for operand in value.operands) or not value.operands
        return computed and value in self._used_beside and len(expression) <= _LONGEST_INLINE


def float_text(number: float) -> str:
    """Return the shortest digits that give this float32."""
    bits = struct.pack("<f", number)
    candidates = (float(f"{number:.{digits}g}") for digits in range(1, 10))
    return repr(next(each for each in candidates if struct.pack("<f", each) == bits))
