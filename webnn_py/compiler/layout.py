"""Find out how a node's elements lie in memory, by emitting one and watching the loads."""

from typing import NamedTuple

from ..ir.node import Node
from .arithmetic import kind_of
from .code import Code, Value
from .emitter import Emitter
from .index import Coordinates, Index
from .kernel import Body, Stored


class Layout(NamedTuple):
    """How the largest buffer behind a node is walked, as one index counts up."""

    stride: int | None  # in elements, or None if the steps are uneven
    per_word: int


class Probe(Emitter):
    def __init__(self, body: Body) -> None:
        super().__init__(body, Code())
        self._loads: list[tuple[Stored, Index]] = []

    def counter(self, stop: int) -> Index:
        return self.code.bounded(self.code.perform("counter", "u32"), stop)

    def layout(self, node: Node, at: Coordinates) -> Layout:
        """`at` may depend on one counter, which must be new."""
        self._loads = []
        self.value(node, at)
        moving = [(stored, position) for stored, position in self._loads if position.terms]
        if not moving:
            return Layout(0, 1)
        stored, position = max(moving, key=lambda load: load[0].size)
        (atom, factor), *others = position.terms
        even = not others and atom.dividend is None and atom.value.op == "counter"
        return Layout(factor if even else None, stored.per_word)

    def load(self, stored: Stored, position: Index) -> Value:
        self._loads.append((stored, position))
        return self.code.perform("load", kind_of(stored.data_type))
