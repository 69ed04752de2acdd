"""Run conformance cases through a page's `navigator.ml`."""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from playwright.sync_api import Page

from webnn_py.cpu.packing import Array, from_packed, to_packed
from wpt.cases import Case, check_data_type, to_array

_OPEN = """async ([source, deviceType]) => {
  const { runCase } = await import(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
  return { runCase, context: await navigator.ml.createContext({ deviceType }) };
}"""


class PageContext:
    """An MLContext in a page that has the polyfill."""

    def __init__(self, page: Page, device_type: str) -> None:
        source = (Path(__file__).parent / "page/case.mjs").read_text(encoding="utf-8")
        self._handle = page.evaluate_handle(_OPEN, [source, device_type])
        self.backend: str = self._handle.evaluate("({ context }) => context.backendInfo.backend")

    def run_case(self, case: Case) -> dict[str, Array]:
        """Build and run a case's graph."""
        call = "({ runCase, context }, request) => runCase(context, JSON.parse(request))"
        return outputs_of(case, self._handle.evaluate(call, json.dumps(request_for(case))))


def request_for(case: Case) -> dict[str, Any]:
    """Return what `runCase` takes."""
    return {
        "inputs": [tensor | {"name": name, "data": _pack(tensor)} for name, tensor in case.graph["inputs"].items()],
        "operators": case.graph["operators"],
        "outputs": list(case.graph["expectedOutputs"]),
    }


def outputs_of(case: Case, answer: str) -> dict[str, Array]:
    """Read what `runCase` returned."""
    outputs = {}
    for name, data_type, shape, data in json.loads(answer):
        check_data_type(case, name, data_type)
        outputs[name] = from_packed(zlib.decompress(b64decode(data)), data_type, tuple(shape))
    return outputs


def _pack(tensor: Mapping[str, Any]) -> str:
    packed = to_packed(to_array(tensor), tensor["descriptor"]["dataType"])
    return b64encode(zlib.compress(packed.data, level=1)).decode()
