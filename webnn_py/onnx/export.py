"""Write a model, at one size, as a folder that runs in a page with no Python."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from webnn_py import MLGraphBuilder, NotSupportedError, ml

from . import support
from .files import Source
from .graph import OnnxGraph, Port, read
from .translation import Shape, translate


def export(model: Source, folder: Path, dimensions: Mapping[str, int]) -> None:
    """`dimensions` has a size for each that the inputs leave open. Any axis also goes by INPUT:AXIS, which wins."""
    graph = read(model)
    support.check(graph)
    shapes = _input_shapes(graph, dimensions)
    with ml.create_context(device_type="cpu") as context:
        builder = MLGraphBuilder(context)
        translation = translate(graph, builder, shapes)
        absent = {name: array.shape for name, array in translation.known.items()} | translation.empty
        if lost := [f"{name!r} ({translation.dtypes[name]} {list(shape)})" for name, shape in absent.items()]:
            raise NotSupportedError(f"WebNN has no tensor for the output {', '.join(lost)}: remove it from the model")
        for name in shapes.keys() - translation.inputs.keys():  # Nothing reads it, but a page may still pass it.
            builder.input(name, data_type="float32", shape=[])
        builder.export(translation.outputs, folder, errors=translation.errors)


class _Axis(NamedTuple):
    place: str  # INPUT:AXIS
    declared: int | str
    advised: str  # the better of its two names


def _input_shapes(graph: OnnxGraph, dimensions: Mapping[str, int]) -> dict[str, Shape]:
    inputs = {name: _axes(name, port) for name, port in graph.inputs.items() if name not in graph.weights}
    axes = [axis for each in inputs.values() for axis in each]
    left_open = [axis for axis in axes if isinstance(axis.declared, str)]
    names = {axis.place for axis in axes} | {axis.declared for axis in left_open}
    if unknown := [name for name in dimensions if name not in names]:
        others = f"only {', '.join(map(repr, _advice(left_open)))}" if left_open else "nor any other"
        raise ValueError(f"the model's inputs have no open dimension {unknown[0]!r}, {others}")
    if missing := _advice(axis for axis in left_open if not {axis.place, axis.declared} & dimensions.keys()):
        options = " ".join(f"--dim {quote(f'{name}=SIZE')}" for name in missing)
        raise ValueError(f"the model leaves {', '.join(map(repr, missing))} open: add {options}")
    return {name: tuple(_size(axis, dimensions) for axis in each) for name, each in inputs.items()}


def _axes(name: str, port: Port) -> list[_Axis]:
    if port.shape is None:
        raise ValueError(f"input {name!r} declares no shape, not even a rank: give it one in the model")
    axes = []
    for number, size in enumerate(port.shape):
        place = f"{name}:{number}"
        # Exporters write None or -1 for any size at all, and a command line would take -1 for an option.
        by_place = size in ("?", "None") or str(size).startswith("-") or port.shape.count(size) > 1
        axes.append(_Axis(place, place if size == "?" else size, place if by_place else str(size)))
    return axes


def _advice(axes: Iterable[_Axis]) -> list[str]:
    return list(dict.fromkeys(axis.advised for axis in axes))


def _size(axis: _Axis, dimensions: Mapping[str, int]) -> int:
    if isinstance(axis.declared, str):
        return dimensions[axis.place if axis.place in dimensions else axis.declared]
    if dimensions.get(axis.place, axis.declared) != axis.declared:
        raise ValueError(f"the model fixes {axis.place!r} at {axis.declared}, so it cannot be {dimensions[axis.place]}")
    return axis.declared
