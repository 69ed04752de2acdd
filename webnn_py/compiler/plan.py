"""A compiled graph as a value, and the way to one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from ..ir.graph import Graph
from ..ir.node import Node
from ..ir.pacing import uncollected
from ..ir.simplify import simplify
from ..ir.types import Descriptor
from .constants import Derived, split_off_constant_work

R = TypeVar("R", covariant=True)  # a routine: a graph in the form that one kind of player loads
Expect = Callable[[Any], None]  # is given each kernel as soon as it is written, so that a device can start on it


class Target(Protocol[R]):
    """What to compile for."""

    @property
    def constant_growth(self) -> int:
        """How many times larger than its constants a result may be, and still be computed once and kept."""

    @property
    def spare_capacity(self) -> int:
        """How many times its live size a capacity may be, and cost little. 1 says that dead elements are computed."""

    def prepare(self, graph: Graph) -> Graph:
        """Rewrite a graph into the ops and sizes that this target does well."""

    def lower(self, graph: Graph, expect: Expect | None) -> R:
        """Compile a prepared graph."""


class Stage(NamedTuple, Generic[R]):
    """A routine, and the constants that it takes, by number."""

    routine: R
    constants: list[int]
    graph: Graph | None = None  # that the routine was lowered from, unless it was read from a file


class Plan(NamedTuple, Generic[R]):
    """All that it takes to run a graph, but for the bytes of its constants."""

    target: Target[R]
    inputs: dict[str, Descriptor]
    outputs: dict[str, Descriptor]
    setup: list[tuple[Stage[R], list[Derived]]]  # each runs once, and its outputs are further constants
    run: Stage[R]

    @property
    def stages(self) -> list[Stage[R]]:
        return [*(stage for stage, _ in self.setup), self.run]


@uncollected()
def compile_plan(outputs: Mapping[str, Node], target: Target[R], expect: Expect | None = None) -> Plan[R]:
    return compile_graph(list(outputs), simplify(outputs.values()), target, expect)


def compile_graph(names: Sequence[str], graph: Graph, target: Target[R], expect: Expect | None) -> Plan[R]:
    """Compile a graph that is static and simplified. `names` are those of its outputs."""

    def stage(part: Graph) -> Stage[R]:
        return Stage(target.lower(part, expect), [constant.number for constant in part.constants], part)

    setup, run = split_off_constant_work(target.prepare(graph), target.constant_growth)
    return Plan(
        target,
        {node.name: Descriptor(node.data_type, node.shape) for node in run.inputs},
        {name: Descriptor(node.data_type, node.shape) for name, node in zip(names, graph.outputs, strict=True)},
        [(stage(part), results) for part, results in setup],
        stage(run),
    )
