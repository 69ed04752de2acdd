"""The files of an export."""

import hashlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..compiler.open.tracing import Tracer
from ..folders import write_folder
from ..stored import format
from ..stored.cases import Case, Signature, inputs_of, outputs_of, write_cases
from . import scripts
from .constants import Read, Weights
from .cover import capacities_of, cover, largest_served
from .plans import Wanted, compile_plans

_RECORD = ".webnn-py-export.json"  # its own, so that a bundle can be in the same folder
_HUB_RECORD = ".webnn-py-hub.json"


class Stored(NamedTuple):
    """A compiled graph, with no scripts yet."""

    manifest: format.Json
    files: dict[str, bytes]
    declarations: bytes


def compile_export(tracer: Tracer, signature: Signature, read: Read, report: Callable[[str], None]) -> Stored:
    """Each of the tracer's traces has a `Note`. `read` gives the bytes of a constant, and `report` takes progress."""
    cases = cover(tracer, signature)
    capacities = capacities_of(cases, signature)
    _check_served(cases, any(capacities), signature)

    weights, wanted = Weights(read), list[Wanted]()
    for case, tiers in zip(cases, capacities, strict=True):
        if case.trace and tiers:
            numbers = weights.add(case.trace)
            wanted += (Wanted(case.trace.graph, each, numbers) for each in tiers)
    contents = weights.contents
    devices = compile_plans(wanted, signature.rooms, len(contents), report)

    files: dict[str, bytes] = {}

    def add(stem: str, suffix: str, data: bytes) -> format.Json:
        name = _named(stem, suffix, data)
        files[name] = data
        return format.file_entry(name, data)

    parts, places = format.weights_files(contents)
    stored = [add("weights", ".safetensors", data) | {"header": header} for data, header in parts]
    plans, counts = [], list(map(len, capacities))
    for compiled in devices:
        data = write_cases(signature, cases, counts, compiled, places, lambda stage: add("run", ".json", stage))
        plans.append(add(compiled.kind, ".json", data) | {"kind": compiled.kind, "needs": compiled.needs})
    declarations = scripts.declarations(signature, inputs_of(signature, cases), outputs_of(signature, cases))
    return Stored(format.manifest(stored, plans), files, declarations)


def write_export(stored: Stored, folder: Path) -> None:
    worker, script = _worker()
    files = stored.files | {worker: script}
    index = scripts.index(stored.manifest, worker, list(files))
    files["index.d.mts"] = stored.declarations
    files["index.mjs"] = index  # last, since it is the switch to the new files
    write_folder(folder, files, _RECORD, index="index.mjs")


def write_hub_export(files: Mapping[str, bytes], folder: Path) -> None:
    """Write a model for transformers.js, and the module that runs it."""
    worker, script = _worker()
    if large := [name for name, data in files.items() if len(data) > format.LARGEST_FILE]:
        caveat = f"webnn-py: transformers.js cannot take {', '.join(large)} in parts, so that is over 24 MiB"
        warnings.warn(f"{caveat}, which some hosts refuse", RuntimeWarning, stacklevel=2)
    write_folder(folder, {worker: script, "onnxruntime.mjs": scripts.onnxruntime(worker), **files}, _HUB_RECORD)


def _worker() -> tuple[str, bytes]:
    script = scripts.worker()
    return _named("worker", ".mjs", script), script


def _named(stem: str, suffix: str, data: bytes) -> str:
    """A file is named by its content, so no cache can mix the files of two exports."""
    return f"{stem}-{hashlib.sha256(data).hexdigest()[:12]}{suffix}"


def _check_served(cases: Sequence[Case], any_plan: bool, signature: Signature) -> None:
    """Some sizes may be refused, as when two should agree. It is a mistake if all are, or the top of a range."""
    if cases[0].refusal:
        raise cases[0].refusal
    if not any_plan:
        raise ValueError("no run would fit in the states: give the dimension along which they grow a range, from 0")
    for name, (_, high) in signature.ranges.items():
        if name not in signature.held and (largest := largest_served(name, cases, signature)) < high:
            caveat = f"webnn-py: the range of {name!r} ends at {high}, but the graph takes at most {largest}"
            warnings.warn(caveat, RuntimeWarning, stacklevel=5)
