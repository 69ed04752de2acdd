"""Rewrites for NumPy, made before constants are folded."""

from ..ir.graph import Graph

# float16 weights are widened once, since NumPy converts slowly. Quantised ones stay small.
CONSTANT_GROWTH = 2


def prepare(graph: Graph) -> Graph:
    return graph
