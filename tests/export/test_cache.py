"""saveGraph, loadGraph, listGraphs and deleteGraph, on a page's contexts."""

import json
import re

import pytest

from harness.fixtures import watched_page
from tests.export import version_1
from tests.export.network import FEED, FIRST, SECOND, Y

each_device = pytest.mark.parametrize("device_type", ["cpu", "gpu"])

HELPERS = """([feed, first, second]) => {
  globalThis.failure = (promise) => promise.then(() => "no error", (error) => `${error.name}: ${error.message}`);
  globalThis.build = (context, scale = 1) => {
    const builder = new MLGraphBuilder(context);
    const constant = (shape, values) => builder.constant({ dataType: "float32", shape }, Float32Array.from(values));
    builder.input("spare", { dataType: "int32", shape: [1] });
    const x = builder.input("x", { dataType: "float32", shape: [96, 64] });
    const hidden = builder.relu(builder.gemm(x, constant([128, 64], first), { bTranspose: true, label: "first" }));
    return builder.build({ y: builder.matmul(hidden, constant([128, 32], second.map((value) => value * scale))) });
  };
  globalThis.compute = async (context, graph) => {
    const x = await context.createTensor({ ...graph.inputs.x, writable: true });
    const y = await context.createTensor({ ...graph.outputs.y, readable: true });
    context.writeTensor(x, Float32Array.from(feed));
    context.dispatch(graph, { x, spare: await context.createTensor({ dataType: "int32", shape: [1] }) }, { y });
    return [...new Float32Array(await context.readTensor(y))];
  };
  globalThis.stored = (mode, ask) => new Promise((resolve) => {
    indexedDB.open("webnn-py").onsuccess = ({ target: { result: database } }) => {
      const request = ask(database.transaction("graphs", mode).objectStore("graphs"));
      request.transaction.oncomplete = () => resolve(request.result);
      database.close();
    };
  });
}"""


def prepare(page):
    page.evaluate(HELPERS, [FEED, FIRST.ravel().tolist(), SECOND.ravel().tolist()])
    return page


@pytest.fixture(scope="module")
def shared_page(chromium, server):
    with watched_page(chromium, f"{server.url}/polyfill.html") as page:
        yield prepare(page)


def run(page, device_type, body, given=None):
    """Run a script with a new `context`."""
    start = "const context = await navigator.ml.createContext({ deviceType });"
    return page.evaluate(f"async ([deviceType, given]) => {{ {start} {body} }}", [device_type, given])


def test_a_saved_graph_runs_in_a_later_page_and_can_be_saved_again(shared_page):
    save = """
      const graph = await build(context);
      const saving = context.saveGraph(deviceType, graph);
      const kernels = graph.inspect().map(({ name, operators }) => [name, operators]);
      graph.destroy();
      await saving;
      return kernels;
    """
    load = """
      await context.saveGraph("again", await context.loadGraph(deviceType));
      const graph = await context.loadGraph("again");
      const kernels = graph.inspect().map(({ name, operators }) => [name, operators]);
      return [await compute(context, graph), graph.inputs, graph.devices, kernels];
    """
    kernels = {device_type: run(shared_page, device_type, save) for device_type in ("cpu", "gpu")}
    inputs = {"x": {"dataType": "float32", "shape": [96, 64]}}
    with shared_page.context.new_page() as later:
        later.goto(shared_page.url)
        for device_type, expected in kernels.items():
            assert run(prepare(later), device_type, load) == [Y, inputs, [device_type], expected]


@each_device
def test_loaded_graphs_share_their_weights_and_free_them(shared_page, device_type):
    script = """
      const built = await build(context);
      await context.saveGraph("shared", built);
      built.destroy();
      const held = () => context.memoryUsage().constants;
      const [first, once] = [await context.loadGraph("shared"), held()];
      const [second, twice] = [await context.loadGraph("shared"), held()];
      first.destroy();
      second.destroy();
      return [once, twice, held()];
    """
    assert run(shared_page, device_type, script) == [FIRST.nbytes + SECOND.nbytes] * 2 + [0]


def test_keys_stay_text_and_calls_keep_their_order(shared_page):
    keys = [
        "",
        "a",
        "A",
        "../a",
        "a/b?c#d",
        "1",
        "01",
        "__proto__",
        "é",
        "e\u0301",
        "\0",
        "\ud800",
        "\ufffd",
        "x" * 5000,
    ]
    script = """
      const keys = JSON.parse(given), graph = await build(context);
      for (const key of await context.listGraphs()) context.deleteGraph(key);
      for (const key of [...keys, "gone"]) context.saveGraph(key, graph);
      const results = [context.deleteGraph("gone"), context.deleteGraph("never there")];
      const [listed, gone] = await Promise.all([context.listGraphs(), failure(context.loadGraph("gone"))]);
      return [JSON.stringify(listed), gone, results, await compute(context, await context.loadGraph("\\ud800"))];
    """
    listed, *rest = run(shared_page, "cpu", script, json.dumps(keys))
    assert sorted(json.loads(listed)) == sorted(keys)
    assert rest == ["NotFoundError: loadGraph 'gone': no graph is saved under this key", [None, None], Y]


def test_wrong_calls_are_refused(shared_page):
    script = """
      const other = await navigator.ml.createContext({ deviceType: "gpu" });
      const [graph, foreign] = [await build(context), await build(other)];
      await context.saveGraph("for the CPU", graph);
      graph.destroy();
      const calls = [context.saveGraph("k", foreign), context.saveGraph("k", graph), context.saveGraph("k", {})];
      const messages = await Promise.all([...calls, other.loadGraph("for the CPU")].map(failure));
      context.destroy();
      return [...messages, await failure(context.loadGraph("for the CPU"))];
    """
    assert run(shared_page, "cpu", script) == [
        "TypeError: saveGraph: the graph belongs to another context",
        "InvalidStateError: the graph is destroyed",
        "TypeError: saveGraph: graph must be an MLGraph",
        "NotSupportedError: loadGraph 'for the CPU': the graph was compiled for another kind of device: wasm, "
        "and this one is wgsl-software",
        "InvalidStateError: the context is lost: it was destroyed",
    ]


def test_a_save_that_is_cut_short_leaves_the_earlier_entry(shared_page):
    cut_short = """
      await context.saveGraph("kept", await build(context));
      const [doubled, { put }] = [await build(context, 2), IDBObjectStore.prototype];
      IDBObjectStore.prototype.put = function (...given) {
        IDBObjectStore.prototype.put = put;
        return Object.assign(put.apply(this, given), { onsuccess: () => this.transaction.abort() });
      };
      const aborted = await failure(context.saveGraph("kept", doubled));
      const lost = failure(context.saveGraph("kept", doubled));
      context.destroy();
      return [aborted, await lost];
    """
    assert [message.partition(":")[0] for message in run(shared_page, "cpu", cut_short)] == [
        "AbortError",
        "InvalidStateError",
    ]
    assert run(shared_page, "cpu", "return compute(context, await context.loadGraph('kept'))") == Y


@pytest.mark.parametrize("refusal", ["DataCloneError", "UnknownError"])
def test_a_store_that_refuses_blobs_as_in_safaris_private_windows_still_keeps_graphs(shared_page, refusal):
    """Older versions throw at once, and newer ones end the transaction."""
    script = """
      const { put } = IDBObjectStore.prototype;
      IDBObjectStore.prototype.put = function (entry, key) {
        const request = put.call(this, entry, key), error = new DOMException("Error preparing Blob/File data", given);
        if (!Object.values(entry.files).some((file) => file instanceof Blob)) return request;
        Object.defineProperty(this.transaction, "error", { value: error }).abort();
        if (given === "DataCloneError") throw error;
        return request;
      };
      await context.saveGraph(given, await build(context)).finally(() => (IDBObjectStore.prototype.put = put));
      return compute(context, await context.loadGraph(given));
    """
    assert run(shared_page, "cpu", script, refusal) == Y


def test_a_save_over_quota_leaves_the_earlier_entry(page, server):
    """Chromium remembers for a while how much room there was, so the quota is set before a profile's first save."""
    too_large = """
      await context.saveGraph("kept", await build(context));
      const builder = new MLGraphBuilder(context), descriptor = { dataType: "float32", shape: [2 ** 21] };
      const noise = builder.constant(descriptor, new Float32Array(2 ** 21).map(Math.random));
      const graph = await builder.build({ y: builder.add(builder.input("x", descriptor), noise) });
      return failure(context.saveGraph("kept", graph));
    """
    session = page.context.new_cdp_session(page)
    session.send("Storage.overrideQuotaForOrigin", {"origin": server.url, "quotaSize": 2**22})
    assert run(prepare(page), "cpu", too_large).startswith("QuotaExceededError: saveGraph 'kept'")
    assert run(page, "cpu", "return compute(context, await context.loadGraph('kept'))") == Y


@pytest.mark.parametrize("level", ["core", "compatibility"])
def test_a_loaded_graph_moves_with_its_context_even_while_it_loads_or_is_saved(shared_page, level):
    script = """
      const device = await (await navigator.gpu.requestAdapter({ featureLevel: given })).requestDevice();
      await context.saveGraph("moving", await build(context));
      const before = await context.loadGraph("moving");
      const [during] = await Promise.all([
        context.loadGraph("moving"),
        context.saveGraph("moved", before),
        context.createExportableTensor({ dataType: "float32", shape: [1] }, device),
      ]);
      return Promise.all([before, during, await context.loadGraph("moved")].map((graph) => compute(context, graph)));
    """
    assert run(shared_page, "gpu", script, level) == [Y] * 3


def test_a_saved_graph_that_a_smaller_device_cannot_run_is_refused_there_and_keeps_its_context_from_it(shared_page):
    script = """
      const adapter = await navigator.gpu.requestAdapter();
      const builder = new MLGraphBuilder(context), descriptor = { dataType: "float32", shape: [1] };
      const parts = Array.from({ length: 9 }, (_, number) => builder.input(`x${number}`, descriptor));
      await context.saveGraph("wide", await builder.build({ y: parts.reduce((a, b) => builder.add(a, b)) }));
      const [wide, device] = [await context.loadGraph("wide"), await adapter.requestDevice()];
      const smaller = await navigator.ml.createContext(device);
      const refusals = [context.createExportableTensor(descriptor, device), smaller.loadGraph("wide")];
      return [await Promise.all(refusals.map(failure)), await compute(context, await build(context)), wide.devices];
    """
    (moving, loading), y, _ = run(shared_page, "gpu", script)
    assert moving.endswith("cannot move to this GPUDevice: a saved graph was compiled for a device with higher limits")
    assert loading.endswith("needs maxStorageBuffersPerShaderStage to be 10, but this device has 8")
    assert y == Y


DAMAGES = {
    "files[weights] = files[weights].slice(0, -1)": "DataError: .* weights.safetensors is damaged: it is truncated",
    "files[weights] = await flipped(files[weights])": "DataError: .* weights.safetensors is damaged: its checksum",
    "files[plan] = files[plan].slice(0, 100)": "DataError: .* plan.json is damaged: it is truncated",
    "files[plan] = await flipped(files[plan])": "DataError: .* plan.json is damaged: its checksum",
    "delete files[weights]": "DataError: .* it has no weights.safetensors",
    "manifest.version += 1": "NotSupportedError: .* from a newer webnn-py",
    "manifest.plans[0].kind = 'wgsl-hardware'": "NotSupportedError: .* another kind of device: wgsl-hardware",
    "manifest.plans[0].needs.unheardOf = 1": "NotSupportedError: .* needs unheardOf to be 1, but this device has 0",
}


@each_device
def test_a_damaged_or_foreign_entry_is_refused_and_holds_no_memory(shared_page, device_type):
    script = """
      const built = await build(context);
      await context.saveGraph("whole", built);
      built.destroy();
      const flipped = async (blob) => {
        const bytes = new Uint8Array(await blob.arrayBuffer());
        bytes[bytes.length >> 1] ^= 1;
        return new Blob([bytes]);
      };
      const messages = [];
      for (const damage of given) {
        const { manifest, files } = await stored("readonly", (store) => store.get("whole"));
        const [weights, plan] = [manifest.weights.file, manifest.plans[0].file];
        await eval(`(async () => { ${damage} })()`);
        await stored("readwrite", (store) => store.put({ manifest, files }, "damaged"));
        messages.push(await failure(context.loadGraph("damaged")));
      }
      return [messages, context.memoryUsage().constants];
    """
    messages, held = run(shared_page, device_type, script, list(DAMAGES))
    for message, pattern in zip(messages, DAMAGES.values(), strict=True):
        assert re.match(pattern, message), message
    assert held == 0


@each_device
def test_version_1_still_opens(shared_page, device_type):
    kind = "wasm" if device_type == "cpu" else "wgsl-software"
    manifest, files = version_1.stored_graph(kind)
    script = """
      const [manifest, files, feed] = given;
      await context.listGraphs();
      const blobs = Object.entries(files).map(([name, bytes]) => [name, new Blob([Uint8Array.from(bytes)])]);
      await stored("readwrite", (store) => store.put({ manifest, files: Object.fromEntries(blobs) }, "version 1"));
      const graph = await context.loadGraph("version 1");
      const x = await context.createTensor({ ...graph.inputs.x, writable: true });
      const y = await context.createTensor({ ...graph.outputs.y, readable: true });
      context.writeTensor(x, Float32Array.from(feed));
      context.dispatch(graph, { x }, { y });
      return [...new Float32Array(await context.readTensor(y))];
    """
    given = [manifest, {name: list(data) for name, data in files.items()}, version_1.X]
    assert run(shared_page, device_type, script, given) == version_1.Y
