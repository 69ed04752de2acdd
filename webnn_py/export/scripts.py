"""The JavaScript of an export: its entry point and its worker, around what js_shim has built."""

import json
from collections.abc import Iterable, Mapping

from .. import built
from ..stored.cases import Port, Signature
from ..stored.format import Json

_NOTICE = "// Written by webnn-py, under the Apache License 2.0. Edit nothing here: export again.\n"


def index(manifest: Json, worker_name: str, names: Iterable[str]) -> bytes:
    """The URL of each name is spelled out, which is how a bundler such as Vite finds the files.

    They are made only when asked for, since a bundler that empties import.meta makes them throw.
    """
    urls = "".join(f"  {json.dumps(name)}: new URL({json.dumps(f'./{name}')}, import.meta.url),\n" for name in names)
    return (
        f"{_NOTICE}\nconst MANIFEST = {json.dumps(manifest, indent=2)};\n\nconst urls = () => ({{\n{urls}}});\n\n"
        "export const load = (options) =>\n"
        f"  runtime.loadExport({{ manifest: MANIFEST, worker: {json.dumps(worker_name)}, urls }}, options);\n\n"
        f"{built.text('export/runtime.js')}"
    ).encode()


def onnxruntime(worker_name: str) -> bytes:
    """The module that stands in for onnxruntime-web under transformers.js. It knows of no one model."""
    urls = f"() => ({{ [worker]: new URL({json.dumps(f'./{worker_name}')}, import.meta.url) }})"
    return (
        f"{_NOTICE}\n{built.text('export/onnxruntime.js')}\n"
        f"const worker = {json.dumps(worker_name)};\nconst urls = {urls};\n\n"
        "export const InferenceSession = runtime.sessionsWith({ worker, urls });\n"
        "export const Tensor = runtime.Tensor;\nexport const env = runtime.env;\n"
    ).encode()


def worker() -> bytes:
    """By its last line, folder.js knows that it came whole."""
    return f'{_NOTICE}\n{built.text("polyfill/webnn-worker.mjs")}export const end = "The worker ends here.";\n'.encode()


def declarations(signature: Signature, inputs: Mapping[str, Port], outputs: Mapping[str, Port]) -> bytes:
    """Type `load` with the graph's own names. `inputs` are those that a run needs."""

    def members(ports: Mapping[str, Port]) -> str:
        return "".join(
            f'  /** {said(port)} */\n  {json.dumps(name)}: "{port.data_type}";\n' for name, port in ports.items()
        )

    def said(port: Port) -> str:
        ranges = {name: ends for name, ends in signature.ranges.items() if name in port.dimensions}
        text = "".join([str(port), *(f"; {name} is {low}..{high}" for name, (low, high) in ranges.items())])
        return text.replace("*/", "* /")

    def union(names: Iterable[str]) -> str:
        return " | ".join(map(json.dumps, sorted(names))) or "never"

    names = f"Inputs, Outputs, {union(signature.inputs.keys() - inputs.keys())}"
    opened = (name for name, port in inputs.items() if not signature.ranges.keys().isdisjoint(port.dimensions))
    graph = f"OpenGraph<{names}, {union(opened)}>" if signature.ranges else f"Graph<{names}>"
    return (
        f"{_NOTICE}\n{built.text('export/public.d.mts')}\n"
        f"type Inputs = {{\n{members(inputs)}}};\n\ntype Outputs = {{\n{members(outputs)}}};\n\n"
        f"export declare function load(options?: LoadOptions): Promise<{graph}>;\n"
    ).encode()
