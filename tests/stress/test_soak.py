"""Hundreds of rounds of build and destroy, each with several of dispatch and read, must leave memory as it was."""

import gc
import sys

import numpy as np
import pytest

import webnn_py as webnn
from harness.fixtures import watched_page
from tests.browser.inspected import collect_until, inspected_page
from tests.graphs import build
from tests.stress.isolated import run_isolated

pytestmark = pytest.mark.slow
X = np.ones((8, 8), np.float32)
SLACK = 0.5  # Python objects for each round


def network(builder, x):
    return builder.relu(builder.gemm(x, builder.constant(X), b_transpose=True))


@pytest.fixture
def dispatches(complete):
    return 10 if complete else 2


@pytest.fixture
def rounds(complete):
    return 1000 if complete else 300


def test_memory_is_flat_in_python(device_type, dispatches, rounds):
    """In a process of its own, since the count of blocks includes whatever else the process does."""
    call = f"soak_in_python({device_type!r}, {dispatches}, {rounds})"
    run_isolated(f"from tests.stress.test_soak import soak_in_python; {call}", timeout=900)


def soak_in_python(device_type, dispatches, rounds):
    context = webnn.ml.create_context(device_type=device_type)
    assert context.accelerated == (device_type == "gpu")
    graph = build(context, network, X)
    x, y = (context.create_tensor(data_type="float32", shape=X.shape, readable=True, writable=True) for _ in "xy")

    def soak(builds):
        for _ in range(builds):
            build(context, network, X).destroy()
            for value in range(dispatches):
                context.write_tensor(x, X * value)
                context.dispatch(graph, {"x0": x}, {"y": y})
                assert context.read_tensor(y)[0, 0] == 8 * value
        gc.collect()
        return context.memory_usage(), len(context._backend.ledger.resources), sys.getallocatedblocks()

    before, after = soak(100), soak(rounds)
    print("before", before, "after", after)
    assert after[:2] == before[:2]
    assert after[2] - before[2] < SLACK * rounds


SOAK = """async ([deviceType, builds, dispatches]) => {
  const matrix = { dataType: "float32", shape: [8, 8] }, filled = (value) => new Float32Array(64).fill(value);
  const build = () => {
    const b = new MLGraphBuilder(context);
    return b.build({ y: b.relu(b.gemm(b.input("x", matrix), b.constant(matrix, filled(1)), { bTranspose: true })) });
  };
  globalThis.context ??= await navigator.ml.createContext({ deviceType });
  globalThis.graph ??= await build();
  globalThis.x ??= await context.createTensor({ ...matrix, writable: true });
  globalThis.y ??= await context.createTensor({ ...matrix, readable: true });
  for (let round = 0; round < builds; round++) {
    (await build()).destroy();
    const reads = Array.from({ length: dispatches }, (_, value) => {
      context.writeTensor(x, filled(value));
      context.dispatch(graph, { x }, { y });
      return context.readTensor(y);
    });
    for (const [value, data] of (await Promise.all(reads)).entries()) {
      if (new Float32Array(data)[0] !== 8 * value) throw new Error(`wrong result in round ${round}`);
    }
  }
}"""


@pytest.fixture
def page(optimising, server):
    with watched_page(optimising, f"{server.url}/blank.html") as page:
        yield inspected_page(lambda: page)


def test_memory_is_flat_in_a_page(page, device_type, dispatches, rounds):
    def soak(builds):
        for _ in range(builds // 100):  # the page's collector runs in between, as it would in a live page
            page.evaluate(SOAK, [device_type, 100, dispatches])
            collect_until(page, "liveHandles()", len(["ml", "context", "graph", "x", "y"]))
        return page.evaluate("[context.memoryUsage(), heapBytes(), pythonObjects()]")

    before, after = soak(200), soak(rounds)
    print("before", before, "after", after)
    assert after[:2] == before[:2]
    assert after[2] - before[2] < SLACK * rounds
