"""The JavaScript of an export: the polyfill's own players and a loader, each entry point joined into one module.

A bundler would need Node. These modules import only named exports of their neighbours, so joining them is enough.
"""

import json
import re
from collections.abc import Collection, Mapping

from .. import shipped
from ..ir.types import Descriptor
from .format import Json

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(.+)";\n', re.MULTILINE)
_NOTICE = "// Written by webnn-py, under the Apache License 2.0. Edit nothing here: export again.\n"


def index(manifest: Json, worker_name: str) -> bytes:
    """Each URL is spelled out, which is how a bundler such as Vite finds the files."""
    names = [worker_name, manifest["weights"]["file"], *(plan["file"] for plan in manifest["plans"])]
    urls = "".join(f"  {json.dumps(name)}: new URL({json.dumps(f'./{name}')}, import.meta.url),\n" for name in names)
    return (
        f"{_NOTICE}\nconst MANIFEST = {json.dumps(manifest, indent=2)};\n\nconst URLS = {{\n{urls}}};\n\n"
        f"export const load = (options) => loadExport(MANIFEST, URLS, URLS[{json.dumps(worker_name)}], options);\n\n"
        f"{_joined('export-loader.js', set())}"
    ).encode()


def worker() -> bytes:
    return f"{_NOTICE}\n{_joined('wasm-worker.js', set())}".encode()


def declarations(
    inputs: Mapping[str, Descriptor], declared: Collection[str], outputs: Mapping[str, Descriptor]
) -> bytes:
    """Type `load` with the graph's own names. `declared` may have inputs that no output reads."""

    def members(ports: Mapping[str, Descriptor]) -> str:
        return "".join(f'  /** {port} */\n  {json.dumps(name)}: "{port.data_type}";\n' for name, port in ports.items())

    unused = " | ".join(json.dumps(name) for name in sorted(declared) if name not in inputs) or "never"
    return (
        f"{_NOTICE}\n{shipped.read('runtime/export-loader.d.mts').decode()}\n"
        f"type Inputs = {{\n{members(inputs)}}};\n\ntype Outputs = {{\n{members(outputs)}}};\n\n"
        f"export declare function load(options?: LoadOptions): Promise<Graph<Inputs, Outputs, {unused}>>;\n"
    ).encode()


def _joined(name: str, included: set[str]) -> str:
    """Return a module of runtime/, after all that it imports."""
    if name in included:
        return ""
    included.add(name)
    source = shipped.read(f"runtime/{name}").decode().replace("\r\n", "\n")
    imported = "".join(_joined(other, included) for other in _IMPORT.findall(source))
    return imported + re.sub(r"^export ", "", _IMPORT.sub("", source), flags=re.MULTILINE) + "\n"
