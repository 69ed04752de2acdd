"""The files of an export."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from ..folders import check_folder, write_folder
from ..ir.graph import Graph
from ..ir.node import Node
from ..stored import format
from . import scripts
from .plans import compile_plans

_RECORD = ".webnn-py-export.json"  # its own, so that a bundle can be in the same folder


def export(
    outputs: Mapping[str, Node],
    input_names: Collection[str],
    read: Callable[[int], bytes],
    folder: Path,
    errors: Mapping[str, Sequence[str]],
) -> None:
    """`read` gives the bytes of a constant, by its number. `errors` has messages for the outputs that reject a run."""
    _check_errors(errors, outputs)
    check_folder(folder)
    plans = compile_plans(outputs)
    weights, places = _weights(outputs, read)
    weights_name = _named_by_content("weights", ".safetensors", weights)
    files, entries = {weights_name: weights}, []
    for plan in plans:
        data = format.write_plan(plan, places, set(input_names) - plan.inputs.keys(), errors)
        name = _named_by_content(format.kind_of(plan.target), ".json", data)
        files[name] = data
        entries.append(format.plan_entry(name, data, plan))
    worker = scripts.worker()
    worker_name = _named_by_content("worker", ".mjs", worker)
    manifest = format.manifest(format.file_entry(weights_name, weights), entries)
    files[worker_name] = worker
    shown = {name: port for name, port in plans[0].outputs.items() if name not in errors}
    files["index.d.mts"] = scripts.declarations(plans[0].inputs, set(input_names), shown)
    files["index.mjs"] = scripts.index(manifest, worker_name)  # last, since it is the switch to the new files
    write_folder(folder, files, _RECORD, index="index.mjs")


def _check_errors(errors: Mapping[str, Sequence[str]], outputs: Mapping[str, Node]) -> None:
    if not isinstance(errors, Mapping):
        raise TypeError(f"errors must map names of outputs to lists of messages, not be a {type(errors).__name__}")
    for name, messages in errors.items():
        if name not in outputs or (outputs[name].data_type, outputs[name].shape) != ("int32", ()):
            raise TypeError(f"errors names {name!r}, which must be an output, and an int32 scalar")
        if not isinstance(messages, list | tuple) or not all(isinstance(each, str) and each for each in messages):
            raise TypeError(f"errors must have a list of messages for {name!r}, not {messages!r}")


def _weights(outputs: Mapping[str, Node], read: Callable[[int], bytes]) -> tuple[bytes, dict[int, format.Place]]:
    """Return the weights file, which has each distinct constant once, and the place of each by its number."""
    distinct: dict[bytes, int] = {}
    numbers = [constant.number for constant in Graph.of(outputs.values()).constants]
    indices = {number: distinct.setdefault(read(number), len(distinct)) for number in numbers}
    header, places = format.weights_header([len(data) for data in distinct])
    return b"".join([header, *distinct]), {number: places[index] for number, index in indices.items()}


def _named_by_content(stem: str, suffix: str, data: bytes) -> str:
    """No cache can then mix the files of two exports."""
    return f"{stem}-{hashlib.sha256(data).hexdigest()[:12]}{suffix}"
