"""The files of an exported hub folder, but for its scripts."""

import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

import numpy as np

from webnn_py import NotSupportedError

from ..export import compile_model
from ..graph import OnnxGraph, read
from .extents import BRANCH, Range, axes_of, branch_check, choose_ranges, states_of
from .layout import choose_dtypes, file_of, other_files, settings
from .package import DOMAIN, package

_VALUES = {"num_logits_to_keep": 1}  # as generate() has them
_LIBRARY = "transformers.js_config"


class Choices(NamedTuple):
    """The command's options. Each holds for all the models that have its name."""

    dtypes: Mapping[str, str]
    dimensions: Mapping[str, Range]
    values: Mapping[str, Any]
    outputs: Collection[str]


def exported_files(folder: Path, choices: Choices, report: Callable[[str], None]) -> dict[str, bytes]:
    """config.json comes last, since it says which of the others to load."""
    dtypes = choose_dtypes(folder, choices.dtypes)
    names = [file_of(*each) for each in dtypes.items()]
    graphs = {name: _read(folder / "onnx" / name) for name in names}
    _refuse_unknown(graphs, choices)
    defaults = choose_ranges(folder, graphs, choices.dimensions)
    files, counts = other_files(folder), {}
    for place, name in enumerate(names, 1):
        report(f"[{place}/{len(names)}] {name}")
        try:
            packed = _export(name, graphs.pop(name), defaults, choices, report)
        except (NotSupportedError, TypeError, ValueError) as error:
            raise ValueError(f"cannot export {name}: {error}") from error
        files |= {f"onnx/{each}": data for each, data in packed.items()}
        counts[name] = len(packed) - 1
    del files["config.json"]
    return files | {"config.json": _config(settings(folder, "config.json"), dtypes, counts)}


def _read(path: Path) -> OnnxGraph:
    graph = read(path)
    if any(node.op.startswith(DOMAIN) for node in graph.nodes):
        raise ValueError(f"{path} is an export already: give the folder that it was made from")
    return graph


def _refuse_unknown(graphs: Mapping[str, OnnxGraph], choices: Choices) -> None:
    inputs = [each for graph in graphs.values() for each in axes_of(graph).items()]
    dimensions = {axis.name for _, axes in inputs for axis in axes if axis}
    places = {f"{name}:{number}" for name, axes in inputs for number in range(len(axes))}
    outputs = {name for graph in graphs.values() for name, _ in graph.outputs}
    for what, given, known in [
        ("open dimension", choices.dimensions.keys() - places, dimensions),
        ("input", choices.values.keys(), {name for name, _ in inputs}),
        ("output", set(choices.outputs), outputs),
    ]:
        if unknown := sorted(given - known):
            raise ValueError(f"no model of the folder has the {what} {unknown[0]!r}, only {sorted(known)}")


def _export(
    file: str, graph: OnnxGraph, defaults: Mapping[str, Range], choices: Choices, report: Callable[[str], None]
) -> dict[str, bytes]:
    states = states_of(graph)
    if kept := [name for name, _ in graph.outputs if name in choices.outputs]:
        graph = graph.with_outputs([*kept, *states])
    values = {name: value for name, value in (_VALUES | dict(choices.values)).items() if name in graph.inputs}
    ranges: dict[str, Range] = {}
    inputs = []
    for name, axes in axes_of(graph).items():
        extents: list[dict[str, Any] | None] = [None] * len(axes)
        for number, axis in enumerate(axes):
            if axis and name not in values:
                label = place if (place := f"{name}:{number}") in choices.dimensions else axis.name
                if ends := choices.dimensions.get(label) or ranges.get(label) or defaults.get(axis.role):
                    ranges[label] = ends
                    extents[number] = {"name": label, "low": ends[0], "high": ends[1]}
        port = graph.inputs[name]
        pinned = {"value": np.ravel(values[name]).astype(float).tolist()} if name in values else {}
        inputs.append({"name": name, "type": str(port.dtype), "shape": port.shape, "extents": extents, **pinned})

    for name, ends in ranges.items():
        report(f"  --dim {quote(name + '=' + '..'.join(map(str, dict.fromkeys(ends))))}")
    for name, value in values.items():
        report(f"  --value {quote(f'{name}={json.dumps(value)}')}")
    if states:
        report(f"  {len(states)} caches stay on the device")
    check = None if BRANCH in values else branch_check(graph, ranges)
    stored = compile_model(graph, ranges, values=values, state=states, check=check, report=lambda x: report(f"  {x}"))
    outputs = [{"name": name, "type": str(port.dtype)} for name, port in graph.outputs]
    return package(file, graph, {"inputs": inputs, "outputs": outputs}, stored)


def _config(config: Mapping[str, Any], dtypes: Mapping[str, str], counts: Mapping[str, int]) -> bytes:
    """Have the library ask for just these files. A CPU does without each model's last, which has the GPUs' plans."""
    on_cpu = {"use_external_data_format": {name: count - 1 for name, count in counts.items()}}
    ours = {"dtype": dtypes, "use_external_data_format": counts, "device_config": {"wasm": on_cpu, "cpu": on_cpu}}
    return json.dumps({**config, _LIBRARY: {**config.get(_LIBRARY, {}), **ours}}, indent=2).encode()
