"""Hold the arrays of a run against the inputs that the model declares."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from .graph import OnnxGraph, Port
from .types import Array, is_float


def required(graph: OnnxGraph, states: Collection[str] = ()) -> list[str]:
    return [name for name in graph.inputs if name not in graph.weights and name not in states]


def checked(graph: OnnxGraph, inputs: Mapping[str, Any], states: Collection[str]) -> dict[str, Array]:
    """Return the inputs as arrays, in the model's order. An input that has an initializer may be left out."""
    if not isinstance(inputs, Mapping):
        raise TypeError(f"the inputs must be a mapping from names to arrays, not {type(inputs).__name__}")
    if kept := [name for name in inputs if name in states]:
        raise TypeError(f"input {kept[0]!r} is a state, which the model keeps: leave it out")
    arrays = checked_some(graph, inputs, states)
    if missing := [f"{name!r} ({graph.inputs[name]})" for name in required(graph, states) if name not in inputs]:
        raise TypeError(f"missing input {', '.join(missing)}")
    return arrays


def checked_some(graph: OnnxGraph, inputs: Mapping[str, Any], states: Collection[str] = ()) -> dict[str, Array]:
    """The same, but any input may be left out."""
    if unknown := [name for name in inputs if name not in graph.inputs]:
        raise TypeError(f"the model has no input {unknown[0]!r}, only {required(graph, states)}")
    return {name: _array(name, inputs[name], port) for name, port in graph.inputs.items() if name in inputs}


def _array(name: str, value: Any, port: Port) -> Array:
    assert port.dtype is not None
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise TypeError(f"input {name!r} is not a rectangular array: {error}") from None
    if array.dtype.name != port.dtype.name and (hasattr(value, "dtype") or array.dtype.kind not in "biuf"):
        raise TypeError(f"input {name!r} is {array.dtype}, but the model takes {port}: use .astype('{port.dtype}')")
    with np.errstate(all="ignore"):
        converted = array.astype(port.dtype, copy=False)
    if converted is not array and not is_float(port.dtype) and not np.array_equal(converted, array):
        raise TypeError(f"input {name!r} has values that {port.dtype} cannot hold")
    if port.shape is not None and not fits(array.shape, port.shape):
        raise TypeError(f"input {name!r} has shape {list(array.shape)}, but the model takes {port}")
    return converted


def fits(shape: tuple[int, ...], declared: tuple[int | str, ...]) -> bool:
    pairs = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(isinstance(wanted, str) or size == wanted for size, wanted in pairs)
