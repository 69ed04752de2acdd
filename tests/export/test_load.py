"""An export's `load()` and `run()`, in a page that has no polyfill."""

import json
import shutil

import numpy as np
import pytest

from harness.fixtures import watched_page
from tests.export import version_1
from tests.export.network import FEED, Y, manifest_of, new_builder
from tests.pages import ISOLATION
from webnn_py.cli.server import StaticServer
from webnn_py.export import scripts
from webnn_py.folders import write_folder

pytestmark = pytest.mark.usefixtures("model")
each_device = pytest.mark.parametrize("device_type", ["cpu", "gpu"])

PRELUDE = """
  const { load } = await import(`/${folder}/index.mjs`);
  const x = Float32Array.from(feed);
  const failure = (promise) => promise.then(() => "no error", (error) => `${error.name}: ${error.message}`);
  const newDevice = async (options) => (await navigator.gpu.requestAdapter(options)).requestDevice();
  async function once(options) {
    const graph = await load(options);
    const { y } = await graph.run({ x });
    graph.destroy();
    return { ...graph.backendInfo, y: [...y] };
  }
"""


def run(page, body, given=None, folder="model"):
    return page.evaluate(f"async ([folder, feed, given]) => {{ {PRELUDE} {body} }}", [folder, FEED, given])


def fetched(page, body, given=None):
    """Run a script, and add the names of the files that it asked for, less their hashes."""
    page.evaluate("performance.clearResourceTimings()")
    result = run(page, body, given)
    names = page.evaluate("performance.getEntriesByType('resource').map(({ name }) => name)")
    return result, {name.rpartition("/")[2].rpartition("-")[0] for name in names} - {"", "worker"}


@pytest.mark.parametrize(
    ("options", "plan", "reason"),
    [
        ({"deviceType": "gpu"}, "wgsl-software", "asked for the GPU"),
        ({"deviceType": "cpu"}, "wasm", "asked for the CPU"),
        ({"deviceType": "gpu", "accelerated": False}, "wasm", "turned off"),
        ({}, "wasm", "is a software one"),
    ],
)
def test_it_chooses_as_create_context_does_and_fetches_one_plan(plain_page, options, plan, reason):
    result, files = fetched(plain_page, "return once(given)", options)
    assert (result["backend"], result["y"]) == (plan[:4], Y)
    assert reason in result["reason"]
    assert files == {"weights", plan}


@pytest.mark.parametrize("level", ["core", "compatibility"])
def test_a_hardware_adapter_gets_its_own_plan_at_any_feature_level(plain_page, level):
    script = """
      const device = await newDevice({ featureLevel: given });
      Object.defineProperty(device, "adapterInfo", { value: { vendor: "a", isFallbackAdapter: false } });
      return once({ device });
    """
    result, files = fetched(plain_page, script, level)
    assert (result["y"], files) == (Y, {"weights", "wgsl-hardware"})


def test_with_no_webgpu_and_no_relaxed_simd_it_runs_on_plain_simd(chromium, site, model):
    script = """
      delete Navigator.prototype.gpu;
      const { validate } = WebAssembly;
      WebAssembly.validate = (bytes) => !bytes.join().includes("253,129,2") && validate(bytes);
      return [await once({ deviceType: "gpu" }), performance.getEntriesByType("resource").map(({ name }) => name)];
    """
    with watched_page(chromium, site.url) as page:
        result, urls = run(page, script)
    assert (result["y"], result["reason"]) == (Y, "this environment has no WebGPU")
    assert result["adapter"] == "WebAssembly SIMD on 1 thread, in a worker"
    assert f"{site.url}/model/{manifest_of(model)['plans'][-1]['file']}" in urls


def test_an_isolated_page_gets_threads(chromium, site):
    with StaticServer({"/": site.root}, headers=ISOLATION) as server, watched_page(chromium, server.url) as page:
        result, cores = run(page, "return [await once({ deviceType: 'cpu' }), navigator.hardwareConcurrency]")
    assert result["y"] == Y
    assert ("threads" in result["adapter"]) == (cores > 1)


@each_device
def test_runs_take_their_inputs_at_the_call_and_keep_their_order(plain_page, device_type):
    script = """
      const graph = await load({ deviceType: given });
      const view = new Float32Array(x.length + 3).subarray(3);
      const runs = [1, 2, 0].map((factor) => {
        view.set(x.map((value) => value * factor));
        return graph.run({ x: view, spare: "is ignored" });
      });
      const results = (await Promise.all(runs)).map(({ y }) => [...y]);
      const pending = failure(graph.run({ x }));
      graph.destroy();
      return [results, graph.inputs, graph.outputs, await pending, await failure(graph.run({ x }))];
    """
    results, inputs, outputs, *after = run(plain_page, script, device_type)
    assert results == [[value * factor for value in Y] for factor in (1, 2, 0)]
    assert inputs == {"x": {"dataType": "float32", "shape": [96, 64]}}
    assert outputs == {"y": {"dataType": "float32", "shape": [96, 32]}}
    assert after == ["InvalidStateError: the graph is destroyed"] * 2


@each_device
def test_an_input_may_be_a_view_of_a_resizable_buffer(plain_page, device_type):
    script = """
      const graph = await load({ deviceType: given });
      const view = new Float32Array(new ArrayBuffer(8 + x.byteLength, { maxByteLength: 2 ** 20 }), 8);
      view.set(x);
      const running = graph.run({ x: view });
      view.buffer.resize(0);
      return [...(await running.finally(() => graph.destroy())).y];
    """
    assert run(plain_page, script, device_type) == Y


def test_wrong_arguments_are_named_and_do_no_harm(plain_page):
    calls = {
        "graph.run()": "the inputs must be an object with a member for each name, not Undefined",
        "graph.run(x)": "the inputs must be an object with a member for each name, not Float32Array",
        "graph.run({})": 'input "x" is missing: the graph has ["x"]',
        "graph.run({ x, z: x })": 'the graph has no input "z", only ["x"]',
        "graph.run({ x: feed })": 'input "x" is float32 [96, 64], so it must be Float32Array, not Array',
        "graph.run({ x: new Int32Array(feed) })": 'input "x" is float32 [96, 64], so it must be Float32Array, not Int',
        "graph.run({ x: x.subarray(1) })": 'input "x" is float32 [96, 64], so its length must be 6144, not 6143',
        "graph.run({ x }, { y: x })": 'output "y" must be a GPUBuffer, not Float32Array',
        "graph.run({ x: device.createBuffer({ size: 4, usage: 128 }) })": 'input "x" is a GPUBuffer, which needs load(',
        "load('gpu')": "load takes an object of options",
        "load(device)": "pass a GPUDevice as load({ device })",
        "load({ signal: new AbortController() })": "signal must be an AbortSignal",
        "load({ onProgress: 1 })": "onProgress must be a function",
        "load({ device: {} })": "device must be a GPUDevice",
        "load({ deviceType: 'tpu' })": "deviceType must be one of cpu, gpu, npu, not tpu",
        "load({ device, deviceType: 'cpu' })": "a GPUDevice cannot be combined with a request for the CPU",
    }
    script = f"""
      const [graph, device] = [await load(), await newDevice()];
      return [await Promise.all([{", ".join(calls)}].map(failure)), [...(await graph.run({{ x }})).y]];
    """
    messages, y = run(plain_page, script)
    for message, expected in zip(messages, calls.values(), strict=True):
        assert message.startswith(f"TypeError: {expected}")
    assert y == Y


@each_device
def test_every_data_type_comes_in_its_own_array_under_any_name(plain_page, new_folder, device_type):
    arrays = {"float16": "Float16Array", "int64": "BigInt64Array", "uint64": "BigUint64Array", "int8": "Int8Array"}
    arrays |= {"uint8": "Uint8Array", "int32": "Int32Array", "uint32": "Uint32Array", "float32": "Float32Array"}
    names = dict(
        zip(["__proto__", "constructor", "snake_case", 'a "b" */', "mapAsync", "é\n", "${x}", "0"], arrays, strict=True)
    )
    builder, folder = new_builder(), new_folder()
    inputs = {name: builder.input(name, data_type=data_type, shape=[3]) for name, data_type in names.items()}
    twos = {name: builder.constant(np.array([2, 2, 3], data_type)) for name, data_type in names.items()}
    builder.export({name: builder.mul(x, twos[name]) for name, x in inputs.items()}, folder)
    script = """
      const graph = await load({ deviceType: given[0] });
      const inputs = given[1].map(([name, array]) => [name, globalThis[array].from(["1", "2", "3"])]);
      const outputs = Object.entries(await graph.run(Object.fromEntries(inputs)));
      return outputs.map(([name, array]) => [name, array.constructor.name, array.join()]);
    """
    given = [[name, arrays[data_type]] for name, data_type in names.items()]
    assert sorted(run(plain_page, script, [device_type, given], folder.name)) == sorted([*g, "2,4,9"] for g in given)


def test_the_applications_buffers_are_used_in_place_and_left_alive(plain_page):
    script = """
      const device = await newDevice();
      const graph = await load({ device });
      const buffer = (size, usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST) =>
        device.createBuffer({ size, usage });
      const [input, output, gone] = [buffer(x.byteLength), buffer(4 * given), buffer(x.byteLength)];
      device.queue.writeBuffer(input, 0, x);
      gone.destroy();
      const refusals = await Promise.all([
        graph.run({ x: buffer(4) }), graph.run({ x: buffer(x.byteLength, GPUBufferUsage.COPY_DST) }),
        graph.run({ x: input }, { y: input }), graph.run({ x: gone }),
      ].map(failure));
      const mixed = [...(await graph.run({ x: input })).y];

      const copies = [];
      const encoder = GPUCommandEncoder.prototype;
      const { copyBufferToBuffer } = encoder;
      encoder.copyBufferToBuffer = device.queue.writeBuffer = () => copies.push("a copy");
      const { y } = await graph.run({ x: input }, { y: output });
      encoder.copyBufferToBuffer = copyBufferToBuffer;
      graph.destroy();

      const staging = buffer(output.size, GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST);
      const commands = device.createCommandEncoder();
      commands.copyBufferToBuffer(y, 0, staging, 0, y.size);
      device.queue.submit([commands.finish()]);
      await staging.mapAsync(GPUMapMode.READ);
      return [refusals, mixed, copies, y === output, [...new Float32Array(staging.getMappedRange())]];
    """
    refusals, *results = run(plain_page, script, len(Y))
    assert results == [Y, [], True, Y]
    reasons = ["has 4 bytes, but needs 24576", "needs STORAGE", "is also an input", "OperationError: WebGPU refused"]
    assert all(reason in refusal for reason, refusal in zip(reasons, refusals, strict=True)), refusals


def test_a_lost_device_rejects_runs(plain_page):
    script = """
      const device = await newDevice();
      const graph = await load({ device });
      device.destroy();
      return [await failure(graph.run({ x })), await failure(graph.run({ x })), await failure(load({ device }))];
    """
    assert all(message.startswith("InvalidStateError") for message in run(plain_page, script))


def test_a_device_that_is_too_small_is_refused_by_name(plain_page, new_folder):
    builder, folder = new_builder(), new_folder()
    with pytest.warns(RuntimeWarning, match="will not run on every"):
        builder.export({"y": builder.relu(builder.input("x", data_type="float32", shape=[2**26 + 4]))}, folder)
    script = """
      const graph = await load({ deviceType: "gpu" });
      graph.destroy();
      return [graph.backendInfo.backend, await failure(load({ device: await newDevice() }))];
    """
    assert run(plain_page, script, folder=folder.name) == [
        "wgsl",
        "NotSupportedError: the graph needs maxBufferSize to be 268435472, but this device has 268435456",
    ]


@each_device
def test_it_reports_progress_and_can_be_aborted_at_any_time(plain_page, model, device_type):
    script = """
      const reports = [];
      const aborted = (when) => {
        const controller = new AbortController();
        const abort = () => controller.abort(new RangeError(when));
        if (when === "before") abort();
        const loading = load({ deviceType: given, signal: controller.signal, onProgress: abort });
        if (when === "at once") abort();
        return failure(loading);
      };
      const messages = await Promise.all(["before", "at once", "in the weights"].map(aborted));
      const late = new AbortController();
      const graph = await load({ deviceType: given, signal: late.signal, onProgress: (now) => reports.push(now) });
      late.abort();
      return [messages, reports.at(-1), [...(await graph.run({ x })).y]];
    """
    messages, last, y = run(plain_page, script, device_type)
    assert messages == ["RangeError: before", "RangeError: at once", "RangeError: in the weights"]
    size = next(model.glob("*.safetensors")).stat().st_size
    assert (last, y) == ({"loaded": size, "total": size}, Y)


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


@each_device
@pytest.mark.parametrize("pattern", ["*.safetensors", "*.json"])
def test_a_damaged_file_is_refused_with_the_reason(plain_page, model, new_folder, device_type, pattern):
    damages = {
        "is truncated, with 0 of": lambda data: b"",
        "is truncated": lambda data: data[:-1],
        "is longer than": lambda data: data + b" ",
        "checksum is wrong": lambda data: flipped(data, len(data) - 1),
        "its checksum is wrong": lambda data: flipped(data, 9),
        "is an HTML page": lambda data: b"\n<!DOCTYPE html>" + data,
        "is a Git LFS pointer": lambda data: b"version https://git-lfs.github.com/spec/v1\n",
        "the server answered 404": None,
    }
    for reason, damage in damages.items():
        folder = shutil.copytree(model, new_folder())
        for path in folder.glob(pattern):
            path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
        message = run(plain_page, "return failure(load({ deviceType: given }))", device_type, folder.name)
        assert message.startswith("DataError" if damage else "NetworkError")
        assert reason in message
        assert pattern[1:] in message


def test_weights_that_come_in_odd_pieces_are_put_together(plain_page):
    script = """
      const original = fetch;
      globalThis.fetch = async (url) => {
        const bytes = new Uint8Array(await (await original(url)).arrayBuffer());
        let at = 0, pieces = 0;
        const pull = (stream) =>
          at < bytes.length ? stream.enqueue(bytes.subarray(at, (at += pieces++ % 38))) : stream.close();
        return new Response(new ReadableStream({ pull }));
      };
      return once({ deviceType: "gpu" }).finally(() => { globalThis.fetch = original; });
    """
    assert run(plain_page, script)["y"] == Y


@each_device
def test_a_large_weight_of_an_odd_size_arrives_whole(plain_page, new_folder, device_type):
    builder, folder, size = new_builder(), new_folder(), 3 * 2**20 + 3
    weight = builder.constant((np.arange(size) % 251).astype(np.uint8))
    builder.export({"y": builder.max(builder.input("x", data_type="uint8", shape=[]), weight)}, folder)
    script = """
      const graph = await load({ deviceType: given });
      const { y } = await graph.run({ x: Uint8Array.of(0) });
      graph.destroy();
      return [y.length, y.findIndex((value, index) => value !== index % 251)];
    """
    assert run(plain_page, script, device_type, folder.name) == [size, -1]


def test_the_weights_the_plan_and_the_worker_are_fetched_side_by_side(chromium, site):
    script = """
      const [urls, original] = [[], fetch];
      globalThis.fetch = (url, options) => urls.push(url.pathname) && original(url, options);
      const loading = once({ deviceType: "cpu" }), atOnce = [...urls];
      await loading;
      return atOnce;
    """
    with watched_page(chromium, site.url) as page:
        assert [url.partition("-")[0] for url in run(page, script)] == [
            "/model/weights",
            "/model/wasm",
            "/model/worker",
        ]


def test_each_shader_is_compiled_once_and_before_any_weight_is_read(plain_page, model):
    script = """
      const [device, events] = [await newDevice(), []];
      device.createComputePipelineAsync = (descriptor) =>
        events.push("shader") && GPUDevice.prototype.createComputePipelineAsync.call(device, descriptor);
      await once({ device, onProgress: () => events.push("weights") });
      return events;
    """
    entry = next(plan for plan in manifest_of(model)["plans"] if plan["kind"] == "wgsl-software")
    plan = json.loads((model / entry["file"]).read_text())
    shaders = {shader["code"] for stage in [*plan["setup"], *plan["cases"][0]["runs"]] for shader in stage["shaders"]}
    events = run(plain_page, script)
    assert events.index("weights") == events.count("shader") == len(shaders)


@pytest.mark.parametrize("inline", [False, True])
def test_no_room_for_a_weight_is_said_so(chromium, site, model, new_folder, inline):
    folder = shutil.copytree(model, new_folder())
    full = "WebAssembly.Memory.prototype.grow = () => { throw new RangeError(); };"
    (worker,) = folder.glob("worker-*.mjs")
    worker.unlink() if inline else worker.write_text(full + worker.read_text())
    with watched_page(chromium, site.url) as page:
        message = run(page, f"{full} return failure(load({{ deviceType: 'cpu' }}))", folder=folder.name)
    assert message.startswith("UnknownError: out of memory: the device has no room for")


def test_a_newer_version_is_refused(plain_page, model, new_folder):
    index = shutil.copytree(model, new_folder()) / "index.mjs"
    index.write_text(
        index.read_text().replace(f'"version": {json.dumps(manifest_of(model)["version"])}', '"version": 99')
    )
    message = run(plain_page, "return failure(load())", folder=index.parent.name)
    assert message.startswith("NotSupportedError: the graph is in version 99 of the format, from a newer webnn-py")


@each_device
def test_version_1_still_opens(plain_page, new_folder, device_type):
    manifest, files = version_1.stored_graph("wasm" if device_type == "cpu" else "wgsl-software")
    folder = new_folder()
    files |= {"worker.mjs": scripts.worker()}
    write_folder(folder, files | {"index.mjs": scripts.index(manifest, "worker.mjs", files)})
    script = "return [...(await (await load({ deviceType: given[0] })).run({ x: Float32Array.from(given[1]) })).y]"
    assert run(plain_page, script, [device_type, version_1.X], folder.name) == version_1.Y
