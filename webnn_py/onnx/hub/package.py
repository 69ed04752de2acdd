"""An export as the files that transformers.js downloads: an ONNX model of one node, and its external data.

js_shim/src/onnxruntime/package.js reads them.
"""

import json
from collections.abc import Collection, Mapping
from math import ceil
from typing import Any

import zstandard
from onnx import helper

from ..export import Stored
from ..graph import OnnxGraph, Port

DOMAIN = "webnn-py"
_MOST_EXTERNAL_FILES = 100  # that the library takes for one model
_LEVEL = 19


def package(file: str, graph: OnnxGraph, ports: Mapping[str, Any], stored: Stored) -> dict[str, bytes]:
    """Return the external data, and last the model. `ports` describes the inputs and the outputs for the session.

    The CPU's plans are in the model. Those of GPUs are the last external file, which a CPU's config leaves out.
    """
    weights = [entry["file"] for entry in stored.manifest["weights"]]
    external: dict[str, bytes] = {}
    weights_at = {}
    together = ceil(len(weights) / (_MOST_EXTERNAL_FILES - 1))
    for place, name in enumerate(weights):
        holder = _external_name(file, place // together)
        weights_at[name] = holder, len(external.get(holder, b""))
        external[holder] = external.get(holder, b"") + stored.files[name]

    for_gpus = _external_name(file, len(external))
    held, frames, plans_at = {file: b"", for_gpus: b""}, {}, {}
    for kind, names in _files_by_kind(stored, weights).items():
        holder, plain = file if kind == "wasm" else for_gpus, bytearray()
        for name in names:
            plans_at[name] = kind, len(plain)
            plain += stored.files[name]
        packed = zstandard.compress(plain, _LEVEL)  # A kind's run stages are alike, but too long for gzip to see it.
        frames[kind] = {"file": holder, "offset": len(held[holder]), "size": len(packed), "unpacked": len(plain)}
        held[holder] += packed
    external[for_gpus] = held[for_gpus] or zstandard.compress(b"")

    places = {"frames": frames, "plans": plans_at, "weights": weights_at}
    header = {"file": file, "manifest": stored.manifest, **ports, **places}
    inputs = [_declared(each["name"], graph.inputs[each["name"]]) for each in ports["inputs"]]
    outputs = [_declared(each["name"], dict(graph.outputs)[each["name"]]) for each in ports["outputs"]]
    node = helper.make_node(
        "Export",
        [each.name for each in inputs],
        [each.name for each in outputs],
        domain=DOMAIN,
        header=json.dumps(header, separators=(",", ":")),
        plans=held[file],
    )
    whole = helper.make_graph([node], file, inputs, outputs)
    model = helper.make_model(whole, opset_imports=[helper.make_opsetid(DOMAIN, 1)], ir_version=10)
    return {**external, file: model.SerializeToString()}


def _external_name(file: str, number: int) -> str:
    return f"{file}_data_{number}" if number else f"{file}_data"


def _files_by_kind(stored: Stored, weights: Collection[str]) -> dict[str, list[str]]:
    """Sort the plans, each with the run stages that come before it among the files."""
    kinds = {plan["file"]: plan["kind"] for plan in stored.manifest["plans"]}
    files: dict[str, list[str]] = {}
    kind = ""
    for name in reversed(stored.files):
        if name not in weights:
            kind = kinds.get(name, kind)
            files.setdefault(kind, []).append(name)
    return files


def _declared(name: str, port: Port) -> Any:
    assert port.dtype is not None
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(port.dtype), port.shape)
