"""Recorded calls, and how to make them again."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...ir.node import Node
from ...ir.types import Descriptor
from ...ops.declare import Declaration, OpSet, map_nested
from ...ops.operand import MLOperand


class Slot:
    """An operand whose node is made anew for each set of sizes. Any other is recorded as its node."""

    __slots__ = ()


@dataclass(eq=False)
class Call:
    declaration: Declaration
    arguments: dict[str, Any]
    results: list[Slot]

    def operands(self) -> list[Slot | Node]:
        return [each for each in flattened(self.arguments.values()) if isinstance(each, Slot | Node)]

    def make(self, builder: OpSet, operand_of: Callable[[Slot], MLOperand]) -> Any:
        def operand(held: Slot | Node) -> MLOperand:
            return operand_of(held) if isinstance(held, Slot) else MLOperand(held, builder.internal.owner)

        arguments = {name: map_nested(operand, (Slot, Node), value) for name, value in self.arguments.items()}
        return self.declaration.call_by_name(builder, arguments)


class Port(NamedTuple):
    """An input with a named dimension."""

    name: str
    data_type: Any
    shape: tuple[int | str, ...]


class Calls(NamedTuple):
    """All that some outputs depend on."""

    ports: Mapping[Slot, Port]
    calls: list[Call]
    results: Mapping[str, Slot | Node]
    outputs: dict[str, Descriptor]  # with the shapes of their operands


def flattened(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list | tuple):
            yield from flattened(value)
        else:
            yield value


def behind(slots: Iterable[Slot], makers: Mapping[Slot, tuple[int, Call]]) -> list[Call]:
    """List the calls that these slots depend on, in their order. `makers` has each slot's call, and its number."""
    found: dict[int, Call] = {}
    reached = list(slots)
    for slot in reached:  # It grows meanwhile.
        if slot in makers and (maker := makers[slot])[0] not in found:
            found[maker[0]] = maker[1]
            reached += [each for each in maker[1].operands() if isinstance(each, Slot)]
    return [found[number] for number in sorted(found)]
