"""Write a model, at one size, as a folder that runs in a page with no Python."""

from collections.abc import Mapping
from pathlib import Path
from shlex import quote

from webnn_py import MLGraphBuilder, NotSupportedError, ml

from . import support
from .files import Source
from .graph import OnnxGraph, read
from .translation import Shape, translate


def export(model: Source, folder: Path, dimensions: Mapping[str, int]) -> None:
    """`dimensions` has a size for each that the inputs leave open. One with no name goes by INPUT:AXIS."""
    graph = read(model)
    support.check(graph)
    shapes = _input_shapes(graph, dimensions)
    with ml.create_context(device_type="cpu") as context:
        builder = MLGraphBuilder(context)
        translation = translate(graph, builder, shapes)
        if lost := [f"{name!r} ({array.dtype} {list(array.shape)})" for name, array in translation.known.items()]:
            raise NotSupportedError(f"WebNN has no tensor for the output {', '.join(lost)}: remove it from the model")
        for name in shapes.keys() - translation.inputs.keys():  # Nothing reads it, but a page may still pass it.
            builder.input(name, data_type="float32", shape=[])
        builder.export(translation.outputs, folder)


def _input_shapes(graph: OnnxGraph, dimensions: Mapping[str, int]) -> dict[str, Shape]:
    declared: dict[str, list[int | str]] = {}
    for name, port in graph.inputs.items():
        if name in graph.weights:
            continue
        if port.shape is None:
            raise ValueError(f"input {name!r} declares no shape, not even a rank: give it one in the model")
        declared[name] = [f"{name}:{axis}" if size == "?" else size for axis, size in enumerate(port.shape)]
    left_open = dict.fromkeys(size for shape in declared.values() for size in shape if isinstance(size, str))
    if unknown := [name for name in dimensions if name not in left_open]:
        others = f"only {', '.join(map(repr, left_open))}" if left_open else "nor any other"
        raise ValueError(f"the model's inputs have no open dimension {unknown[0]!r}, {others}")
    if missing := [name for name in left_open if name not in dimensions]:
        options = " ".join(f"--dim {quote(f'{name}=SIZE')}" for name in missing)
        raise ValueError(f"the model leaves {', '.join(map(repr, missing))} open: add {options}")
    return {
        name: tuple(dimensions[size] if isinstance(size, str) else size for size in shape)
        for name, shape in declared.items()
    }
