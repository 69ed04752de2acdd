"""Rewrites for NumPy, made before constants are folded."""

from math import inf, isnan

from ..ir.graph import Graph, rewrite
from ..ir.node import Node

# float16 weights are widened once, since NumPy converts slowly. Quantised ones stay small.
CONSTANT_GROWTH = 2


def prepare(graph: Graph) -> Graph:
    return rewrite(graph, _clip)


def _clip(node: Node) -> Node:
    """Turn float bounds into `clip`, an op of this backend alone, which applies both in one pass."""
    if node.op not in ("max", "min") or node.data_type != "float32":
        return node
    x, bound = node.sources
    if bound.op != "scalar" or isnan(bound.attributes[0]):
        return node
    low, high = (bound.attributes[0], inf) if node.op == "max" else (-inf, bound.attributes[0])
    if node.op == "min" and x.op == "clip" and x.attributes[1] == inf:
        low, x = x.attributes[0], x.sources[0]
    return Node("clip", "float32", node.shape, (x,), (low, high))
