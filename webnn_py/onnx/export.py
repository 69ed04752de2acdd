"""Write a model, for one size or for ranges of them, as a folder that runs in a page with no Python."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

import numpy as np

from webnn_py import MLContext, NotSupportedError, ml
from webnn_py.api.exporting import Extent, Note, Port, Signature, Stored, compile_traced, range_of, write_export
from webnn_py.api.tracing import Assumptions, Descriptor, Expression, Sizes, Trace

from . import support
from .files import Source
from .graph import OnnxGraph, read
from .interface import Dimensions, OpenModel, dimensions_of, open_model, value_names
from .translation import Translation
from .types import STORAGE, storage
from .weights import SharedWeights

__all__ = ["Stored", "compile_model", "export"]


def export(
    model: Source,
    folder: Path,
    dimensions: Mapping[str, Extent],
    *,
    values: Mapping[str, Any] | None = None,
    outputs: Collection[str] | None = None,
    state: Mapping[str, str] | None = None,
) -> None:
    """The arguments are those of the command.

    `dimensions`: a size or a range for each that the inputs leave open. Any axis also goes by INPUT:AXIS, which wins.
    `values`: for some inputs, which become constants. One number stands for a tensor of one element.
    `outputs`: those to keep, besides the states.
    `state`: maps outputs to inputs. A * in both names stands for the same text.
    """
    write_export(compile_model(read(model), dimensions, values=values, outputs=outputs, state=state), folder)


def compile_model(
    whole: OnnxGraph,
    dimensions: Mapping[str, Extent],
    *,
    values: Mapping[str, Any] | None = None,
    outputs: Collection[str] | None = None,
    state: Mapping[str, str] | None = None,
    check: Callable[[Sizes, Assumptions], None] | None = None,
    report: Callable[[str], None] | None = None,
) -> Stored:
    """`check` raises ValueError for sizes that will never be run, which then get no plans."""
    pinned = {name: _shaped(whole, name, value) for name, value in (values or {}).items()}
    with ml.create_context(device_type="cpu") as context:
        declared = open_model(whole, context, outputs=outputs, pinned=pinned, state=state)
        graph = declared.graph
        support.check(graph)
        shapes, ranges = _shapes(declared, {name: range_of(name, each) for name, each in dimensions.items()})
        flags = {name: value_names(name, 1)[0] for name in declared.inputs if _is_flag(graph, name, shapes[name])}
        opened = open_model(
            graph, context, state=state, dimensions=shapes, choosing=flags, place=SharedWeights(context)
        )
        unread = dict.fromkeys(
            whole.inputs.keys() - whole.weights.keys() - pinned.keys() - shapes.keys(), Port("float32", ())
        )
        inputs = {name: Port(storage(np.dtype(graph.inputs[name].dtype)), shapes[name]) for name in opened.inputs}
        signature = Signature(inputs | unread, ranges, opened.states, flags)
        growing = _growing_caches(graph, signature)

        def tracer(sizes: Sizes, assumptions: Assumptions) -> Trace:
            for past, total in growing:
                if not sizes[total] > sizes[past]:
                    raise TypeError(f"{total} must count the cached tokens, {past}, and the new ones")
            if check:
                check(sizes, assumptions)
            traced = opened.tracer(sizes, assumptions)
            return traced._replace(note=_note(traced.note))

        try:
            return compile_traced(tracer, signature, context.internal.backend, report)
        except NotSupportedError as error:
            if name := _input_to_pin(graph, context, shapes, signature):
                advice = f"the graph depends on the values of input {name!r}: add --value {quote(f'{name}=VALUE')}"
                raise NotSupportedError(f"{advice}\nWithout that: {error}") from error
            raise


def _shaped(graph: OnnxGraph, name: str, value: Any) -> Any:
    shape = graph.inputs[name].shape if name in graph.inputs else None
    return np.reshape(value, [1] * len(shape)).tolist() if shape and isinstance(value, int | float) else value


def _is_flag(graph: OnnxGraph, name: str, shape: Dimensions) -> bool:
    """An If on such an input gets a graph for each branch."""
    return graph.inputs[name].dtype == np.bool_ and all(size == 1 for size in shape)


def _growing_caches(graph: OnnxGraph, signature: Signature) -> set[tuple[str, str]]:
    """Name the lengths, before a run and after it, of the states that GroupQueryAttention grows from nothing.

    That operator can also write within a longer buffer. Plans for that would be most of the export, and never run.
    """
    caches = {name for node in graph.nodes if node.op.endswith("GroupQueryAttention") for name in node.inputs[3:5]}
    declared, found = dict(graph.outputs), set()
    for state in (state for name, state in signature.states.items() if name in caches):
        for past, total in zip(state.dimensions, declared[state.output].shape or (), strict=False):
            if past in signature.held and total in signature.ranges.keys() - signature.held:
                found.add((str(past), str(total)))
    return {(past, total) for past, total in found if signature.ranges[past][0] == 0}


def _note(translation: Translation) -> Note:
    dtypes = translation.dtypes
    if lost := [f"{name!r} ({dtype})" for name, dtype in dtypes.items() if dtype.name not in STORAGE]:
        raise NotSupportedError(f"WebNN has no tensor for the output {', '.join(lost)}: choose others with --outputs")
    if not translation.dtypes.keys() - translation.empty.keys():
        raise NotSupportedError(f"all of the outputs are empty, so there is nothing to compute: {translation.empty}")
    empty = {name: Descriptor(storage(dtypes[name]), shape) for name, shape in translation.empty.items()}
    return Note(translation.errors, empty)


class _Asked(Exception):
    """A trace has asked for the value that has this name."""


class _NoValues(Assumptions):
    def choose_value(self, expression: Expression) -> int:
        if unknown := expression.names.difference(self.at_hand):
            raise _Asked(*unknown)
        return super().choose_value(expression)


def _input_to_pin(graph: OnnxGraph, context: MLContext, shapes: Mapping[str, Dimensions], signature: Signature) -> str:
    """Find the first input whose values a trace would use, if it had them."""
    state = {each.output: name for name, each in signature.states.items()}
    opened = open_model(graph, context, state=state, dimensions=shapes, choosing=signature.inputs)
    sizes = {name: low if name in signature.held else high for name, (low, high) in signature.ranges.items()}
    try:
        with suppress(NotSupportedError, TypeError, ValueError):
            opened.tracer(sizes, _NoValues(dict.fromkeys(signature.flags.values(), 0)))
    except _Asked as asked:
        return str(asked.args[0]).rpartition("[")[0]
    return ""


class _Axis(NamedTuple):
    place: str  # INPUT:AXIS
    declared: int | str
    advised: str  # the better of its two names


def _shapes(
    model: OpenModel, given: Mapping[str, tuple[int, int]]
) -> tuple[dict[str, Dimensions], dict[str, tuple[int, int]]]:
    """Return each input's dimensions, in which only a range has a name, and those ranges."""
    inputs = {name: _axes(model.graph, name) for name in [*model.inputs, *model.states]}
    axes = [axis for each in inputs.values() for axis in each]
    left_open = [axis for axis in axes if isinstance(axis.declared, str)]
    names = {axis.place for axis in axes} | {axis.declared for axis in left_open}
    if unknown := [name for name in given if name not in names]:
        others = f"only {', '.join(map(repr, _advice(left_open)))}" if left_open else "nor any other"
        raise ValueError(f"the model's inputs have no open dimension {unknown[0]!r}, {others}")

    def lacking(axes: Iterable[_Axis]) -> list[_Axis]:
        return [axis for axis in axes if axis in left_open and not {axis.place, axis.declared} & given.keys()]

    batch = next((inputs[name][0] for name in model.inputs if inputs[name]), None)
    for name in model.states:  # The one axis that a state leaves open and nameless is the batch.
        nameless = [axis for axis in lacking(inputs[name]) if axis.advised == axis.place]
        if batch and len(nameless) == 1:
            inputs[name] = [batch if axis in nameless else axis for axis in inputs[name]]
    if missing := _advice(lacking(axis for each in inputs.values() for axis in each)):
        options = " ".join(f"--dim {quote(f'{name}=SIZE')}" for name in missing)
        raise ValueError(f"the model leaves {', '.join(map(repr, missing))} open: add {options}")

    ranges = {}

    def dimension(axis: _Axis) -> int | str:
        if isinstance(axis.declared, int):
            return _fixed(axis.place, axis.declared, given)
        low, high = given[axis.place if axis.place in given else axis.declared]
        if low == high:
            return low
        name = axis.place if axis.place in given or _is_no_name(axis.declared) else axis.declared
        ranges[name] = low, high
        return name

    return {name: tuple(map(dimension, each)) for name, each in inputs.items()}, ranges


def _axes(graph: OnnxGraph, name: str) -> list[_Axis]:
    named, shape, axes = dimensions_of(graph, name), graph.inputs[name].shape or (), []
    for number, size in enumerate(shape):
        place = f"{name}:{number}"
        advised = place if shape.count(size) > 1 else str(named[number])
        axes.append(_Axis(place, place if size == "?" else size, advised))
    return axes


def _is_no_name(declared: str) -> bool:
    """Exporters write None or -1 for any size at all, so two such axes need not agree."""
    return declared == "None" or declared.startswith("-")


def _advice(axes: Iterable[_Axis]) -> list[str]:
    return list(dict.fromkeys(axis.advised for axis in axes))


def _fixed(place: str, size: int, given: Mapping[str, tuple[int, int]]) -> int:
    low, high = given.get(place, (size, size))
    if not low == high == size:
        raise ValueError(
            f"the model fixes {place!r} at {size}, so it cannot be {low if low == high else f'{low}..{high}'}"
        )
    return size
