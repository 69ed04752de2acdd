"""Tracing: composing a graph for the sizes at hand, so that it also serves all others that get the same answers."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ...ir.sizes import Assumptions
from ...ir.types import DataType, Shape
from .graph import OpenGraph

Sizes = Mapping[str, int]


class State(NamedTuple):
    """An input that takes an output of the run before."""

    output: str
    data_type: DataType
    dimensions: tuple[int | str, ...]

    def shape(self, sizes: Sizes) -> Shape:
        return tuple(sizes[each] if isinstance(each, str) else each for each in self.dimensions)


class Trace(NamedTuple):
    graph: OpenGraph
    constants: dict[int, Any]  # for each constant's number, a promise of its buffer
    note: Any = None  # whatever the tracer wants back with each run

    def serves(self, sizes: Sizes) -> bool:
        return all(condition.holds(sizes) for condition in self.graph.assumptions.conditions)


# Takes each name's size, which is an int or a Size of the assumptions. It raises if the sizes do not suit the graph.
Tracer = Callable[[Sizes, Assumptions], Trace]


def trace(tracer: Tracer, assumptions: Assumptions, ranges: Mapping[str, tuple[int, int]]) -> Trace:
    """Leave each name open over its range. A size of 0 or 1 gets a graph of its own, which has other kernels."""
    sizes = {}
    for name, (low, high) in ranges.items():
        size = assumptions.at_hand[name]
        sizes[name] = assumptions.size(name, *((size, size) if size < 2 else (max(low, 2), high)))
    return tracer(sizes, assumptions)
