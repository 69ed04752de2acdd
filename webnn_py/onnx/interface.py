"""A model as a graph with open sizes: its tracer, and the names by which a run talks to that."""

import re
from collections.abc import Collection, Mapping
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from webnn_py import MLContext, MLGraphBuilder, MLOperand
from webnn_py.api.tracing import Assumptions, Expression, Sizes, State, Tracer, most, tracer_of

from . import feeds
from .graph import OnnxGraph
from .support import SMALL_INPUT
from .translation import Translation, translate, verdict_name
from .types import Array, DType, storage
from .weights import Placement, copied

Dimensions = tuple[int | str, ...]


class OpenModel(NamedTuple):
    """The note of each of its traces is a `Translation`."""

    graph: OnnxGraph  # with only the chosen outputs, and with constants in place of the pinned inputs
    tracer: Tracer
    inputs: dict[str, Dimensions]  # all but the states, with a name for each open dimension
    states: dict[str, State]  # by their inputs
    choosing: list[str]  # the inputs on whose values a trace may set conditions, under the names of `value_names`


def open_model(
    graph: OnnxGraph,
    context: MLContext,
    *,
    outputs: Collection[str] | None = None,
    pinned: Mapping[str, Any] | None = None,
    state: Mapping[str, str] | None = None,
    dimensions: Mapping[str, Dimensions] | None = None,
    choosing: Collection[str] = (),
    place: Placement = copied,
    checks_inputs: bool = False,
) -> OpenModel:
    """Make the tracer of a model. Whether WebNN supports its `graph` is for the caller to check.

    `outputs`: those to keep, besides the states.
    `pinned`: values for some inputs, which become constants.
    `state`: maps outputs to inputs, as `pair_states` takes them.
    `dimensions`: for some inputs, other dimensions than `dimensions_of` gives, or those of one that has an initializer.
    `choosing`: the inputs whose values may shape the graph, in a trace where they are small.
    `checks_inputs`: whether the caller makes a trace's `input_checks`, which spares the device.
    """
    fed_back = pair_states(graph, state or {})
    if outputs is not None:
        graph = graph.with_outputs([*outputs, *fed_back.values()])
    if pinned:
        graph = graph.with_constants(feeds.checked_some(graph, pinned))
    given = dimensions or {}
    names = [name for name in graph.inputs if name in given or name in fed_back or name not in graph.weights]
    declared = {name: given[name] if name in given else dimensions_of(graph, name) for name in names}
    dtypes = {name: np.dtype(graph.inputs[name].dtype) for name in names}
    states = {name: State(output, storage(dtypes[name]), declared[name]) for name, output in fed_back.items()}
    inputs = {name: declared[name] for name in names if name not in states}
    choosers = [name for name in inputs if name in choosing]

    def compose(builder: MLGraphBuilder, sizes: Sizes, assumptions: Assumptions) -> tuple[dict[str, MLOperand], Any]:
        shapes = {name: tuple(sizes[d] if isinstance(d, str) else d for d in declared[name]) for name in names}
        small = [name for name in choosers if most(prod(shapes[name])) <= SMALL_INPUT]
        values = {name: partial(_assumed, assumptions, name, dtypes[name], shapes[name]) for name in small}
        translation = translate(graph, builder, shapes, values, place, states, checks_inputs)
        for name, each in states.items():
            _check_state(name, each, dtypes[name], translation)
        return translation.outputs, translation._replace(inputs={}, outputs={})

    return OpenModel(graph, tracer_of(compose, context, states, verdict_name(graph)), inputs, states, choosers)


def dimensions_of(graph: OnnxGraph, name: str) -> Dimensions:
    """Give an input's dimensions. One that is open and has no name of its own goes by INPUT:AXIS."""
    shape = graph.inputs[name].shape
    if shape is None:
        raise ValueError(f"input {name!r} declares no shape, not even a rank: give it one in the model")
    # Exporters also write None or -1 for any size at all.
    nameless = [size in ("?", "None") or str(size).startswith("-") for size in shape]
    return tuple(f"{name}:{axis}" if nameless[axis] else size for axis, size in enumerate(shape))


def pair_states(graph: OnnxGraph, patterns: Mapping[str, str]) -> dict[str, str]:
    """Map each state's input to its output. `patterns` maps outputs to inputs, and a * in both is the same text."""
    if not isinstance(patterns, Mapping) or not all(isinstance(x, str) for pair in patterns.items() for x in pair):
        raise TypeError(f"state must map the names of outputs to those of inputs, not be {patterns!r}")
    outputs, pairs = [name for name, _ in graph.outputs], dict[str, str]()
    for source, destination in patterns.items():
        if source.count("*") != destination.count("*"):
            raise ValueError(f"state {source!r} and its input {destination!r} must have as many * as each other")
        pattern = re.compile("(.*)".join(map(re.escape, source.split("*"))), re.DOTALL)
        matches = list(filter(None, map(pattern.fullmatch, outputs)))
        if not matches:
            raise ValueError(f"state {source!r} matches no output: the model has {outputs}")
        for match in matches:
            name = "".join(map(str.__add__, destination.split("*"), [*match.groups(), ""]))
            if name not in graph.inputs:
                raise ValueError(f"state {match[0]!r} has no input {name!r}: the model has {list(graph.inputs)}")
            if name in pairs or match[0] in pairs.values():
                raise ValueError(f"output {match[0]!r} or input {name!r} is in two states")
            pairs[name] = match[0]
    return pairs


def value_names(name: str, count: int) -> list[str]:
    """Name the elements of an input, as conditions do. A float counts as the integer of its bits."""
    return [f"{name}[{index}]" for index in range(count)]


def values_of_input(name: str, array: Array) -> dict[str, int]:
    numbers = array.astype(array.dtype.name).view(_as_integers(array.dtype)).ravel().tolist()
    return dict(zip(value_names(name, array.size), numbers, strict=True))


def _assumed(assumptions: Assumptions, name: str, dtype: DType, shape: tuple[int, ...]) -> Array:
    numbers = [assumptions.value_of(Expression.named(each)) for each in value_names(name, prod(shape))]
    return np.array(numbers, _as_integers(dtype)).view(dtype).reshape(shape)


def _as_integers(dtype: DType) -> DType:
    return np.dtype(f"{'i' if dtype.kind == 'i' else 'u'}{dtype.itemsize}")


def _check_state(name: str, state: State, dtype: DType, translation: Translation) -> None:
    if state.output in translation.empty:
        return
    found = translation.dtypes[state.output]
    shape = translation.outputs[state.output].shape if found == dtype else ()
    if found != dtype or not feeds.fits(shape, state.dimensions):
        raise ValueError(
            f"output {state.output!r} ({f'{found} {list(shape)}' if found == dtype else found}) cannot be the state"
            f" {name!r}, which is {dtype} [{', '.join(map(str, state.dimensions))}]"
        )
