"""How much work a kernel is, and how much code, roughly. A GPU's submits are cut by one, and kernels by the other."""

from ..ir.node import Contract, Node, Pointwise, Reshape, View
from ..ir.types import is_float
from .kernel import Body
from .product import Product

_ELEMENT = 8  # multiply-adds that take about as long as any other op on one element, with its share of the traffic

# The long ops on floats, once a driver has inlined their WGSL. A product is long because it keeps subnormals.
_INSTRUCTIONS = {
    **dict.fromkeys(["exp", "expm1", "sqrt", "tanh", "erf"], 60),
    **dict.fromkeys(["mul", "ratio"], 80),
    **dict.fromkeys(["div", "mean", "log", "log1p"], 130),
    **dict.fromkeys(["gelu", "sin", "cos"], 200),
    "pow": 300,
    "tan": 530,
}


def instructions(node: Node) -> int:
    """Count the instructions for one element of a node, without its sources. A short op counts as one."""
    return _INSTRUCTIONS.get(node.function, 1) if isinstance(node, Pointwise) and is_float(node.data_type) else 1


def estimate(body: Body) -> int:
    """Count multiply-adds, or their equal in time."""
    work = body.root.size * _ELEMENT
    for node in body.nodes:
        if isinstance(node, Contract):
            work += node.size * Product(node).terms
        elif node.sources and not isinstance(node, View | Reshape):
            work += max(node.size, node.sources[0].size) * _ELEMENT  # A reduction visits all of its source.
    return work
