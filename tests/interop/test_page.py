"""Lending a tensor's buffer to a page's own WebGPU code, and the guide that describes it."""

import re
from pathlib import Path

import numpy as np
import pytest

from harness.fixtures import CHECKOUT, watched_page
from webnn_py.ir.types import ceil_div

VALUES = [1, -2, 3, -4]
GUIDE = (CHECKOUT / "docs/interop.md").read_text()
LAYOUTS = {row[0]: row[1:] for row in re.findall(r"^\| `(\w+)` \| (\d+) \| `(\w+)` \| `(.+)` \|$", GUIDE, re.MULTILINE)}


@pytest.fixture(scope="module")
def shared_page(chromium, server):
    server.mount("/interop/scene.mjs", Path(__file__).with_name("scene.mjs"))
    with watched_page(chromium, f"{server.url}/polyfill.html") as page:
        yield page


@pytest.fixture
def run(shared_page):
    """Run a function body with scene.mjs's names in scope, and check that the device came to no harm."""

    def evaluate(body, argument=None):
        outcome = shared_page.evaluate(
            f"""async (argument) => {{
              const {{ stage, failure, newDevice, FOUR, VALUES }} = await import("/interop/scene.mjs");
              return stage(async (scene) => {{
                const {{ device, destroyDevice, context, tensor, doubling, read, copy, bytes, floats }} = scene;
                {body}
              }});
            }}""",
            argument,
        )
        assert outcome["harm"] == []
        return outcome["result"]

    return evaluate


def test_the_loan_is_the_tensors_own_buffer_every_time(run):
    assert run("""
        const first = context.exportToGPU(tensor);
        const values = await floats(context.exportToGPU(tensor));
        first.destroy();
        const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
        const right = first instanceof GPUBuffer && first.usage === (STORAGE | COPY_SRC | COPY_DST);
        return [right, values, context.exportToGPU(tensor) === first, context.backendInfo.backend];
    """) == [True, VALUES, True, "wgsl"]


def test_queue_order_holds_both_ways_with_no_await(run):
    assert run("""
        const result = await context.createExportableTensor(FOUR, device);
        context.writeTensor(tensor, new Float32Array([1, 2, 3, 4]));
        for (let round = 0; round < 10; round++) {
          context.dispatch(doubling, { x: tensor }, { y: result });
          const buffers = [result, tensor].map((lent) => context.exportToGPU(lent));
          copy(...buffers);
          for (const buffer of buffers) buffer.destroy();
        }
        return read(tensor);
    """) == [1024, 2048, 3072, 4096]


def test_a_read_that_began_before_the_loan_sees_the_data_of_its_time(run):
    assert run("""
        const earlier = read(tensor);
        const buffer = context.exportToGPU(tensor);
        device.queue.writeBuffer(buffer, 0, new Float32Array([5, 6, 7, 8]));
        buffer.destroy();
        return Promise.all([earlier, read(tensor)]);
    """) == [VALUES, [5, 6, 7, 8]]


def test_a_lent_tensor_is_refused_and_keeps_its_data(run):
    *errors, values = run("""
        const other = await context.createTensor(FOUR);
        const buffer = context.exportToGPU(tensor);
        const errors = await Promise.all([
          () => context.readTensor(tensor),
          () => context.writeTensor(tensor, new Float32Array(4)),
          () => context.dispatch(doubling, { x: tensor }, { y: other }),
          () => context.dispatch(doubling, { x: other }, { y: tensor }),
        ].map(failure));
        buffer.destroy();
        buffer.destroy();
        return [...errors, await read(tensor)];
    """)
    calls = [re.fullmatch(r"TypeError: (\w+): .* is lent to WebGPU: .*", error)[1] for error in errors]
    assert calls == ["readTensor", "writeTensor", "dispatch", "dispatch"]
    assert values == VALUES


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("context.createExportableTensor(FOUR, await newDevice())", "NotSupportedError: .*not the context's device"),
        ("context.createExportableTensor(FOUR, {})", "TypeError: .*GPUDevice"),
        ("context.createExportableTensor({ ...FOUR, shape: [0] }, device)", "TypeError: createExportableTensor: "),
        ("context.exportToGPU(await context.createTensor(FOUR))", "TypeError: .*was not created exportable"),
        ("(await navigator.ml.createContext(device)).exportToGPU(tensor)", "TypeError: .*another context"),
        (
            "(await navigator.ml.createContext({ deviceType: 'cpu' })).createExportableTensor(FOUR, device)",
            "NotSupportedError: .*computes on the CPU",
        ),
    ],
    ids=["foreign device", "no device", "bad shape", "not exportable", "foreign tensor", "CPU context"],
)
def test_a_mistake_is_named_and_costs_no_data(run, call, error):
    message, values = run(f"return [await failure(async () => {call}), await read(tensor)];")
    assert re.match(error, message)
    assert values == VALUES


@pytest.mark.parametrize("owner", ["tensor", "context"])
def test_a_loan_outlives_its_owner_and_is_freed_when_it_ends(run, owner):
    values, error = run(f"""
        const buffer = context.exportToGPU(tensor);
        {owner}.destroy();
        const values = await floats(buffer);
        buffer.destroy();
        device.pushErrorScope("validation");
        device.queue.writeBuffer(buffer, 0, new Float32Array(4));
        return [values, (await device.popErrorScope())?.message];
    """)
    assert values == VALUES
    assert "destroyed" in error


def test_the_pages_error_scope_holds_only_its_own_error_and_that_spares_the_context(run):
    message, values = run("""
        const result = await context.createTensor(FOUR);
        device.pushErrorScope("validation");
        context.dispatch(doubling, { x: tensor }, { y: result });
        const values = read(result);
        const buffer = context.exportToGPU(tensor);
        device.queue.writeBuffer(buffer, 0, new Float32Array(5));
        buffer.destroy();
        return [(await device.popErrorScope()).message, await values];
    """)
    assert "size: 20" in message
    assert values == [2 * value for value in VALUES]


def test_a_graph_with_more_inputs_than_a_default_device_binds_still_runs(run):
    assert run("""
        const builder = new MLGraphBuilder(context);
        const names = Array.from({ length: 2 * device.limits.maxStorageBuffersPerShaderStage }, (_, i) => `x${i}`);
        const y = names.map((name) => builder.input(name, FOUR)).reduce((a, b) => builder.add(a, b));
        const [graph, result] = [await builder.build({ y }), await context.createTensor(FOUR)];
        context.dispatch(graph, Object.fromEntries(names.map((name) => [name, tensor])), { y: result });
        return read(result);
    """) == [16 * value for value in VALUES]


def test_destroying_the_device_loses_the_context(run):
    message, error = run("""
        const buffer = context.exportToGPU(tensor);
        destroyDevice();
        const { message } = await context.lost;
        buffer.destroy();
        return [message, await failure(() => context.exportToGPU(tensor))];
    """)
    assert "the GPUDevice was lost" in message
    assert error.startswith("InvalidStateError")


def test_an_export_straight_after_the_device_is_destroyed_is_refused(run):
    error = run("destroyDevice(); return failure(() => context.exportToGPU(tensor));")
    assert error.startswith("InvalidStateError")


def test_an_ordinary_context_moves_to_the_pages_device_while_calls_go_on(run):
    reads, exported, built, reason = run("""
        const moving = await navigator.ml.createContext({ deviceType: "gpu" });
        const scaled = (by) => {
          const builder = new MLGraphBuilder(moving);
          const factors = builder.constant({ dataType: "float32", shape: [256, 4] }, new Float32Array(1024).fill(by));
          return builder.build({ y: builder.reduceMax(builder.mul(builder.input("x", FOUR), factors), { axes: [0] }) });
        };
        const first = async (tensor) => new Float32Array(await moving.readTensor(tensor))[0];
        const [graph, x, y] = await Promise.all([scaled(2), moving.createTensor(FOUR), moving.createTensor(FOUR)]);
        const [builds, reads, values] = [[scaled(3)], [], new Float32Array(4)];
        let lent;
        const move = moving.createExportableTensor(FOUR, device).then((made) => (lent = made));
        for (let round = 1; round === 1 || !lent; round++) {
          moving.writeTensor(x, values.fill(round));
          moving.dispatch(graph, { x }, { y });
          reads.push(first(y));
          if (round === 3 || round === 9) builds.push(scaled(3));
          await Promise.race([move, new Promise((done) => setTimeout(done, round))]);
        }
        const built = [];
        for (const late of await Promise.all(builds)) {
          moving.dispatch(late, { x }, { y });
          built.push(await first(y));
        }
        moving.dispatch(graph, { x }, { y: lent });
        return [await Promise.all(reads), await floats(moving.exportToGPU(lent)), built, moving.backendInfo.reason];
    """)
    assert reads == [2 * (number + 1) for number in range(len(reads))]
    assert (exported, set(built)) == ([2 * len(reads)] * 4, {3 * len(reads)})
    assert reason == "the application gave its own device"


@pytest.mark.parametrize("call", ["createBuffer", "createComputePipelineAsync", "onSubmittedWorkDone"])
def test_a_device_that_is_lost_while_a_move_waits_for_it_leaves_the_context_working(run, call):
    message, values, reason = run(
        """
        const moving = await navigator.ml.createContext({ deviceType: "gpu" }), doomed = await newDevice();
        const [x, y] = [await moving.createTensor(FOUR), await moving.createTensor(FOUR)];
        const builder = new MLGraphBuilder(moving);
        const graph = await builder.build({ y: builder.neg(builder.input("x", FOUR)) });
        moving.writeTensor(x, new Float32Array(VALUES));
        const owner = argument in doomed ? doomed : doomed.queue;
        owner[argument] = (...given) => {
          const never = new Promise(() => {}), made = Object.getPrototypeOf(owner)[argument].apply(owner, given);
          doomed.popErrorScope = () => never;
          doomed.destroy();
          return made.then ? made.catch(() => {}).then(() => never) : made;
        };
        const move = failure(() => moving.createExportableTensor(FOUR, doomed));
        moving.dispatch(graph, { x }, { y });
        const values = [...new Float32Array(await moving.readTensor(y))];
        return [await move, values, moving.backendInfo.reason];
        """,
        call,
    )
    assert message.startswith("InvalidStateError: the context stays where it is, since the GPUDevice was lost")
    assert (values, reason) == ([-value for value in VALUES], "the application asked for the GPU")


def test_backend_info_tells_of_a_move_even_if_there_is_then_no_room_for_the_tensor(run):
    message, reason = run("""
        const moving = await navigator.ml.createContext({ deviceType: "gpu" }), full = await newDevice();
        full.createBuffer = () => { throw new RangeError(); };
        return [await failure(() => moving.createExportableTensor(FOUR, full)), moving.backendInfo.reason];
    """)
    assert message.startswith("UnknownError: out of memory")
    assert reason == "the application gave its own device"


def test_a_compatibility_device_builds_the_largest_workgroups(shared_page):
    invocations, mean = shared_page.evaluate("""async () => {
        const device = await (await navigator.gpu.requestAdapter({ featureLevel: "compatibility" })).requestDevice();
        // Pass for hardware, whose tuning has the large workgroups.
        Object.defineProperty(device, "adapterInfo", { value: { vendor: "hardware" } });
        const context = await navigator.ml.createContext(device);
        const builder = new MLGraphBuilder(context);
        const ones = (name, ...shape) =>
          builder.expand(builder.input(name, { dataType: "float32", shape: [shape[0], 1] }), shape);
        const product = builder.matmul(ones("a", 2048, 8), builder.transpose(ones("b", 2048, 8)));
        const graph = await builder.build({ y: builder.reduceMean(builder.reduceMean(product, { axes: [0] })) });
        const a = await context.createTensor({ dataType: "float32", shape: [2048, 1], writable: true });
        const y = await context.createTensor({ dataType: "float32", shape: [], readable: true });
        context.writeTensor(a, new Float32Array(2048).fill(1));
        context.dispatch(graph, { a, b: a }, { y });
        return [device.limits.maxComputeInvocationsPerWorkgroup, ...new Float32Array(await context.readTensor(y))];
    }""")
    assert (invocations, mean) == (128, 8)


def test_the_guides_code_prints_what_it_says(shared_page):
    code = "\n".join(re.findall(r"```js\n(.*?)```", GUIDE, re.DOTALL))
    printed = shared_page.evaluate(f"""async () => {{
        const printed = [];
        const console = {{ log: (line) => printed.push(line) }};
        {code}
        return printed;
    }}""")
    assert printed == re.findall(r"console\.log.* // (.*)", code) == ["0,2,6,12"]


def test_the_guide_has_the_layout_of_every_data_type(run):
    assert sorted(LAYOUTS) == sorted(run("return context.opSupportLimits().output.dataTypes;"))


@pytest.mark.parametrize("data_type", LAYOUTS)
def test_the_guides_wgsl_reads_what_a_graph_wrote(run, data_type):
    bits, word, element = LAYOUTS[data_type]
    values = np.arange(15) - (0 if data_type.startswith("u") else 7)
    wide = bits == "64"
    kind = word if wide else "f32"
    shader = f"""
        @group(0) @binding(0) var<storage> data: array<{word}>;
        @group(0) @binding(1) var<storage, read_write> seen: array<{kind}>;
        @compute @workgroup_size(15) fn main(@builtin(local_invocation_index) i: u32) {{
          seen[i] = {kind}({element});
        }}"""
    size, seen = run(
        """
        const [dataType, values, code] = argument;
        const builder = new MLGraphBuilder(context);
        const descriptor = { dataType: "float32", shape: [3, 5], writable: true };
        const x = builder.input("x", descriptor);
        const one = () => builder.constant({ dataType: "float32", shape: [1, 1] }, new Float32Array([1]));
        const zero = () => builder.constant({ dataType, shape: [1, 1] }, new Uint8Array(1));
        const y = /t4$/.test(dataType) ? builder.quantizeLinear(x, one(), zero()) : builder.cast(x, dataType);
        const input = await context.createTensor(descriptor);
        const output = await context.createExportableTensor({ dataType, shape: [3, 5] }, device);
        context.writeTensor(input, new Float32Array(values));
        context.dispatch(await builder.build({ y }), { x: input }, { y: output });

        const data = context.exportToGPU(output);
        const seen = device.createBuffer({ size: 15 * 8, usage: data.usage });
        const compute = { module: device.createShaderModule({ code }) };
        const pipeline = device.createComputePipeline({ layout: "auto", compute });
        const entries = [data, seen].map((buffer, binding) => ({ binding, resource: { buffer } }));
        const encoder = device.createCommandEncoder();
        const pass = encoder.beginComputePass();
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
        pass.dispatchWorkgroups(1);
        pass.end();
        device.queue.submit([encoder.finish()]);
        return [data.size, [...new Uint8Array(await bytes(seen))]];
        """,
        [data_type, values.tolist(), shader],
    )
    assert size == 4 * ceil_div(15 * int(bits), 32)
    assert np.frombuffer(bytes(seen), np.int64 if wide else np.float32)[:15].tolist() == values.tolist()
