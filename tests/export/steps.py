"""Play a list of steps on an export: each is a run's inputs as arrays, or "reset"."""

import json
from base64 import b64decode, b64encode

import numpy as np

from harness.probe import run_node

# All the steps are asked for at once, so their order is the graph's to keep.
PLAY = """async ([address, options, steps]) => {
  const graph = await (await import(address)).load(options);
  const ranged = Object.keys(graph.dimensions).length > 0;
  const arrays = { float32: Float32Array, int32: Int32Array, int64: BigInt64Array, bool: Uint8Array };
  const given = ([name, { type, shape, base64 }]) => {
    const data = new arrays[type](Uint8Array.from(atob(base64), (each) => each.charCodeAt(0)).buffer);
    return [name, ranged ? { data, shape } : data];
  };
  const taken = ([name, value]) => {
    const { data, shape } = ranged ? value : { data: value, shape: graph.outputs[name].shape };
    const base64 = btoa(new Uint8Array(data.buffer).reduce((text, byte) => text + String.fromCharCode(byte), ""));
    return [name, { type: graph.outputs[name].dataType, shape, base64 }];
  };
  const outcomes = steps.map((step) => {
    if (step === "reset") return graph.reset() ?? null;
    const inputs = Object.fromEntries(Object.entries(step).map(given));
    const running = graph.run(inputs);
    for (const each of Object.values(inputs)) new Uint8Array((each.data ?? each).buffer).fill(255);
    return running.then((outputs) => Object.fromEntries(Object.entries(outputs).map(taken)), String);
  });
  return Promise.all(outcomes).finally(() => graph.destroy());
}"""


def in_page(page, folder, device_type, steps):
    """Give each step's outputs, or its error as text."""
    given = [f"/{folder.name}/index.mjs", {"deviceType": device_type}, list(map(_encoded, steps))]
    return list(map(_decoded, page.evaluate(PLAY, given)))


def in_node(folder, steps):
    given = json.dumps([(folder / "index.mjs").as_uri(), {}, list(map(_encoded, steps))])
    return list(map(_decoded, run_node(f"console.log(JSON.stringify(await ({PLAY})({given})));", folder)))


def _encoded(step):
    if step == "reset":
        return step
    return {
        name: {"type": array.dtype.name, "shape": list(array.shape), "base64": b64encode(array.tobytes()).decode()}
        for name, array in step.items()
    }


def _decoded(outcome):
    if not isinstance(outcome, dict):
        return outcome
    return {name: np.frombuffer(b64decode(x["base64"]), x["type"]).reshape(x["shape"]) for name, x in outcome.items()}
