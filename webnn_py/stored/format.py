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

VERSION = 2
LARGEST_FILE = 24 * 2**20  # of weights. Some static hosts refuse more than 25 MiB.
_HEADER_BYTES = 96  # at most, for each tensor in such a file, and once more for the whole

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


def weights_files(constants: Sequence[bytes]) -> tuple[list[tuple[bytes, int]], list[Place]]:
    """Return safetensors files, each with the length of its header, and where each constant is among their data.

    A constant that does not fit goes on in the next file, from a multiple of 4 bytes.
    """
    files: list[list[memoryview]] = [[]]
    used = _HEADER_BYTES
    for constant in constants:
        rest = memoryview(constant)
        while rest:
            room = (LARGEST_FILE - used - _HEADER_BYTES) // 4 * 4
            if room <= 0:
                files.append([])
                used = _HEADER_BYTES
                continue
            files[-1].append(rest[:room])
            used, rest = used + _HEADER_BYTES + len(rest[:room]), rest[room:]
    headers = [weights_header([len(piece) for piece in pieces])[0] for pieces in files]
    joined = [(b"".join([header, *pieces]), len(header)) for header, pieces in zip(headers, files, strict=True)]
    starts = accumulate(map(len, constants), initial=0)
    return joined, [Place(start, len(constant)) for start, constant in zip(starts, constants, strict=False)]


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


def manifest(weights: Json | list[Json], plans: Iterable[Json]) -> Json:
    return {"version": VERSION, "weights": weights, "plans": list(plans)}


class Numbering:
    """The stored numbers of some stages' constants: first the weights, as they lie, and then what set-up derives."""

    def __init__(
        self,
        setup: Sequence[tuple[Stage[Any], list[Derived]]],
        runs: Sequence[Stage[Any]],
        places: Mapping[int, Place],
    ) -> None:
        """`places` has each constant that is not derived, by its number. Equal ones may be in one place."""
        derived = [result.number for _, results in setup for result in results]
        taken = {number for stage in [*(stage for stage, _ in setup), *runs] for number in stage.constants}
        stored = {number: places[number] for number in taken.difference(derived)}
        self._setup, self._weights = setup, {place: index for index, place in enumerate(sorted({*stored.values()}))}
        self._numbers = {number: self._weights[place] for number, place in stored.items()}
        self._numbers |= {number: index for index, number in enumerate(derived, len(self._weights))}
        self.kept = sorted({self._numbers[number] for run in runs for number in run.constants})

    def write_stage(self, stage: Stage[Any]) -> Json:
        return {"constants": [self._numbers[number] for number in stage.constants], **_write_routine(stage.routine)}

    def write_setup(self) -> Json:
        setup = [{"results": [each.size for each in made], **self.write_stage(stage)} for stage, made in self._setup]
        return {"weights": [{"offset": place.offset, "size": place.size} for place in self._weights], "setup": setup}


def write_plan(plan: Plan[Any], places: Mapping[int, Place], unused_inputs: Collection[str]) -> bytes:
    """Write a plan of one run stage, as the graph cache keeps it. An export's has cases: see cases.py."""
    numbering = Numbering(plan.setup, [plan.run], places)
    document = {
        "inputs": _write_ports(plan.inputs),
        "unusedInputs": sorted(unused_inputs),
        "outputs": _write_ports(plan.outputs),
        **numbering.write_setup(),
        "run": numbering.write_stage(plan.run),
    }
    return to_bytes(document)


def read_plan(document: Json, target: Target[Any]) -> Plan[Any]:
    """Its first constants are the document's weights."""
    setup, first = [], len(document["weights"])
    for stage in document["setup"]:
        results = [Derived(number, size, "", ()) for number, size in enumerate(stage["results"], first)]
        setup.append((_read_stage(stage), results))
        first += len(results)
    inputs, outputs = _read_ports(document["inputs"]), _read_ports(document["outputs"])
    return Plan(target, inputs, outputs, setup, _read_stage(document["run"]))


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
