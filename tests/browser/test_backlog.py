"""A page's GPU gets a little work at a time, unless the device is the application's."""

import pytest

from harness.fixtures import watched_page

pytestmark = pytest.mark.slow

# `prepare` builds a chain of large products beside y = -x. Large kernels are counted in `heavy`, and not run.
HELPERS = """() => {
  globalThis.heavy = 0;
  const { dispatchWorkgroups } = GPUComputePassEncoder.prototype;
  GPUComputePassEncoder.prototype.dispatchWorkgroups = function (x, y = 1) {
    if (x * y > 1) heavy++;
    else dispatchWorkgroups.call(this, x, y);
  };
  const large = { dataType: "float32", shape: [1024, 1024] }, small = { dataType: "int32", shape: [1] };
  globalThis.prepare = async (options, products) => {
    const context = await navigator.ml.createContext(options), b = new MLGraphBuilder(context);
    const matrix = b.input("matrix", large);
    let power = matrix;
    for (let count = 0; count < products; count++) power = b.matmul(power, matrix);
    const graph = await b.build({ power, y: b.neg(b.input("x", small)) });
    const make = (descriptor) => context.createTensor({ ...descriptor, readable: true, writable: true });
    const inputs = { matrix: await make(large), x: await make(small) };
    const outputs = { power: await make(large), y: await make(small) };
    const value = Int32Array.of(0);
    async function run(x) {
      context.writeTensor(inputs.x, value.fill(x));
      context.dispatch(graph, inputs, outputs);
      return new Int32Array(await context.readTensor(outputs.y))[0];
    }
    return { context, graph, inputs, run };
  };
}"""


@pytest.fixture(scope="module")
def page(chromium, server):
    with watched_page(chromium, f"{server.url}/polyfill.html") as page:
        page.evaluate(HELPERS)
        yield page


@pytest.mark.parametrize(("products", "runs"), [(12, 1), (1, 12)])
def test_destroying_a_context_drops_its_waiting_work_and_no_other(page, products, runs):
    script = """async ([products, runs]) => {
      const [doomed, other] = [await prepare({ deviceType: "gpu" }, products), await prepare({ deviceType: "gpu" }, 1)];
      heavy = 0;
      await other.run(1);
      const each = heavy;
      heavy = 0;
      const lost = Promise.allSettled(Array.from({ length: runs }, () => doomed.run(1))), kept = other.run(7);
      doomed.context.destroy();
      return [await kept, heavy / each, (await lost).every(({ status }) => status === "rejected")];
    }"""
    kept, products_run, rejected = page.evaluate(script, [products, runs])
    assert (kept, rejected) == (-7, True)
    assert products_run <= 4


def test_calls_that_wait_keep_their_order_and_what_they_use(page):
    script = """async () => {
      const { graph, inputs, run } = await prepare({ deviceType: "gpu" }, 4);
      const results = [1, 2, 3].map(run);
      for (const each of [graph, inputs.x, inputs.matrix]) each.destroy();
      return Promise.all(results);
    }"""
    assert page.evaluate(script) == [-1, -2, -3]


def test_the_applications_device_has_all_the_work_when_dispatch_returns(page):
    script = """async () => {
      const { run } = await prepare(await (await navigator.gpu.requestAdapter()).requestDevice(), 12);
      heavy = 0;
      const result = run(5), atOnce = heavy;
      return [await result, atOnce, heavy];
    }"""
    result, at_once, in_all = page.evaluate(script)
    assert result == -5
    assert at_once == in_all >= 12
