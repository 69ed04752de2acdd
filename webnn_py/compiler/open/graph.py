"""A graph with open sizes, and the Plans that are compiled from it: one for each set of capacities."""

from collections.abc import Mapping
from typing import Generic, NamedTuple, TypeVar

from ...ir.expressions import Expression
from ...ir.graph import Graph
from ...ir.movement import reshape
from ...ir.node import Contract, Input, Node, Reshape
from ...ir.pacing import uncollected
from ...ir.simplify import simplify
from ...ir.sizes import Assumptions, Condition, expression_of
from ...ir.types import Descriptor, Shape
from .. import attention
from ..plan import Expect, Plan, Target, compile_graph
from .capacities import Capacities
from .padding import Padding
from .state import Update, update_of, widened, writer_of

R = TypeVar("R")


class OpenGraph(NamedTuple):
    """It is right for all sizes that meet the conditions of its assumptions, to which nothing is added from here on."""

    graph: Graph
    names: list[str]  # of the graph's outputs
    outputs: dict[str, Descriptor]  # as they were given, with open sizes
    states: dict[str, str]  # for each output that is a state, the input that it becomes
    attentions: list[attention.Pattern]
    assumptions: Assumptions


class OpenPlan(NamedTuple, Generic[R]):
    """A static Plan, and what a player needs to run it at any sizes that meet its conditions.

    If there are `sizes`, the plan's first input, `LiveSizes.NAME`, takes their values as int32. The other inputs and
    outputs have room for their capacities, and hold a run's elements from their start, packed as a tensor's are.
    A state keeps the strides of its room. One that the plan has no output for stays as it is.
    """

    plan: Plan[R]
    conditions: list[Condition]
    sizes: list[Expression]
    shapes: dict[str, tuple[Expression, ...]]  # of all outputs
    in_place: frozenset[str]  # the outputs that must be given the buffer of their state's input


@uncollected()
def settle(
    outputs: Mapping[str, Node], assumptions: Assumptions, states: Mapping[str, str], verdict: str = ""
) -> OpenGraph:
    """Do all that may ask about sizes, and does not depend on capacities. `states` maps outputs to inputs.

    The output called `verdict`, if there is one, refuses a run by being other than 0.
    """
    if states and verdict in outputs:  # An update reads it, so it comes first.
        outputs = {verdict: outputs[verdict], **outputs}
    held = widened(outputs, states) if states else outputs
    nodes = dict(zip(outputs, simplify(held.values()).outputs, strict=True))
    changed = {name: node for name, node in nodes.items() if not _is_input(node, states.get(name))} or nodes
    graph = Graph.of(changed.values())
    readers = _readers(graph)
    updates = {
        writer_of(node): update_of(node, states[name], readers, changed.get(verdict))
        for name, node in changed.items()
        if name in states
    }
    if any(updates.values()):
        graph = _with_updates(graph, {node: update for node, update in updates.items() if update})
        readers = _readers(graph)
    products = [node for node in graph.nodes if isinstance(node, Contract)] if assumptions.has_open_sizes else []
    found = (attention.find(node, readers) for node in products)
    described = {name: Descriptor(node.data_type, node.shape) for name, node in outputs.items()}
    return OpenGraph(graph, list(changed), described, dict(states), list(filter(None, found)), assumptions)


@uncollected()
def compile_open(
    source: OpenGraph,
    capacities: Mapping[str, int],
    rooms: Mapping[str, Shape],
    target: Target[R],
    expect: Expect | None = None,
) -> OpenPlan[R]:
    """`capacities` has the most of each named size. `rooms` has the shape of each state's buffer, by its input."""
    assumptions = source.assumptions.copy()
    for name, most in capacities.items():
        assumptions.limit(Expression.named(name), high=most)
    shapes = {name: tuple(map(expression_of, output.shape)) for name, output in source.outputs.items()}
    for name in shapes.keys() & source.states.keys():
        for size, most in zip(shapes[name], rooms[source.states[name]], strict=True):
            assumptions.limit(size, high=most)

    if not (source.states or source.assumptions.has_open_sizes):
        plan = compile_graph(source.names, source.graph, target, expect)
        return OpenPlan(plan, assumptions.conditions, [], shapes, frozenset())

    sizes = Capacities(assumptions)
    padding = Padding(source.graph, sizes, rooms, source.attentions)
    nodes = dict(zip(source.names, source.graph.outputs, strict=True))
    in_place = [name for name, node in nodes.items() if _updates(node, source.states.get(name))]
    results = {
        name: padding.as_state(nodes[name], rooms[source.states[name]])
        if name in source.states
        else padding.as_tensor(nodes[name])
        for name in dict.fromkeys([*in_place, *nodes])  # Of two outputs of one node, the second is a copy.
    }
    plan = compile_graph(list(results), sizes.finished(results.values()), target, expect)
    return OpenPlan(plan, assumptions.conditions, sizes.expressions, shapes, frozenset(in_place))


def _readers(graph: Graph) -> dict[Node, list[Node]]:
    readers = graph.readers()
    for output in graph.outputs:
        readers[output].append(output)  # so that it counts as read
    return readers


def _with_updates(graph: Graph, updates: Mapping[Node, Node]) -> Graph:
    """An update's rows may come from another state that is updated, so it is rewritten as its original would be."""
    replaced: dict[Node, Node] = {}

    def rebuilt(node: Node) -> Node:  # over the few nodes that an update adds
        return replaced.get(node) or node.with_sources(tuple(map(rebuilt, node.sources)))

    def rule(node: Node, original: Node) -> Node:
        if original in updates:
            node = reshape(rebuilt(updates[original]), original.shape)
        elif isinstance(original, Reshape) and original.source in updates:
            node = reshape(node.source, node.shape)
        replaced[original] = node
        return node

    return graph.rewritten(rule)


def _is_input(node: Node, name: str | None) -> bool:
    return isinstance(node, Input) and node.name == name


def _updates(node: Node, state: str | None) -> bool:
    start = node
    while isinstance(start, Update):
        start = start.source
    return start is not node and _is_input(start, state)
