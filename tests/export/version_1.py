"""A stored graph in version 1 of the format, made by hand from docs/export.md. Every release must open it.

Do not change this file, and import nothing of webnn_py here.

Its one kernel computes `(a + b) * scale`. The set-up applies that to two weights, with a scale of 2. The run applies it
to the input and that result with a scale of 3, into a scratch buffer, and then to that and the second weight, with 5.
"""

import json
import struct
import zlib
from base64 import b64encode

import wasmtime

FIRST, SECOND, X = [1, 2, 3, 4], [10, 20, 30, 40], [100, 200, 300, 400]
Y = [1880, 3760, 5640, 7520]

SHADER = """
@group(0) @binding(0) var<uniform> parameters: vec4f;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> result: array<f32>;
@compute @workgroup_size(1) fn main(@builtin(workgroup_id) group: vec3u) {
  let i = 2 * group.y + group.x;
  result[i] = (a[i] + b[i]) * parameters.x;
}
"""

# The sum passes through the last word of the workspace.
MODULE = """(module
  (import "player" "memory" (memory 0 65536))
  (func (export "0") (param $block i32) (param $task i32) (param $workspace i32) (local $at i32)
    (local.set $at (i32.mul (local.get $task) (i32.const 4)))
    (f32.store offset=4194300 (local.get $workspace)
      (f32.add (f32.load (i32.add (i32.load offset=0 (local.get $block)) (local.get $at)))
               (f32.load (i32.add (i32.load offset=4 (local.get $block)) (local.get $at)))))
    (f32.store (i32.add (i32.load offset=8 (local.get $block)) (local.get $at))
      (f32.mul (f32.load offset=4194300 (local.get $workspace)) (f32.load offset=12 (local.get $block))))))
"""


def _stage(kind, constants, scratch, steps):
    """Each step is three buffers and a scale."""
    if kind == "wasm":
        binary = bytes(wasmtime.wat2wasm(MODULE))
        code = {"module": b64encode(binary).decode(), "memoryFlags": binary.index(b"memory") + len("memory") + 1}
    else:
        bindings = ["uniform", "read-only-storage", "read-only-storage", "storage"]
        code = {"shaders": [{"code": SHADER, "bindings": bindings}]}
    return code | {
        "constants": constants,
        "scratch": scratch,
        "parameters": b64encode(b"".join(struct.pack("<f252x", scale) for _, scale in steps)).decode(),
        "steps": [
            {
                "name": "map",
                "operators": ["add", "mul"],
                "kernel": 0,
                "parameters": [256 * number, 16],
                "bindings": [[buffer, 0, 16] for buffer in buffers],
                "grid": [4, 1] if kind == "wasm" else [2, 2],
                "submits": number == 1,
            }
            for number, (buffers, _) in enumerate(steps)
        ],
    }


def stored_graph(kind):
    """Return a manifest, and its files by name."""
    tensors = {str(n): {"dtype": "U8", "shape": [16], "data_offsets": [16 * n, 16 * n + 16]} for n in range(3)}
    header = json.dumps(tensors).encode().ljust(248)
    weights = struct.pack("<Q248s12f", 248, header, *FIRST, *[-1] * 4, *SECOND)
    plan = {
        "inputs": [{"name": "x", "dataType": "float32", "shape": [2, 2]}],
        "unusedInputs": [],
        "outputs": [{"name": "y", "dataType": "float32", "shape": [4]}],
        "weights": [{"offset": 256, "size": 16}, {"offset": 288, "size": 16}],
        "setup": [_stage(kind, [0, 1], [], [([0, 1, 2], 2)]) | {"results": [16]}],
        "run": _stage(kind, [2, 1], [16], [([3, 1, 0], 3), ([0, 2, 4], 5)]),
    }
    files = {"weights.safetensors": weights, "plan.json": json.dumps(plan).encode()}
    entries = [{"file": name, "size": len(data), "crc32": zlib.crc32(data)} for name, data in files.items()]
    limits = {
        "maxBufferSize": 16,
        "maxStorageBufferBindingSize": 16,
        "maxStorageBuffersPerShaderStage": 3,
        "maxComputeInvocationsPerWorkgroup": 1,
        "maxComputeWorkgroupSizeX": 1,
        "maxComputeWorkgroupStorageSize": 16384,
        "maxComputeWorkgroupsPerDimension": 2,
    }
    needs = {"relaxedSimd": 0} if kind == "wasm" else limits
    return {"version": 1, "weights": entries[0], "plans": [entries[1] | {"kind": kind, "needs": needs}]}, files
