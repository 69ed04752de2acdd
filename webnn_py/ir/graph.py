"""Whole graphs, and walks over them. No walk recurses: unrolled networks are deeper than Python's stack."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from .collector import uncollected
from .node import Node


class Graph(NamedTuple):
    """What a backend compiles. Buffers are bound to inputs, constants and outputs by position."""

    inputs: list[Node]
    constants: list[Node]  # listed only once they are folded
    outputs: list[Node]
    labels: dict[Node, str]  # the operator that each node belongs to, as in "[stem] conv2d"


def ordered(roots: Iterable[Node]) -> list[Node]:
    """List the roots and all that they depend on, sources first."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, ready = stack.pop()
        if ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            stack += [(source, False) for source in reversed(node.sources)]
    return order


def consumers(order: list[Node]) -> dict[Node, list[Node]]:
    """Map each node to the nodes that read it."""
    readers: dict[Node, list[Node]] = {node: [] for node in order}
    for node in order:
        for source in dict.fromkeys(node.sources):
            readers[source].append(node)
    return readers


def spread_labels(order: list[Node], known: dict[Node, str]) -> dict[Node, str]:
    """Give each node without a label that of a node that reads it."""
    labels = {node: known[node] for node in order if node in known}
    for node in reversed(order):
        for source in node.sources:
            labels.setdefault(source, labels.get(node, ""))
    return labels


@uncollected()
def rewrite(graph: Graph, rule: Callable[[Node], Node], given: Mapping[Node, Node] = {}) -> Graph:
    """Replace each node, sources first, by what `rule` makes of it, or by what is `given` for it."""
    replaced = dict(given)
    labels: dict[Node, str] = {}
    for node in ordered(graph.outputs):
        if node not in replaced:
            replaced[node] = rule(node.with_sources(tuple(replaced[source] for source in node.sources)))
        labels.setdefault(replaced[node], graph.labels.get(node, ""))
    outputs = [replaced[node] for node in graph.outputs]
    return graph._replace(outputs=outputs, labels=spread_labels(ordered(outputs), labels))


def flatten(graph: Graph) -> list[Any]:
    """Write a graph as flat lists that JSON can carry."""
    order = ordered([*graph.inputs, *graph.outputs])
    number = {node: index for index, node in enumerate(order)}
    rows = [
        [
            node.op,
            node.data_type,
            node.shape,
            [number[source] for source in node.sources],
            node.attributes,
            graph.labels.get(node, ""),
        ]
        for node in order
    ]
    return [rows, *([number[node] for node in nodes] for nodes in graph[:3])]


def unflatten(flat: list[Any]) -> Graph:
    """Undo `flatten`."""

    def frozen(value: Any) -> Any:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    nodes: list[Node] = []
    labels = {}
    for op, data_type, shape, sources, attributes, label in flat[0]:
        nodes.append(Node(op, data_type, tuple(shape), tuple(nodes[index] for index in sources), frozen(attributes)))
        labels[nodes[-1]] = label
    inputs, constants, outputs = ([nodes[index] for index in indices] for indices in flat[1:])
    return Graph(inputs, constants, outputs, labels)
