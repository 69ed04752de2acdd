"""The JavaScript of an export: its entry point and its worker, around what js_shim has built."""

import json
from collections.abc import Collection, Mapping

from .. import built
from ..ir.types import Descriptor
from ..stored.format import Json

_NOTICE = "// Written by webnn-py, under the Apache License 2.0. Edit nothing here: export again.\n"


def index(manifest: Json, worker_name: str) -> bytes:
    """Each URL is spelled out, which is how a bundler such as Vite finds the files.

    They are made only when asked for, since a bundler that empties import.meta makes them throw.
    """
    names = [worker_name, manifest["weights"]["file"], *(plan["file"] for plan in manifest["plans"])]
    urls = "".join(f"  {json.dumps(name)}: new URL({json.dumps(f'./{name}')}, import.meta.url),\n" for name in names)
    return (
        f"{_NOTICE}\nconst MANIFEST = {json.dumps(manifest, indent=2)};\n\nconst urls = () => ({{\n{urls}}});\n\n"
        "export const load = (options) =>\n"
        f"  runtime.loadExport({{ manifest: MANIFEST, worker: {json.dumps(worker_name)}, urls }}, options);\n\n"
        f"{built.text('export/runtime.js')}"
    ).encode()


def worker() -> bytes:
    """By its last line, folder.js knows that it came whole."""
    return f'{_NOTICE}\n{built.text("polyfill/webnn-worker.mjs")}export const end = "The worker ends here.";\n'.encode()


def declarations(
    inputs: Mapping[str, Descriptor], declared: Collection[str], outputs: Mapping[str, Descriptor]
) -> bytes:
    """Type `load` with the graph's own names. `declared` may have inputs that no output reads."""

    def members(ports: Mapping[str, Descriptor]) -> str:
        return "".join(f'  /** {port} */\n  {json.dumps(name)}: "{port.data_type}";\n' for name, port in ports.items())

    unused = " | ".join(json.dumps(name) for name in sorted(declared) if name not in inputs) or "never"
    return (
        f"{_NOTICE}\n{built.text('export/public.d.mts')}\n"
        f"type Inputs = {{\n{members(inputs)}}};\n\ntype Outputs = {{\n{members(outputs)}}};\n\n"
        f"export declare function load(options?: LoadOptions): Promise<Graph<Inputs, Outputs, {unused}>>;\n"
    ).encode()
