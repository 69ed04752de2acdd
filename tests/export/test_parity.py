"""An export repeats, in JavaScript, how Python chooses a device, sets a graph up and checks a run. Both meet these."""

import re

import numpy as np
import pytest

from harness.fixtures import watched_page
from tests.export.network import new_builder

GPU, CPU = {"deviceType": "gpu"}, {"deviceType": "cpu"}
NO_DEVICE = "wasm: the adapter .+ gave no device: OperationError: the driver is busy"

# What WebGPU offers, the options, and the backend with its reason.
CHOICES = [
    ("hardware", {}, "wgsl: there is a hardware adapter"),
    ("hardware", None, "wgsl: there is a hardware adapter"),
    ("hardware", {"deviceType": "npu", "powerPreference": "low-power"}, "wgsl: there is a hardware adapter"),
    ("hardware", CPU, "wasm: the application asked for the CPU"),
    ("hardware", GPU | {"accelerated": False}, "wasm: acceleration was turned off"),
    ("hardware", "a device", "wgsl: the application gave its own device"),
    ("software", {}, "wasm: the only WebGPU adapter, .+, is a software one and slower than the CPU backend"),
    ("software", GPU, "wgsl: the application asked for the GPU"),
    ("no device", {}, NO_DEVICE),
    ("no device", GPU, NO_DEVICE),
    ("no adapter", GPU, "wasm: there is no WebGPU adapter"),
    ("a rejection", {}, "wasm: there is no WebGPU adapter"),
]
BAD_OPTIONS = [{"deviceType": "tpu"}, {"deviceType": None}, {"powerPreference": "auto"}, {"powerPreference": None}]

# The length of each input, what was destroyed before the run, and the result.
RUNS = [
    ({"x": 2}, None, "21,32"),
    ({"x": 2, "spare": 2}, None, "21,32"),
    ({}, None, r"TypeError: input 'x' is missing: the graph has \['x'\]"),
    ({"X": 2}, None, r"TypeError: input 'x' is missing: the graph has \['x'\]"),
    ({"x": 2, "z": 2}, None, r"TypeError: the graph has no input 'z', only \['x'\]"),
    ({"x": 3}, None, r"TypeError: input 'x' is float32 .*\[2\].*"),
    ({"x": 2}, "graph", "InvalidStateError: the graph is destroyed"),
    ({}, "graph", "InvalidStateError: the graph is destroyed"),
    ({"x": 2}, "device", "InvalidStateError: the (graph|context) is lost: the GPUDevice was lost .*"),
]

# Each way opens `x + reduceSum(table)`, whose sum is set-up, as `{ info, run, destroy }`.
SET_UP = """async () => {
  const { load } = await import("/parity/index.mjs");
  const floats = (...shape) => ({ dataType: "float32", shape });
  const values = (length) => Float32Array.from({ length }, (_, place) => place + 1);
  const named = async (lengths, make) =>
    Object.fromEntries(await Promise.all(Object.entries(lengths).map(async ([name, n]) => [name, await make(n)])));
  const ways = {
    async polyfill(options) {
      const context = await navigator.ml.createContext(options), builder = new MLGraphBuilder(context);
      const table = builder.constant(floats(2, 2), Float32Array.of(5, 10, 15, 20));
      builder.input("spare", floats(2));
      const y = builder.add(builder.input("x", floats(2)), builder.reduceSum(table, { axes: [0] }));
      const graph = await builder.build({ y });
      const tensor = async (length) => {
        const made = await context.createTensor({ ...floats(length), readable: true, writable: true });
        context.writeTensor(made, values(length));
        return made;
      };
      async function run(lengths) {
        const y = await tensor(2);
        context.dispatch(graph, await named(lengths, tensor), { y });
        return new Float32Array(await context.readTensor(y));
      }
      return { info: context.backendInfo, run, destroy: () => graph.destroy() };
    },
    async exported(options) {
      const graph = await load(options instanceof GPUDevice ? { device: options } : options);
      const run = async (lengths) => (await graph.run(await named(lengths, values))).y;
      return { info: graph.backendInfo, run, destroy: () => graph.destroy() };
    },
  };

  const devices = [];
  const loseDevices = async () => {
    await Promise.all(devices.splice(0).map((device) => (device.destroy(), device.lost)));
    await new Promise((later) => setTimeout(later));
  };
  async function adapterOf(offer, options) {
    if (offer === "a rejection") throw new Error("the GPU process has gone");
    if (offer === "no adapter") return null;
    const adapter = await GPU.prototype.requestAdapter.call(navigator.gpu, options);
    const info = { vendor: "acme", isFallbackAdapter: offer === "software" };
    async function requestDevice(descriptor) {
      if (offer === "no device") throw new DOMException("the driver is busy", "OperationError");
      devices.push(Object.defineProperty(await adapter.requestDevice(descriptor), "adapterInfo", { value: info }));
      return devices.at(-1);
    }
    return { info, limits: adapter.limits, requestDevice };
  }

  const describe = ({ name, message }) => `${name}: ${message.replace(/^dispatch: /, "").replaceAll('"', "'")}`;
  globalThis.bothWays = async ([offer, options, lengths, destroyed]) => {
    navigator.gpu.requestAdapter = (options) => adapterOf(offer, options);
    const outcomes = [];
    for (const open of Object.values(ways)) {
      let graph;
      try {
        graph = await open(options === "a device" ? await (await adapterOf(offer)).requestDevice() : options);
        if (destroyed === "graph") graph.destroy();
        if (destroyed === "device") await loseDevices();
        outcomes.push({ ...graph.info, result: await graph.run(lengths).then(String, describe) });
      } catch (error) {
        outcomes.push({ result: describe(error) });
      }
      graph?.destroy();
      await loseDevices(); // Contexts share a device until it is lost.
    }
    return outcomes;
  };
}"""


@pytest.fixture(scope="module")
def both_ways(chromium, server, tmp_path_factory):
    builder, folder = new_builder(), tmp_path_factory.mktemp("parity")
    x, _ = (builder.input(name, data_type="float32", shape=[2]) for name in ("x", "spare"))
    table = builder.constant(np.array([[5, 10], [15, 20]], np.float32))
    builder.export({"y": builder.add(x, builder.reduce_sum(table, axes=[0]))}, folder)
    server.mount("/parity/", folder)
    with watched_page(chromium, f"{server.url}/polyfill.html") as page:
        page.evaluate(SET_UP)
        yield lambda *case: page.evaluate("(given) => bothWays(given)", list(case))


@pytest.mark.parametrize(("offer", "options", "choice"), CHOICES, ids=str)
def test_both_choose_the_same_device_for_the_same_reason(both_ways, offer, options, choice):
    polyfill, exported = both_ways(offer, options, {"x": 2})
    assert polyfill == exported
    assert polyfill["result"] == "21,32"
    assert re.fullmatch(choice, f"{polyfill['backend']}: {polyfill['reason']}")


@pytest.mark.parametrize("options", BAD_OPTIONS, ids=str)
def test_both_name_a_bad_option(both_ways, options):
    for outcome in both_ways("hardware", options, {"x": 2}):
        assert re.match(f"TypeError: .*{next(iter(options))} must be", outcome["result"])


@pytest.mark.parametrize(("lengths", "destroyed", "result"), RUNS, ids=str)
def test_both_check_a_run_alike(both_ways, lengths, destroyed, result):
    for outcome in both_ways("software", GPU, lengths, destroyed):
        assert re.fullmatch(result, outcome["result"])
