"""One copy of each constant for all of an export's plans: of those that are stored, and of those that are derived."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import count
from typing import Any

from ..batches import batches
from ..compiler.constants import STAGE_BYTES, Derived
from ..compiler.open.tracing import Trace
from ..compiler.plan import Plan, Stage, Target
from ..ir.graph import Graph
from ..ir.node import Constant, Node
from ..ir.simplify import describe

Read = Callable[[Any], bytes]  # gives what the buffer of a constant holds


class Weights:
    """The distinct constants of some traces, each of which numbers them in its own way."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._by_content: dict[bytes, int] = {}
        self._by_buffer: dict[Hashable, int] = {}

    @property
    def contents(self) -> list[bytes]:
        return list(self._by_content)

    def add(self, traced: Trace) -> dict[int, int]:
        """Return each constant's place in `contents`, by the trace's number for it."""
        places = {}
        for constant in traced.graph.graph.constants:
            buffer = traced.constants[constant.number].wait()
            if buffer not in self._by_buffer:
                self._by_buffer[buffer] = self._by_content.setdefault(self._read(buffer), len(self._by_content))
            places[constant.number] = self._by_buffer[buffer]
        return places


def shared_setup(
    plans: Iterable[tuple[Plan[Any], Mapping[int, int]]], weights: int, target: Target[Any]
) -> tuple[list[tuple[Stage[Any], list[Derived]]], list[Stage[Any]]]:
    """Return one set-up for all the plans, and their run stages. Each plan comes with its constants' places.

    The `weights` stored constants go by their places from here on, and derived ones follow.
    """
    known: dict[Hashable, Node] = {}
    derived: dict[Node, int] = {}
    unused = count(weights)

    def merged(graph: Graph, places: Mapping[int, int]) -> Graph:
        def rule(node: Node, _: Node) -> Node:
            if isinstance(node, Constant):
                node = Constant(node.data_type, node.shape, (), places[node.number])
            return known.setdefault((describe(node), node.sources), node)

        return graph.rewritten(rule)

    runs = []
    for plan, places in plans:
        numbers = dict(places)
        for stage, results in plan.setup:
            assert stage.graph is not None
            for result, node in zip(results, merged(stage.graph, places).outputs, strict=True):
                if node not in derived:
                    derived[node] = next(unused)
                numbers[result.number] = derived[node]
        runs.append(Stage(plan.run.routine, [numbers[number] for number in plan.run.constants]))
    setup = []
    for nodes in batches(derived, lambda node: node.byte_length, STAGE_BYTES) if derived else ():
        graph = Graph.of(nodes)
        stage = Stage(target.lower(graph, None), [constant.number for constant in graph.constants])
        setup.append((stage, [Derived(derived[node], node.byte_length, "", ()) for node in nodes]))
    return setup, runs
