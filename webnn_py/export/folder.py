"""The files of an export."""

import hashlib
import warnings
from collections.abc import Sequence
from pathlib import Path

from ..compiler.open.tracing import Tracer
from ..folders import check_folder, write_folder
from ..stored import format
from ..stored.cases import Case, Signature, inputs_of, outputs_of, write_cases
from . import scripts
from .constants import Read, Weights
from .cover import capacities_of, cover, largest_served
from .plans import Wanted, compile_plans

_RECORD = ".webnn-py-export.json"  # its own, so that a bundle can be in the same folder


def export(tracer: Tracer, signature: Signature, read: Read, folder: Path) -> None:
    """Each of the tracer's traces has a `Note`. `read` gives the bytes of a constant."""
    check_folder(folder)
    cases = cover(tracer, signature)
    capacities = capacities_of(cases, signature)
    _check_served(cases, any(capacities), signature)

    weights, wanted = Weights(read), list[Wanted]()
    for case, tiers in zip(cases, capacities, strict=True):
        if case.trace and tiers:
            numbers = weights.add(case.trace)
            wanted += (Wanted(case.trace.graph, each, numbers) for each in tiers)
    contents = weights.contents
    devices = compile_plans(wanted, signature.rooms, len(contents))

    files: dict[str, bytes] = {}

    def add(stem: str, suffix: str, data: bytes) -> format.Json:
        """A file is named by its content, so no cache can mix the files of two exports."""
        name = f"{stem}-{hashlib.sha256(data).hexdigest()[:12]}{suffix}"
        files[name] = data
        return format.file_entry(name, data)

    parts, places = format.weights_files(contents)
    stored = [add("weights", ".safetensors", data) | {"header": header} for data, header in parts]
    plans, counts = [], list(map(len, capacities))
    for compiled in devices:
        data = write_cases(signature, cases, counts, compiled, places, lambda stage: add("run", ".json", stage))
        plans.append(add(compiled.kind, ".json", data) | {"kind": compiled.kind, "needs": compiled.needs})
    worker = add("worker", ".mjs", scripts.worker())["file"]
    index = scripts.index(format.manifest(stored, plans), worker, list(files))
    files["index.d.mts"] = scripts.declarations(signature, inputs_of(signature, cases), outputs_of(signature, cases))
    files["index.mjs"] = index  # last, since it is the switch to the new files
    write_folder(folder, files, _RECORD, index="index.mjs")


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
