"""Conformance cases as data: read them, run them through the Python API, and judge a result.

docs/conformance.md describes the format.
"""

import json
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import webnn_py as webnn
from webnn_py.cpu.packing import Array, numpy_type
from webnn_py.ops.declare import snake_case

_SPECIAL = {"NaN": np.nan, "Infinity": np.inf, "-Infinity": -np.inf, "-0": -0.0}


class Case(NamedTuple):
    file: str
    name: str
    tolerance: dict[str, Any]
    graph: dict[str, Any]


def load_cases(folder: Path) -> list[Case]:
    """Read every JSON file in and below a folder."""
    files = sorted(folder.rglob("*.json"))
    if not files:
        raise FileNotFoundError(f"there are no conformance cases (*.json) in {folder}")
    return [case for file in files for case in _read(file)]


def _read(file: Path) -> list[Case]:
    try:
        entries = json.loads(file.read_text(encoding="utf-8-sig"))
        return [Case(file.stem, entry["name"], entry["tolerance"], entry["graph"]) for entry in entries]
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{file} is not a list of {{name, tolerance, graph}}: {error!r}") from None


def decode(value: Any) -> Any:
    """Turn the strings that stand for special floats and for 64-bit integers into numbers."""
    if isinstance(value, str) and value.endswith("n") and value[:-1].lstrip("-").isdigit():
        return int(value[:-1])
    return _SPECIAL.get(value, value) if isinstance(value, str) else value


def to_array(tensor: Mapping[str, Any], dtype: Any = None) -> Array:
    """Round a tensor's data to its type. One number fills the whole tensor."""
    descriptor, data = tensor["descriptor"], tensor["data"]
    dtype = dtype or numpy_type(descriptor["dataType"])
    with np.errstate(over="ignore"):
        if not isinstance(data, list):
            return np.full(descriptor["shape"], decode(data), dtype)
        count = prod(descriptor["shape"])
        return np.array([decode(value) for value in data[:count]], dtype).reshape(descriptor["shape"])


def build_operands(builder: webnn.MLGraphBuilder, graph: Mapping[str, Any]) -> dict[str, webnn.MLOperand]:
    """Make a graph's calls, and return every operand by name."""
    operands = {}
    for name, tensor in graph["inputs"].items():
        data_type, shape = tensor["descriptor"]["dataType"], tensor["descriptor"]["shape"]
        if tensor.get("constant"):
            operands[name] = builder.constant(to_array(tensor), data_type=data_type)
        else:
            operands[name] = builder.input(name, data_type=data_type, shape=shape)

    def resolve(value: Any) -> Any:
        if isinstance(value, list):
            return [resolve(item) for item in value]
        return operands[value] if isinstance(value, str) and value in operands else decode(value)

    for call in graph["operators"]:
        pairs = [pair for argument in call["arguments"] for pair in argument.items()]
        positional = [resolve(value) for key, value in pairs if key != "options"]
        options = {snake_case(key): resolve(value) for key, value in dict(pairs).get("options", {}).items()}
        result = getattr(builder, snake_case(call["name"]))(*positional, **options)
        names = call["outputs"]
        operands.update(zip(names, result, strict=False) if isinstance(names, list) else [(names, result)])
    return operands


def run_case(context: webnn.MLContext, case: Case) -> dict[str, Array]:
    """Build and run a case's graph."""
    builder = webnn.MLGraphBuilder(context)
    operands = build_operands(builder, case.graph)
    outputs = {name: operands[name] for name in case.graph["expectedOutputs"]}
    for name, operand in outputs.items():
        check_data_type(case, name, operand.data_type)
    feeds = {name: to_array(tensor) for name, tensor in case.graph["inputs"].items() if not tensor.get("constant")}
    return context.compute(builder.build(outputs), feeds)


def check_data_type(case: Case, name: str, data_type: str) -> None:
    """Check an output's type while that is known: as an array, a 4-bit type looks like an 8-bit one."""
    expected = case.graph["expectedOutputs"][name]["descriptor"]["dataType"]
    if data_type != expected:
        raise AssertionError(f"{name} is {data_type}, not {expected}")


def ulp_distance(actual: Array, expected: Array) -> Array:
    """Count the representable values between floats. The zeros are equal, and NaN equals only NaN."""

    def rank(x: Array) -> Array:
        magnitude = np.abs(x).view(f"i{x.itemsize}").astype(np.int64)
        return np.where(np.signbit(x), -magnitude, magnitude)

    either, both = np.isnan(actual) | np.isnan(expected), np.isnan(actual) & np.isnan(expected)
    return np.where(both, 0, np.where(either, 2**62, np.abs(rank(actual) - rank(expected))))


def check_outputs(case: Case, outputs: Mapping[str, Array]) -> None:
    """Raise AssertionError unless every output is within the case's tolerance."""
    metric, allowed = case.tolerance["metricType"], case.tolerance["value"]
    for name, tensor in case.graph["expectedOutputs"].items():
        actual = outputs[name]
        floats = actual.dtype.kind == "f"
        expected = to_array(tensor, None if floats else object)
        if actual.shape != expected.shape or actual.dtype != numpy_type(tensor["descriptor"]["dataType"]):
            raise AssertionError(f"{name} is {actual.dtype} {actual.shape}, not {tensor['descriptor']}")
        differing = np.flatnonzero(actual != expected)
        got, wanted = actual.ravel()[differing], expected.ravel()[differing]
        if not floats:
            distance = np.abs(got.astype(object) - wanted)
        elif metric == "ULP":
            distance = ulp_distance(got, wanted)
        else:
            distance = np.where(np.isnan(got) & np.isnan(wanted), 0, np.abs(got.astype(np.float64) - wanted))
        for index in np.flatnonzero(~(distance <= allowed).astype(bool))[:1]:
            raise AssertionError(
                f"{name}[{differing[index]}] is {got[index]}, not {wanted[index]}: "
                f"off by {distance[index]}, where {allowed} {metric} is allowed"
            )
