"""The shim on the GPU and on the CPU: errors, hostile values, lifetimes and faults."""

import pytest

from harness.fixtures import watched_page
from tests.browser.inspected import collect_until, inspected_page

HELPERS = """() => {
  globalThis.pair = { dataType: "float32", shape: [2] };
  globalThis.failure = (call) =>
    (async () => call())().then(() => "nothing", (error) => `${error.name}: ${error.message}`);
  globalThis.open = (context) => context.createTensor({ ...pair, readable: true, writable: true });
  globalThis.read = async (context, tensor) => [...new Float32Array(await context.readTensor(tensor))];
  globalThis.negation = (context) => {
    const b = new MLGraphBuilder(context);
    return b.build({ y: b.neg(b.constant(pair, Float32Array.of(1, 2)), { label: "flip" }) });
  };
  globalThis.works = async (context) => {
    const y = await open(context);
    context.dispatch(await negation(context), {}, { y });
    return String(await read(context, y)) === "-1,-2";
  };
  globalThis.newDevice = async () => (await navigator.gpu.requestAdapter()).requestDevice();
}"""
SPY_ON_WORKERS = """<script>
  workers = [];
  Worker = class extends Worker { constructor(...given) { super(...given); workers.push(this); } };
</script><script src="/webnn/webnn.js"></script>"""


@pytest.fixture(scope="module")
def page(chromium, server, tmp_path_factory):
    file = tmp_path_factory.mktemp("page") / "spied.html"
    file.write_text(SPY_ON_WORKERS)
    server.mount("/spied.html", file)
    with watched_page(chromium, f"{server.url}/spied.html") as page:
        page.evaluate(HELPERS)
        yield page


@pytest.fixture
def run(page, device_type):
    start = "const context = globalThis.context = await navigator.ml.createContext({ deviceType });"
    start += "if (context.accelerated !== (deviceType === 'gpu')) throw new Error(context.backendInfo.reason);"
    start += "const b = new MLGraphBuilder(context), x = b.input('x', pair);"
    return lambda body: page.evaluate(f"async (deviceType) => {{ {start} {body} }}", device_type)


def test_errors_name_the_label_the_operator_and_the_cause(run):
    assert run("""return Promise.all([
      () => b.add(x, b.input("y", { ...pair, shape: [3] }), { label: "sum" }),
      () => b.add(x, b.cast(x, "int32"), { label: "sum" }),
      () => b.softmax(x, -1, { label: "odds" }),
      () => b.relu(new Float32Array(2), { label: "gate" }),
    ].map(failure))""") == [
        "TypeError: [sum] add: shapes [2] and [3] do not broadcast",
        "TypeError: [sum] add: b is int32, but a is float32",
        "TypeError: [odds] softmax: axis must be an integer from 0 to 4294967295, not -1",
        "TypeError: [gate] relu: input must be an MLOperand",
    ]


def test_errors_have_the_names_of_the_idl_and_leave_the_text_of_the_user(run):
    assert run("""return Promise.all([
      () => b.clamp(x, { minValue: 2, maxValue: 1, label: "my_clamp" }),
      () => b.input("my_x", { ...pair, shape: [0] }),
      async () => context.writeTensor(await context.createTensor(pair), new Float32Array(2)),
    ].map(failure))""") == [
        "TypeError: [my_clamp] clamp: minValue 2.0 is above maxValue 1.0",
        "TypeError: input 'my_x': the tensor has shape [0], but every dimension must be at least 1",
        "TypeError: writeTensor: the tensor was not created writable",
    ]


def test_a_graph_describes_its_inputs_and_outputs_under_their_own_names(run):
    assert run("""
      const { inputs, outputs } = await b.build({ $new: b.cast(b.input("input_ids", pair), "int8") });
      return [inputs, outputs, [inputs, inputs.input_ids, inputs.input_ids.shape].every(Object.isFrozen)];
    """) == [{"input_ids": {"dataType": "float32", "shape": [2]}}, {"$new": {"dataType": "int8", "shape": [2]}}, True]


def test_hostile_values_are_refused_or_harmless(run):
    outcomes = run("""
      const tensor = await open(context), other = await navigator.ml.createContext({ deviceType });
      const data = Float32Array.of(1, 2);
      const lying = Object.defineProperty(new Float32Array(1), "byteLength", { value: 8 });
      return [await works(context), ...await Promise.all([
        () => b.relu(x, { get label() { throw new RangeError("mine"); } }),
        () => b.constant({ dataType: "float32", get shape() { data.buffer.transfer(); return [2]; } }, data),
        () => context.writeTensor(tensor, new ArrayBuffer(8, { maxByteLength: 16 })),
        () => context.writeTensor(tensor, new Proxy(new Float32Array(2), {})),
        () => context.writeTensor(tensor, lying),
        () => b.relu(new Proxy(x, {})),
        () => b.relu(Object.create(MLOperand.prototype)),
        () => new MLGraphBuilder(other).relu(x),
        () => other.readTensor(tensor),
        () => MLContext.prototype.destroy.call(tensor),
      ].map(failure))]""")
    causes = ["mine", "has 0 bytes", "resizable", "an ArrayBuffer or a view", "has 4 bytes", "an MLOperand"]
    causes += ["an MLOperand", "this builder", "another context", "belongs to an MLContext"]
    assert outcomes[:2] == [True, "RangeError: mine"]
    for outcome, cause in zip(outcomes[2:], causes[1:], strict=True):
        assert outcome.startswith("TypeError: ")
        assert cause in outcome


def test_any_name_is_only_a_name(run):
    assert (
        run("""
      const results = [];
      for (const name of ["__proto__", "handle", "constructor", '"]); import os #', "\\ud800<b>"]) {
        const b = new MLGraphBuilder(context), [x, y] = [await open(context), await open(context)];
        const graph = await b.build(new Proxy({ [name]: b.neg(b.input(name, pair), { label: name }) }, {}));
        context.writeTensor(x, Float32Array.of(1, 2));
        context.dispatch(graph, { [name]: x }, { [name]: y });
        results.push(await read(context, y));
      }
      return results""")
        == [[-1, -2]] * 5
    )


def test_graphs_share_a_constant_tensor_until_the_last_goes(run):
    assert run("""
      const square = { dataType: "float32", shape: [64, 64] }, held = () => context.memoryUsage().constants;
      const weight = await context.createConstantTensor(square, new Float32Array(4096).fill(1));
      const graphs = await Promise.all([1, 16].map((rows) => {
        const b = new MLGraphBuilder(context);
        const x = b.input("x", { ...square, shape: [rows, 64] });
        return b.build({ y: b.gemm(x, b.constant(weight), { bTranspose: true }) });
      }));
      const refused = await failure(() => context.readTensor(weight));
      return [refused.split(":")[0], ...[weight, ...graphs].map((thing) => (thing.destroy(), held()))];
    """) == ["TypeError", 16384, 16384, 0]


def test_dropped_objects_are_freed_by_finalizer(run, page):
    held = run("""
      globalThis.kept = [await open(context), await negation(context), b.constant(pair, new Float32Array(2))];
      return context.memoryUsage()""")
    assert held["tensors"] == 8
    assert held["constants"] >= 16
    page.evaluate("delete globalThis.kept")
    collect_until(page, "context.memoryUsage()", {"constants": 0, "tensors": 0, "pooled": 0})


def test_running_out_of_memory_rejects_one_call(run, device_type):
    """The GPU's failure is a real WebGPU error. On the CPU, tensors fill Pyodide's heap."""
    outcome, works = run("""
      const create = GPUDevice.prototype.createBuffer, held = [];
      GPUDevice.prototype.createBuffer = function (descriptor) {
        return create.call(this, { ...descriptor, size: 2 ** 40 });
      };
      const outcome = await failure(async () => {
        for (let i = 0; i < 8; i++) held.push(await context.createTensor({ dataType: "uint8", shape: [2 ** 30 - 1] }));
      });
      GPUDevice.prototype.createBuffer = create;
      for (const tensor of held) tensor.destroy();
      return [outcome, await works(context)]""")
    assert outcome.startswith("UnknownError: out of memory")
    assert works


def test_a_shader_that_does_not_compile_fails_the_build(page):
    outcome, works = page.evaluate("""async () => {
      const device = await newDevice(), context = await navigator.ml.createContext(device);
      device.createShaderModule = () => GPUDevice.prototype.createShaderModule.call(device, { code: "not WGSL" });
      const outcome = await failure(() => negation(context));
      delete device.createShaderModule;
      return [outcome, await works(context)];
    }""")
    assert outcome.startswith("OperationError: the shader of [flip] neg did not compile")
    assert works


def test_a_device_lost_during_a_build_and_a_read_rejects_both(page):
    build, read, message, works = page.evaluate("""async () => {
      const device = await newDevice(), context = await navigator.ml.createContext(device);
      const tensor = await open(context);
      const pending = [failure(() => negation(context)), failure(() => context.readTensor(tensor))];
      device.destroy();
      const { message } = await context.lost;
      return [...await Promise.all(pending), message, await works(await navigator.ml.createContext(await newDevice()))];
    }""")
    assert [build.split(":")[0], read.split(":")[0]] == ["InvalidStateError"] * 2
    assert "GPUDevice was lost" in message
    assert works


def test_a_killed_worker_loses_its_contexts_and_another_takes_over(page):
    read, message, works = page.evaluate("""async () => {
      const create = () => navigator.ml.createContext({ deviceType: "cpu" });
      const context = await create(), tensor = await open(context);
      workers.at(-1).terminate();
      const read = await failure(() => context.readTensor(tensor));
      return [read, (await context.lost).message, await works(await create())];
    }""")
    assert read.startswith("InvalidStateError")
    assert "worker stopped" in message
    assert works


def test_adapter_requests_follow_the_options(page):
    assert page.evaluate("""async () => {
      const requests = [], request = navigator.gpu.requestAdapter.bind(navigator.gpu);
      navigator.gpu.requestAdapter = (options) => (requests.push(options), request(options));
      await navigator.ml.createContext({ accelerated: false, powerPreference: "high-performance" });
      const create = () => navigator.ml.createContext({ deviceType: "gpu", powerPreference: "low-power" });
      const [first, second] = await Promise.all([create(), create()]);
      first.destroy();
      delete navigator.gpu.requestAdapter;
      return [requests, await works(second), await works(await create())];
    }""") == [[{"powerPreference": "low-power"}], True, True]


def test_a_read_settles_though_the_page_has_dropped_its_context(open_page):
    page = inspected_page(open_page)
    page.evaluate("""() => {
      const opened = new Promise((open) => (globalThis.openGate = open)), { mapAsync } = GPUBuffer.prototype;
      GPUBuffer.prototype.mapAsync = function (mode) {
        return mapAsync.call(this, mode).then(() => opened);
      };
    }""")
    page.evaluate("""async () => {
      const context = await navigator.ml.createContext(await (await navigator.gpu.requestAdapter()).requestDevice());
      const tensor = await context.createTensor({ dataType: "uint8", shape: [4], readable: true, writable: true });
      context.writeTensor(tensor, Uint8Array.of(1, 2, 3, 4));
      globalThis.reading = context.readTensor(tensor);
    }""")
    collect_until(page, "liveHandles()", 1)  # navigator.ml
    page.evaluate("pythonObjects(), openGate(), void reading.then((bytes) => (globalThis.read = bytes))")
    page.wait_for_function("globalThis.read")
    assert page.evaluate("[...new Uint8Array(read)]") == [1, 2, 3, 4]


def test_a_graph_may_hold_more_bytes_than_pyodide_can_count(run):
    """Pyodide's sizes are 32-bit. Here one buffer of 64 MiB is 32 constants."""
    assert run("""
      const ones = new Float32Array(2 ** 24).fill(1);
      const weight = await context.createConstantTensor({ dataType: "float32", shape: [ones.length] }, ones);
      const index = b.input("index", { dataType: "int32", shape: [2] });
      const picked = Array.from({ length: 32 }, () => b.gather(b.constant(weight), index));
      const graph = await b.build({ y: picked.reduce((sum, each) => b.add(sum, each)) });
      const y = await open(context);
      context.dispatch(graph, { index: await context.createTensor(graph.inputs.index) }, { y });
      return read(context, y).finally(() => context.destroy());""") == [32, 32]


def test_the_largest_tensor_can_be_made(page):
    assert page.evaluate("""async () => {
      const context = await navigator.ml.createContext({ deviceType: "cpu" });
      const shape = [context.opSupportLimits().maxTensorByteLength];
      return (await context.createTensor({ dataType: "uint8", shape }).finally(() => context.destroy())).shape;
    }""") == [2**31 - 1]


def test_a_graph_may_have_two_gibibytes_of_intermediates(page):
    assert (
        page.evaluate("""async () => {
      const context = await navigator.ml.createContext({ deviceType: "cpu" });
      const b = new MLGraphBuilder(context), x = b.input("x", { dataType: "float32", shape: [1] });
      const sums = [0, 1].map((axis) => b.cumulativeSum(b.expand(x, [2 ** 14, 2 ** 14]), axis));
      const graph = await b.build({ y: b.reduceMax(b.add(...sums)) }).finally(() => context.destroy());
      return graph.outputs.y.shape;
    }""")
        == []
    )


def test_a_rejected_build_is_logged_since_some_clients_swallow_it(page, run):
    with page.expect_console_message(lambda message: "build()" in message.text, timeout=10_000) as logged:
        error = run("return failure(() => b.build({ y: x }))")
    assert error.startswith("TypeError: build: output 'y' is an input")
    assert logged.value.text.startswith(f"webnn-py: build() rejected with {error}")
