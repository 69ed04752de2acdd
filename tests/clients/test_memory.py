"""Clients drop graphs and tensors without destroying them, and that memory must come back unasked."""

import os
import sys

import pytest

from benchmarks.memory import PeakMemory
from harness.models.operators import matmul
from harness.models.page import load_model, on_webnn
from tests.browser.inspected import collect_until

pytestmark = pytest.mark.slow  # Each needs a page of its own.

COUNT_GRAPHS = """() => {
  const { build } = MLGraphBuilder.prototype;
  globalThis.liveGraphs = 0;
  globalThis.collected = new FinalizationRegistry(() => liveGraphs--);
  MLGraphBuilder.prototype.build = async function (outputs) {
    const graph = await build.call(this, outputs);
    collected.register(graph);
    liveGraphs++;
    return graph;
  };
}"""
ROUND = """async (runner, options) => {
  await runner.build(options);
  await runner.run();
  await runner.session.release();
  takeWork(); // The spy would keep the graph.
  return liveGraphs;
}"""
# Graphs that share 64 MiB of weights each get the largest ballast, and take next to no memory themselves.
SHARE_WEIGHTS = """async (deviceType) => {
  const context = await navigator.ml.createContext({ deviceType });
  const shape = [2 ** 24];
  const weights = await context.createConstantTensor({ dataType: "float32", shape }, new Float32Array(shape[0]));
  globalThis.buildAnother = async () => {
    const builder = new MLGraphBuilder(context);
    const y = builder.gather(builder.constant(weights), builder.input("x", { dataType: "int32", shape: [1] }));
    return builder.build({ y });
  };
}"""


def test_released_sessions_do_not_pile_up(site, device):
    site.open('<script src="/node_modules/onnxruntime-web/dist/ort.min.js"></script>')
    site.page.evaluate(COUNT_GRAPHS)
    runner = load_model(site.page, site.server, matmul(1, 2048, 4096))
    live = [runner.evaluate(ROUND, on_webnn(device)) for _ in range(14)]
    assert max(live) <= 5, live


def test_dropped_graphs_are_collected_though_the_page_allocates_nothing(page, device):
    page.evaluate(COUNT_GRAPHS)
    page.evaluate(SHARE_WEIGHTS, device)
    live = [page.evaluate("buildAnother().then(() => liveGraphs)") for _ in range(30)]
    assert max(live) <= 15, live


def test_dropped_tensors_are_collected_though_the_page_allocates_nothing(page):
    page.evaluate("""async () => {
      const context = await navigator.ml.createContext({ deviceType: "cpu" });
      globalThis.liveTensors = 0;
      globalThis.collected = new FinalizationRegistry(() => liveTensors--);
      globalThis.createAnother = async () => {
        collected.register(await context.createTensor({ dataType: "uint8", shape: [2 ** 25] }));
        return ++liveTensors;
      };
    }""")
    live = [page.evaluate("createAnother()") for _ in range(96)]
    assert max(live) <= 32, live


def test_a_call_does_not_keep_the_pages_buffer(page):
    page.evaluate("""async () => {
      const context = await navigator.ml.createContext({ deviceType: "gpu" });
      const tensor = await context.createTensor({ dataType: "uint8", shape: [8], writable: true });
      const written = new ArrayBuffer(8);
      context.writeTensor(tensor, written);
      globalThis.reference = new WeakRef(written);
    }""")
    collect_until(page, "reference.deref() === undefined", True)


@pytest.mark.skipif(sys.platform != "linux", reason="the memory of processes is read from /proc")
def test_ballast_takes_no_memory(page):
    page.evaluate(SHARE_WEIGHTS, "gpu")
    graphs = [page.evaluate_handle("buildAnother()")]
    memory = PeakMemory(os.getpid())
    graphs += [page.evaluate_handle("buildAnother()") for _ in range(4)]
    assert memory.growth() < 128  # of 2,048 MiB of ballast


def test_a_build_succeeds_where_there_is_no_room_for_ballast(page):
    page.evaluate(SHARE_WEIGHTS, "gpu")
    page.evaluate("""() => {
      globalThis.refused = 0;
      globalThis.ArrayBuffer = new Proxy(ArrayBuffer, {
        construct(Real, [size]) {
          if (size < 2 ** 25) return new Real(size);
          refused++;
          throw new RangeError("Array buffer allocation failed");
        },
      });
    }""")
    assert page.evaluate("async () => [(await buildAnother()).devices, refused]") == [["gpu"], 1]
