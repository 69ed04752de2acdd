"""Name the open dimensions of one run's inputs, and give each name its size."""

from collections.abc import Mapping
from typing import NamedTuple

from .graph import OnnxGraph
from .interface import Dimensions, dimensions_of

Shapes = Mapping[str, tuple[int, ...]]


class Naming(NamedTuple):
    dimensions: dict[str, Dimensions]  # of each input, states included
    sizes: dict[str, int]
    disagreement: str  # about a name that the model gives to two sizes. Exporters do, so that alone is no error.


def named(graph: OnnxGraph, shapes: Shapes, states: Mapping[str, Dimensions], held: Shapes) -> Naming:
    """`held` has the shapes of the states that have begun. Of another, a dimension that no input shares is 0."""
    declared = {name: declared_for(graph, name, len(shape)) for name, shape in shapes.items()}
    of_inputs = {dimension for each in declared.values() for dimension in each}
    declared |= states
    dimensions, disagreement = {}, ""
    sizes: dict[str, int] = {}
    owners: dict[str, str] = {}
    renamed: dict[tuple[str, int], str] = {}

    def name_of(name: str, axis: int, dimension: str, size: int) -> str:
        nonlocal disagreement
        owner = owners.setdefault(dimension, name)
        if sizes.setdefault(dimension, size) == size:
            return dimension
        first = f"dimension {dimension!r} is {sizes[dimension]} in input {owner!r}"
        if name in states and dimension in of_inputs:
            raise TypeError(f"{first}, but {size} in the state {name!r}: call reset() to begin again")
        disagreement = disagreement or f"{first}, but {size} in input {name!r}"
        other = renamed.setdefault((dimension, size), f"{name}:{axis}")
        sizes[other] = size
        return other

    for name, shape in {**shapes, **held}.items():
        axes = enumerate(zip(declared[name], shape, strict=True))
        dimensions[name] = tuple(name_of(name, i, d, size) if isinstance(d, str) else d for i, (d, size) in axes)
    for name in [name for name in states if name not in held]:
        dimensions[name] = states[name]
        sizes |= {d: 0 for d in states[name] if isinstance(d, str) and d not in sizes}
    return Naming(dimensions, sizes, disagreement)


def declared_for(graph: OnnxGraph, name: str, rank: int) -> Dimensions:
    if graph.inputs[name].shape is None:
        return tuple(f"{name}:{axis}" for axis in range(rank))
    return dimensions_of(graph, name)


def readings(graph: OnnxGraph, states: list[str]) -> list[dict[str, Dimensions]]:
    """List what the states' dimensions may be. One that has no name may be the batch, which inputs have first."""
    declared = {name: dimensions_of(graph, name) for name in states}
    others = [name for name, port in graph.inputs.items() if name not in declared and port.shape]
    batch = next((dimensions_of(graph, name)[0] for name in others), 1)
    nameless = {axis for name, each in declared.items() for axis, d in enumerate(each) if d == f"{name}:{axis}"}

    def with_batch(at: int) -> dict[str, Dimensions]:
        return {name: tuple(batch if d == f"{name}:{at}" else d for d in each) for name, each in declared.items()}

    return [declared, *map(with_batch, sorted(nameless))]
