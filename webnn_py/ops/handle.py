"""What a builder hands to its caller in place of a node."""

from typing import TYPE_CHECKING
from weakref import ref

from ..ir.node import Node, Reshape

if TYPE_CHECKING:
    from .declare import OpSet


class Handle(Reshape):
    """A node, with the builder that may use it.

    An operator's method gets the node itself. If it reaches a handle some other way, that acts as a reshape which
    changes nothing.
    """

    __slots__ = ("builder",)

    def __init__(self, node: Node, builder: "OpSet", title: str) -> None:
        self.data_type, self.shape, self.sources, self.size = node.data_type, node.shape, (node,), node.size
        self.label = title  # empty for an input or a constant
        self.builder = ref(builder)  # weakly, so that a dropped builder's constants are freed at once

    def with_sources(self, sources: tuple[Node, ...], data_type: str | None = None) -> Node:  # type: ignore[override]
        return sources[0]
