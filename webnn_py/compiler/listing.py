"""Kernel code as indented text, in WGSL's syntax for statements. A subclass spells the expressions."""

import re
import struct
from abc import ABC, abstractmethod
from itertools import count

from ..ir.pacing import paced
from .code import Code, Value

_LONGEST_INLINE = 48  # characters of an expression that is used once, up to which it needs no name
_NAMELESS = ("literal", "argument", "builtin")
_EFFECTS = ("store", "barrier", "return", "result")
_OPERATOR = re.compile(r"^[-~!]|^[^(\[]* |^\(|\) ")  # outside all brackets
_OPERAND_IN_BRACKETS = re.compile(r"(?<=[(\[])\{\d\}(?=[,)\]])|(?<=, )\{\d\}(?=[,)])|(?<=\] = )\{1\}$|^\{0\}$")


class Listing(ABC):
    def __init__(self, code: Code) -> None:
        self._statements, self._uses = code.finish()
        self._texts: dict[Value, str] = {}  # a name, or an expression in its place
        self._compound: set[Value] = set()  # those whose text needs brackets beside an operator
        self._used_beside: set[Value] = set()  # in their own scope, so that inlining them repeats no work
        self._forms: dict[str, tuple[str, bool]] = {}
        self._serials = count()

    @abstractmethod
    def spelling(self, value: Value) -> str:
        """Return an instruction's expression, with `{0}`, `{1}` and so on for its operands."""

    def text(self) -> str:
        return "".join(f"  {line}\n" for line in self._lines(self._statements))

    def _lines(self, statements: list[Value]) -> list[str]:
        lines, texts = [], self._texts
        live = [value for value in statements if value in self._uses]
        own = set(live)
        self._used_beside.update(operand for value in live for operand in value.operands if operand in own)
        for value, following in paced(zip(live, [*live[1:], None], strict=False)):
            operands = [texts[operand] for operand in value.operands]
            if value.body is not None:
                header = self._loop(value, *operands) if value.op == "loop" else f"if ({operands[0]})"
                lines += [f"{header} {{", *(f"  {line}" for line in self._lines(value.body)), "}"]
            elif value.op == "variable":
                lines.append(f"var {self._name(value)} = {operands[0]};")
            elif value.op == "assign":
                lines.append(f"{operands[0]} = {operands[1]};")
            elif value.op.endswith(_EFFECTS):
                lines.append(f"{self._expression(value)};")
            else:
                expression = self._expression(value)
                if self._goes_inline(value, expression, following):
                    texts[value] = expression
                else:
                    self._compound.discard(value)
                    lines.append(f"let {self._name(value)} = {expression};")
        return lines

    def _loop(self, counter: Value, start: str, stop: str) -> str:
        name = self._name(counter)
        stop = f"({stop})" if counter.operands[1] in self._compound else stop
        return f"for (var {name} = {start}; {name} < {stop}; {name} += {counter.detail}u)"

    def _name(self, value: Value) -> str:
        name = self._texts[value] = f"{value.hint}_{next(self._serials)}"
        return name

    def _expression(self, value: Value) -> str:
        spelling = "{0}" if value.op == "alias" else self.spelling(value)
        if spelling not in self._forms:
            # An operand that is a whole argument or subscript is marked, to be filled in without brackets.
            marked = _OPERAND_IN_BRACKETS.sub(lambda found: f"{{bare[{found[0][1]}]}}", spelling)
            self._forms[spelling] = marked, bool(_OPERATOR.search(spelling))
        form, compound = self._forms[spelling]
        bare = [self._texts[operand] for operand in value.operands]
        if compound or (spelling == "{0}" and value.operands[0] in self._compound):
            self._compound.add(value)
        closed = [
            f"({text})" if each in self._compound else text for text, each in zip(bare, value.operands, strict=True)
        ]
        return form.format(*closed, bare=bare)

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
