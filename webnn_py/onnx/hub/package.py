"""An export as the files that transformers.js downloads: an ONNX model of one node, and its external data.

js_shim/src/onnxruntime/package.js reads them.
"""

import gzip
import json
from collections.abc import Mapping
from math import ceil
from typing import Any

from onnx import helper

from ..export import Stored
from ..graph import OnnxGraph, Port

DOMAIN = "webnn-py"
_MOST_EXTERNAL_FILES = 100  # that the library takes for one model


def package(file: str, graph: OnnxGraph, ports: Mapping[str, Any], stored: Stored) -> dict[str, bytes]:
    """Return the external data, and last the model. `ports` describes the inputs and the outputs for the session."""
    weights = [entry["file"] for entry in stored.manifest["weights"]]
    external: dict[str, bytes] = {}
    weights_at = {}
    together = ceil(len(weights) / _MOST_EXTERNAL_FILES)
    for place, name in enumerate(weights):
        holder = f"{file}_data_{place // together}" if place >= together else f"{file}_data"
        weights_at[name] = holder, len(external.get(holder, b""))
        external[holder] = external.get(holder, b"") + stored.files[name]

    plans, plans_at = bytearray(), {}
    for name in sorted(stored.files.keys() - weights):
        packed = gzip.compress(stored.files[name], mtime=0)
        plans_at[name] = len(plans), len(packed)
        plans += packed

    header = {"file": file, "manifest": stored.manifest, **ports, "plans": plans_at, "weights": weights_at}
    inputs = [_declared(each["name"], graph.inputs[each["name"]]) for each in ports["inputs"]]
    outputs = [_declared(each["name"], dict(graph.outputs)[each["name"]]) for each in ports["outputs"]]
    node = helper.make_node(
        "Export",
        [each.name for each in inputs],
        [each.name for each in outputs],
        domain=DOMAIN,
        header=json.dumps(header, separators=(",", ":")),
        plans=bytes(plans),
    )
    whole = helper.make_graph([node], file, inputs, outputs)
    model = helper.make_model(whole, opset_imports=[helper.make_opsetid(DOMAIN, 1)], ir_version=10)
    return {**external, file: model.SerializeToString()}


def _declared(name: str, port: Port) -> Any:
    assert port.dtype is not None
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(port.dtype), port.shape)
