"""Find out how a node's elements lie in memory, by emitting one and watching the loads."""

from typing import NamedTuple

from ..ir.node import Constant, Input, Node, View
from .arithmetic import kind_of
from .code import Code, Value
from .emitter import Emitter
from .index import Coordinates, Index, flatten, reshape, view
from .kernel import Body, Stored


class Layout(NamedTuple):
    """How the largest buffer behind a node is walked, as one index counts up."""

    stride: int | None  # in elements, or None if the steps are uneven
    per_word: int


def locate(node: Node, at: Coordinates) -> tuple[Stored, Index]:
    """Follow views and reshapes down to a buffer, and to an element's position in it."""
    while not isinstance(node, Stored):
        at = view(at, node.moves, node.starts) if isinstance(node, View) else reshape(at, node.shape, node.source.shape)
        node = node.source
    return node, flatten(at, node.shape)


class Probe(Emitter):
    """For the nodes of a kernel's body, or for those of a graph that only reindex and widen its leaves."""

    def __init__(self, node: Node) -> None:
        super().__init__(Body("map", [node], Stored(node.data_type, node.shape, (), 0, packed=False), []), Code())
        self._loads: list[tuple[Stored, Index]] = []

    def counter(self, stop: int) -> Index:
        return self.code.bounded(self.code.perform("counter", "u32"), stop)

    def layout(self, at: Coordinates) -> Layout:
        """`at` may depend on one counter."""
        self.value(self.root, at)
        moving = [(stored, position) for stored, position in self._loads if position.terms]
        if not moving:
            return Layout(0, 1)
        stored, position = max(moving, key=lambda load: load[0].size)
        (atom, factor), *others = position.terms
        even = not others and atom.dividend is None and atom.value.op == "counter"
        return Layout(factor if even else None, stored.per_word)

    def value(self, node: Node, at: Coordinates) -> Value:
        if isinstance(node, Constant | Input):
            node = Stored(node.data_type, node.shape, (), 0, packed=True)
        return super().value(node, at)

    def load(self, stored: Stored, position: Index) -> Value:
        self._loads.append((stored, position))
        return self.code.perform("load", kind_of(stored.data_type))
