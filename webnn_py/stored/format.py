"""Write a plan in the stored format, and read it back. docs/export.md defines the format.

Every field is named here on purpose: the compiler's own records may change, but what was written must still open.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from ..compiler.constants import Derived
from ..compiler.plan import Plan, Stage, Target
from ..compiler.routine import Routine, Step
from ..ir.types import Descriptor
from ..wasm.module import Module
from ..wasm.target import WasmTarget
from ..wgsl.shader import Shader
from ..wgsl.target import WgslTarget

VERSION = 1

Json = dict[str, Any]


class Place(NamedTuple):
    """Where a constant's bytes are in the weights file."""

    offset: int
    size: int


def weights_header(sizes: Sequence[int]) -> tuple[bytes, list[Place]]:
    """Return the start of a safetensors file for constants of these sizes, and where each of them then goes."""
    starts = list(accumulate(sizes, initial=0))
    tensors = {
        str(number): {"dtype": "U8", "shape": [size], "data_offsets": starts[number : number + 2]}
        for number, size in enumerate(sizes)
    }
    text = to_bytes(tensors)
    text += b" " * (-len(text) % 8)
    header = len(text).to_bytes(8, "little") + text
    return header, [Place(len(header) + start, size) for start, size in zip(starts, sizes, strict=False)]


def kind_of(target: Target[Any]) -> str:
    """Name the kind of device that a target stands for."""
    return f"wgsl-{target.tuning}" if isinstance(target, WgslTarget) else "wasm"


def offers_of(target: Target[Any]) -> dict[str, int]:
    """Return the most that a plan may need of such a device."""
    if isinstance(target, WasmTarget):
        return {"relaxedSimd": int(target.relaxed)}
    assert isinstance(target, WgslTarget)
    return target.offers()


def needs_of(plan: Plan[Any]) -> dict[str, int]:
    """Return what a plan uses of its target's offer. It runs on any device of its kind that has as much."""
    if not isinstance(plan.target, WgslTarget):
        return offers_of(plan.target)
    return plan.target.needs([stage.routine for stage in plan.stages])


def file_entry(name: str, data: bytes) -> Json:
    return {"file": name, "size": len(data), "crc32": zlib.crc32(data)}


def plan_entry(name: str, data: bytes, plan: Plan[Any]) -> Json:
    return file_entry(name, data) | {"kind": kind_of(plan.target), "needs": needs_of(plan)}


def manifest(weights: Json, plans: Iterable[Json]) -> Json:
    return {"version": VERSION, "weights": weights, "plans": list(plans)}


def write_plan(
    plan: Plan[Any],
    places: Mapping[int, Place],
    unused_inputs: Collection[str],
    errors: Mapping[str, Sequence[str]] | None = None,
) -> bytes:
    """`places` has each constant that the plan does not derive, by its number. Equal ones may be in one place.

    `errors` has the messages of each output that reports a failed run.
    """
    derived = [result.number for _, results in plan.setup for result in results]
    stored = {number: places[number] for stage in plan.stages for number in {*stage.constants}.difference(derived)}
    weights = {place: index for index, place in enumerate(sorted({*stored.values()}))}
    renumbered = {number: weights[place] for number, place in stored.items()}
    renumbered |= {number: index for index, number in enumerate(derived, len(weights))}

    def write_stage(stage: Stage[Any]) -> Json:
        return {"constants": [renumbered[number] for number in stage.constants], **_write_routine(stage.routine)}

    outputs = _write_ports(plan.outputs)
    for port in outputs:
        if errors and port["name"] in errors:
            port["errors"] = list(errors[port["name"]])
    document = {
        "inputs": _write_ports(plan.inputs),
        "unusedInputs": sorted(unused_inputs),
        "outputs": outputs,
        "weights": [{"offset": place.offset, "size": place.size} for place in weights],
        "setup": [{"results": [each.size for each in results], **write_stage(stage)} for stage, results in plan.setup],
        "run": write_stage(plan.run),
    }
    return to_bytes(document)


def read_plan(text: str, target: Target[Any]) -> tuple[Plan[Any], list[Place], set[str]]:
    """Return a plan, the places of its first constants in the weights file, and its unused inputs."""
    document = json.loads(text)
    setup, first = [], len(document["weights"])
    for stage in document["setup"]:
        results = [Derived(number, size, "", ()) for number, size in enumerate(stage["results"], first)]
        setup.append((_read_stage(stage), results))
        first += len(results)
    inputs, outputs = _read_ports(document["inputs"]), _read_ports(document["outputs"])
    plan = Plan(target, inputs, outputs, setup, _read_stage(document["run"]))
    places = [Place(weight["offset"], weight["size"]) for weight in document["weights"]]
    return plan, places, set(document["unusedInputs"])


def to_bytes(document: Json) -> bytes:
    return json.dumps(document, separators=(",", ":")).encode()


def _write_ports(ports: Mapping[str, Descriptor]) -> list[Json]:
    return [{"name": name, "dataType": port.data_type, "shape": port.shape} for name, port in ports.items()]


def _read_ports(ports: list[Json]) -> dict[str, Descriptor]:
    return {port["name"]: Descriptor(port["dataType"], tuple(port["shape"])) for port in ports}


def _write_routine(routine: Routine[Any]) -> Json:
    code: Json
    if isinstance(routine.kernels[0], Shader):
        code = {"shaders": [{"code": shader.code, "bindings": shader.bindings} for shader in routine.kernels]}
    else:
        module = Module.of(routine.kernels)
        code = {"module": b64encode(module.binary).decode(), "memoryFlags": module.memory_flags}
    steps = [
        {
            "name": step.name,
            "operators": step.operators,
            "kernel": step.kernel,
            "parameters": step.parameters,
            "bindings": step.bindings,
            "grid": step.grid,
            "submits": step.submits,
        }
        for step in routine.steps
    ]
    return {"scratch": routine.scratch, "parameters": b64encode(routine.parameters).decode(), "steps": steps, **code}


def _read_stage(stage: Json) -> Stage[Any]:
    kernels: list[Any]
    if "shaders" in stage:
        kernels = [Shader(code=shader["code"], bindings=tuple(shader["bindings"])) for shader in stage["shaders"]]
    else:
        kernels = [Module(b64decode(stage["module"]), stage["memoryFlags"])]
    steps = [
        Step(
            name=step["name"],
            operators=tuple(step["operators"]),
            kernel=step["kernel"],
            parameters=tuple(step["parameters"]),
            bindings=tuple(map(tuple, step["bindings"])),
            grid=tuple(step["grid"]),
            submits=step["submits"],
        )
        for step in stage["steps"]
    ]
    routine = Routine(kernels=kernels, steps=steps, parameters=b64decode(stage["parameters"]), scratch=stage["scratch"])
    return Stage(routine, stage["constants"])
