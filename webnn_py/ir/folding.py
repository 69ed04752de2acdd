"""Find the parts of a graph that depend on no input, so that a backend can compute them once, at build."""

from collections.abc import Hashable, Mapping

from .graph import Graph, ordered
from .movement import REINDEXING
from .node import Node

_ALWAYS_WORTH_STORING = 2**16  # bytes: index tables and masks, which come from no constant at all
_LARGEST_SHARED = 64  # nodes in a subgraph that other graphs may share; naming a large one would be quadratic


def foldable(graph: Graph, growth: int) -> list[Node]:
    """List the largest constant subgraphs whose results take at most `growth` times their constants' bytes.

    The limit keeps quantised weights small: they are widened as they are read.
    """
    order = ordered(graph.outputs)
    weight: dict[Node, int] = {}  # for each constant node, the bytes of the largest constant behind it
    for node in order:
        if node.op != "input" and all(source in weight for source in node.sources):
            own = node.byte_length if node.op == "constant" else 0
            behind = [weight[source] for source in node.sources]
            weight[node] = own + (sum(behind) if node.op == "concat" else max(behind, default=0))
    wanted, found = set(graph.outputs), []
    for node in reversed(order):
        if node not in wanted:
            continue
        computes = bool(node.sources) and node.op not in REINDEXING
        if computes and node in weight and node.byte_length <= max(growth * weight[node], _ALWAYS_WORTH_STORING):
            found.append(node)
        else:
            wanted.update(node.sources)
    return found[::-1]


def fingerprint(root: Node, constants: Mapping[Node, Hashable]) -> Hashable:
    """Name a constant subgraph by its structure and the identity of its constants."""
    number, pending = {root: 0}, [root]
    parts = []
    for node in pending:
        for source in node.sources:
            if source not in number:
                number[source] = len(number)
                pending.append(source)
        if len(number) > _LARGEST_SHARED:
            return object()
        sources = tuple(number[source] for source in node.sources)
        parts.append((node.op, node.data_type, node.shape, repr(node.attributes), sources, constants.get(node)))
    return tuple(parts)
