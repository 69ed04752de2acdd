"""Split off the parts of a graph that depend on no input, to be computed once when it is loaded."""

from itertools import count
from typing import NamedTuple

from ..batches import batches
from ..ir.graph import Graph
from ..ir.node import REINDEXING, Concat, Constant, Input, Node, View
from ..ir.pacing import paced
from .kernel import Pack, Words

_SMALL = 2**12  # bytes of a result that is always worth storing
_LARGEST_TABLE = 2**16  # bytes of one that comes from next to nothing, as index tables and masks do
STAGE_BYTES = 2**26  # of results. A weight is freed after the stage that repacks it, so few are ever held twice.
_LONGEST_RECIPE = 64  # nodes; naming every longer one would be quadratic


class Derived(NamedTuple):
    """A constant that is computed from others. Two with one recipe and equal ingredients are equal."""

    number: int
    size: int
    recipe: str  # empty if it is too long to write down
    ingredients: tuple[int, ...]


def split_off_constant_work(graph: Graph, growth: int) -> tuple[list[tuple[Graph, list[Derived]]], Graph]:
    """Return the stages that compute new constants, and the graph that is left."""
    numbers = count(1 + max((constant.number for constant in graph.constants), default=-1))
    leaves = {node: Constant(node.data_type, node.shape, (), next(numbers)) for node in _foldable(graph, growth)}
    if not leaves:
        return [], graph
    stages = [
        (Graph.of(nodes), [Derived(leaves[node].number, node.byte_length, *_recipe(node)) for node in nodes])
        for nodes in batches(leaves, lambda node: node.byte_length, STAGE_BYTES)
    ]
    return stages, graph.rewritten(lambda node, original: leaves.get(original, node))


def _foldable(graph: Graph, growth: int) -> list[Node]:
    """List the largest constant subgraphs whose results take at most `growth` times their constants' bytes.

    The limit keeps quantised weights small: they are widened as they are read. Packed ones may be padded.
    """
    weight: dict[Node, int] = {}  # for each constant node, the bytes of the largest constant behind it
    for node in paced(graph.nodes):
        if isinstance(node, Constant):
            weight[node] = node.byte_length
        elif not isinstance(node, Input) and all(source in weight for source in node.sources):
            behind = [weight[source] for source in node.sources]
            weight[node] = sum(behind) if isinstance(node, Concat) else max(behind, default=0)
            if isinstance(node, View):  # It may leave most of its source aside.
                weight[node] = min(weight[node], node.byte_length)
    wanted, found = set(graph.outputs), []
    for node in paced(reversed(graph.nodes)):
        if node not in wanted:
            continue
        computes = node in weight and node.sources and not isinstance(node, (*REINDEXING, Words))
        if computes and (isinstance(node, Pack) or node.byte_length <= _worth_storing(weight[node], growth)):
            found.append(node)
        else:
            wanted.update(node.sources)
    return found[::-1]


def _worth_storing(weight: int, growth: int) -> int:
    return _LARGEST_TABLE if weight <= _SMALL // 4 else max(growth * weight, _SMALL)


def _recipe(root: Node) -> tuple[str, tuple[int, ...]]:
    """Write down a constant subgraph's structure, and list the constants that go into it."""
    place, pending = {root: 0}, [root]
    lines, ingredients = [], []
    for node in pending:
        for source in node.sources:
            if source not in place:
                place[source] = len(place)
                pending.append(source)
        if len(place) > _LONGEST_RECIPE:
            return "", ()
        if isinstance(node, Constant):
            ingredients.append(node.number)
        attributes = () if isinstance(node, Constant) else node.attributes
        lines.append(f"{node!r}{attributes}{[place[source] for source in node.sources]}")
    return " ".join(lines), tuple(ingredients)
