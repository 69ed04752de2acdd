"""How much work a kernel is, roughly. A GPU's submits are cut by it."""

from ..ir.node import Contract, Reshape, View
from .kernel import Body
from .product import Product

_ELEMENT = 8  # multiply-adds that take about as long as any other op on one element, with its share of the traffic


def estimate(body: Body) -> int:
    """Count multiply-adds, or their equal in time."""
    work = body.result.size * _ELEMENT
    for node in body.nodes:
        if isinstance(node, Contract):
            work += node.size * Product(node).terms
        elif node.sources and not isinstance(node, View | Reshape):
            work += max(node.size, node.sources[0].size) * _ELEMENT  # A reduction visits all of its source.
    return work
