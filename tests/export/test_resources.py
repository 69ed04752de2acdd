"""What an export holds of its engine, and what it and the polyfill do when the engine has little to give."""

import shutil

import pytest

from harness.fixtures import watched_page
from harness.probe import ON_NUMPY, ON_WASM, PROBE, probe
from tests.browser.inspected import collect_until
from tests.export.network import FEED, Y
from tests.pages import ISOLATION
from webnn_py.cli.server import StaticServer


@pytest.mark.parametrize("where", ["cpu", "gpu", "the application's device"])
def test_a_dropped_graph_is_freed_once_its_runs_have_ended(chromium, site, model, where):
    script = """async ([where, feed]) => {
      globalThis.held = new Set();
      const before = (prototype, name, note) => {
        const original = prototype[name];
        prototype[name] = function (...given) {
          note(this, ...given);
          return original.apply(this, given);
        };
      };
      const [hold, free] = [(thing) => held.add(thing), (thing) => held.delete(thing)];
      before(Worker.prototype, "postMessage", hold);
      before(Worker.prototype, "terminate", free);
      let options = { deviceType: where };
      if (where === "gpu") {
        before(GPUDevice.prototype, "createBuffer", hold);
        before(GPUDevice.prototype, "destroy", free);
      } else if (where !== "cpu") {
        before(GPUQueue.prototype, "writeBuffer", (_, buffer) => hold(buffer));
        before(GPUBuffer.prototype, "destroy", free);
        options = { device: await (await navigator.gpu.requestAdapter()).requestDevice() };
      }
      const graph = await (await import("/model/index.mjs")).load(options);

      // The run waits for `proceed`. The witness shows that there has been a collection meanwhile.
      const gate = new Promise((open) => (globalThis.proceed = open));
      for (const [prototype, name] of [[Worker.prototype, "postMessage"], [GPUBuffer.prototype, "mapAsync"]]) {
        const original = prototype[name];
        prototype[name] = function (...given) { return gate.then(() => original.apply(this, given)); };
      }
      globalThis.running = graph.run({ x: Float32Array.from(feed) }).then(({ y }) => [...y], String);
      globalThis.witness = new FinalizationRegistry(() => (globalThis.collected = true));
      witness.register({}, 0);
    }"""
    with watched_page(chromium, site.url) as page:
        page.evaluate(script, [where, FEED])
        collect_until(page, "globalThis.collected", True)
        assert page.evaluate("held.size") > 0
        assert page.evaluate("proceed(), running") == Y
        collect_until(page, "held.size", 0)


@pytest.mark.parametrize(("most_pages", "threads"), [(2**14, "4 threads"), (0, "1 thread")])
def test_a_refused_shared_memory_is_asked_for_smaller(chromium, site, model, new_folder, most_pages, threads):
    mock = f"""
      Object.defineProperty(navigator, "hardwareConcurrency", {{ value: 4 }});
      WebAssembly.Memory = class extends WebAssembly.Memory {{
        constructor(wanted) {{
          if (wanted.shared && wanted.maximum > {most_pages}) throw new RangeError("Out of memory");
          super(wanted);
        }}
      }};
    """
    script = """async ([folder, feed]) => {
      const graph = await (await import(`/${folder}/index.mjs`)).load({ deviceType: "cpu" });
      return [graph.backendInfo.adapter, [...(await graph.run({ x: Float32Array.from(feed) })).y]];
    }"""
    folder = shutil.copytree(model, new_folder())
    (worker,) = folder.glob("worker-*.mjs")
    worker.write_text(mock + worker.read_text())
    with StaticServer({"/": site.root}, headers=ISOLATION) as server, watched_page(chromium, server.url) as page:
        assert page.evaluate(script, [folder.name, FEED]) == [f"WebAssembly relaxed SIMD on {threads}, in a worker", Y]


@pytest.mark.slow
def test_while_no_memory_can_be_reserved_there_is_numpy_or_an_error_and_then_webassembly_again(page, server, model):
    server.mount("/probe.mjs", PROBE)
    server.mount("/model/", model)
    exhaust = """async () => {
      await navigator.ml.createContext({ deviceType: "gpu" }); // Python needs a memory too.
      globalThis.memories = [];
      try {
        for (;;) memories.push(new WebAssembly.Memory({ initial: 1, maximum: 2 ** 16 }));
      } catch {}
    }"""
    context = "navigator.ml.createContext({ deviceType: 'cpu' }).then(({ backendInfo }) => backendInfo)"
    exported = "import('/model/index.mjs').then(({ load }) => load({ deviceType: 'cpu' }))"
    exported += ".then(({ backendInfo }) => backendInfo.adapter, String)"
    reason = "the application asked for the CPU, and there is no room for a WebAssembly memory"

    page.evaluate(exhaust)
    assert page.evaluate(exported).startswith(f"UnknownError: {reason}")
    assert page.evaluate(context)["reason"].startswith(reason)
    assert probe(page, "cpu") == [ON_NUMPY]
    page.evaluate("memories = null")
    assert page.evaluate(context)["adapter"].endswith("in a worker")
    assert page.evaluate(exported).endswith("in a worker")
    assert probe(page, "cpu") == [ON_WASM]


@pytest.mark.parametrize("engine", ["Firefox/153.0", "Chrome/153.0"])
def test_only_firefox_gets_empty_submits_and_only_while_a_read_is_pending(chromium, site, model, engine):
    script = """async ([engine, feed]) => {
      Object.defineProperty(navigator, "userAgent", { value: `Mozilla/5.0 ${engine}` });
      const graph = await (await import("/model/index.mjs")).load({ deviceType: "gpu" });
      const pause = () => new Promise((later) => setTimeout(later, 20));
      const [{ submit }, { mapAsync }] = [GPUQueue.prototype, GPUBuffer.prototype];
      let empty = 0;
      GPUQueue.prototype.submit = function (commands) {
        empty += !commands.length;
        submit.call(this, commands);
      };
      GPUBuffer.prototype.mapAsync = function (mode) { return mapAsync.call(this, mode).then(pause); };
      await Promise.all([1, 2].map(() => graph.run({ x: Float32Array.from(feed) })));
      const during = empty;
      await pause();
      return [during > 0, empty - during];
    }"""
    with watched_page(chromium, site.url) as page:
        assert page.evaluate(script, [engine, FEED]) == ["Firefox" in engine, 0]
