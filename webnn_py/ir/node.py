"""The one node class. Its arithmetic operators build pointwise nodes, so that formulas read as formulas."""

from __future__ import annotations

from dataclasses import dataclass, field
from math import prod
from typing import Any

from .types import DataType, Shape, byte_length


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Node:
    """A tensor that a core op computes from its sources. Nodes compare and hash by identity."""

    op: str
    data_type: DataType
    shape: Shape
    sources: tuple[Node, ...] = ()
    attributes: tuple[Any, ...] = ()
    size: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "size", prod(self.shape))

    def __repr__(self) -> str:
        return f"<{self.op} {self.data_type}{list(self.shape)}>"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def byte_length(self) -> int:
        return byte_length(self.data_type, self.size)

    def with_sources(self, sources: tuple[Node, ...]) -> Node:
        """Return the same op on other sources of the same types and shapes."""
        if sources == self.sources:
            return self
        return Node(self.op, self.data_type, self.shape, sources, self.attributes)

    def __neg__(self) -> Node:
        return _pointwise("neg", self)

    def __abs__(self) -> Node:
        return _pointwise("abs", self)

    def __add__(self, other: Node | float) -> Node:
        return _pointwise("add", self, other)

    def __radd__(self, other: float) -> Node:
        return _pointwise("add", other, self)

    def __sub__(self, other: Node | float) -> Node:
        return _pointwise("sub", self, other)

    def __rsub__(self, other: float) -> Node:
        return _pointwise("sub", other, self)

    def __mul__(self, other: Node | float) -> Node:
        return _pointwise("mul", self, other)

    def __rmul__(self, other: float) -> Node:
        return _pointwise("mul", other, self)

    def __truediv__(self, other: Node | float) -> Node:
        return _pointwise("div", self, other)

    def __rtruediv__(self, other: float) -> Node:
        return _pointwise("div", other, self)

    def __lt__(self, other: Node | float) -> Node:
        return _pointwise("less", self, other)

    def __le__(self, other: Node | float) -> Node:
        return _pointwise("less_equal", self, other)

    def __gt__(self, other: Node | float) -> Node:
        return _pointwise("less", other, self)

    def __ge__(self, other: Node | float) -> Node:
        return _pointwise("less_equal", other, self)


def _pointwise(op: str, *operands: Node | float) -> Node:
    from .pointwise import pointwise  # which imports this module

    return pointwise(op, *operands)
