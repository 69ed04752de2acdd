"""The player for generated WebAssembly: its memory, its threads and its reports."""

import json
import re

import pytest

from harness.fixtures import CHECKOUT, watched_page
from harness.probe import ON_NUMPY, PROBE, probe, run_node
from tests.pages import isolated_site

HELPERS = CHECKOUT / "tests/stress/helpers.js"
HEAP = json.dumps((CHECKOUT / "js_shim/src/players/wasm-heap.js").as_uri())
CPU = "const context = await navigator.ml.createContext({ deviceType: 'cpu' });"

# Three layers of small whole numbers, in enough tasks for several threads. Any order of summing gives the same.
LAYERS = """
  const size = 192, weights = Float32Array.from({ length: size * size }, (_, i) => ((i * 7919) % 11 === 0 ? 1 : 0));
  const values = weights.map((_, i) => (i % 7) - 2);
  const network = (b, x) =>
    [1, 2, 3].reduce((y) => b.relu(b.matmul(y, b.constant(floats(size, size), weights), { label: "dense" })), x);
  const built = await build(context, network, [size, size]);
"""
MATCHES_PLAIN_LOOPS = f"""{CPU} {LAYERS}
  const layer = (x) => x.map((_, at) => {{
    let sum = 0;
    for (let k = 0; k < size; k++) sum += x[at - (at % size) + k] * weights[k * size + (at % size)];
    return Math.max(sum, 0);
  }});
  const wanted = String(layer(layer(layer(values))));
  let right = 0;
  for (let round = 0; round < 30; round++) right += String(await run(context, built, values)) === wanted;
  return [context.backendInfo.adapter, right];
"""


@pytest.fixture(scope="module", params=["one thread", pytest.param("threads", marks=pytest.mark.slow)])
def page(request, chromium, server, bundle, tmp_path_factory):
    with isolated_site(bundle, tmp_path_factory.mktemp("site")) as isolated:
        site = isolated if request.param == "threads" else server
        site.mount("/helpers.js", HELPERS)
        with watched_page(chromium, f"{site.url}/polyfill.html") as page:
            page.add_script_tag(path=HELPERS)
            yield page


def evaluate(page, body):
    return page.evaluate(f"async () => {{ {body} }}")


def threads_of(page):
    return r"[2-8] threads" if page.evaluate("crossOriginIsolated && navigator.hardwareConcurrency > 1") else "1 thread"


def test_a_window_computes_in_a_worker_with_threads_if_it_is_isolated(page):
    adapter, right = evaluate(page, MATCHES_PLAIN_LOOPS)
    assert re.fullmatch(f"WebAssembly relaxed SIMD on {threads_of(page)}, in a worker", adapter)
    assert right == 30


@pytest.mark.slow
def test_a_worker_computes_inline_with_threads_if_it_is_isolated(page):
    source = f"""
      importScripts(`${{location.origin}}/webnn/webnn.js`, `${{location.origin}}/helpers.js`);
      webnnPy.install({{ assets: `${{location.origin}}/webnn/` }});
      (async () => {{ {MATCHES_PLAIN_LOOPS} }})().catch((error) => [String(error), 0]).then(postMessage);
    """
    adapter, right = page.evaluate(
        """(source) => new Promise((resolve, reject) => {
          const worker = new Worker(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
          worker.onmessage = ({ data }) => (worker.terminate(), resolve(data));
          worker.onerror = ({ message }) => reject(new Error(message));
        })""",
        source,
    )
    assert re.fullmatch(f"WebAssembly relaxed SIMD on {threads_of(page)}", adapter)
    assert right == 30


@pytest.mark.slow
def test_node_computes_inline(bundle):
    script = f"""
      import "{bundle.as_uri()}/auto.mjs";
      import "{HELPERS.as_uri()}";
      console.log(JSON.stringify(await (async () => {{ {MATCHES_PLAIN_LOOPS} }})()));
    """
    adapter, right = run_node(script, bundle)
    assert (adapter.endswith("SIMD on 1 thread"), right) == (True, 30)


def test_a_listing_names_its_operators_and_a_profile_is_of_one_real_run(page):
    kernels, seconds, elapsed, same = evaluate(
        page,
        f"""{CPU} {LAYERS}
        const x = await context.createTensor({{ ...built.input, writable: true }});
        const y = await context.createTensor({{ ...built.output, readable: true }});
        context.writeTensor(x, values);
        const start = performance.now(), seconds = await context.profile(built.graph, {{ x }}, {{ y }});
        const elapsed = (performance.now() - start) / 1000, profiled = new Float32Array(await context.readTensor(y));
        const same = String(profiled) === String(await run(context, built, values));
        return [built.graph.inspect(), seconds, elapsed, same];
        """,
    )
    assert [kernel["name"] for kernel in kernels] == ["matmul"] * len(seconds) == ["matmul"] * 3
    assert kernels[0]["source"].startswith("// [dense] matmul\n// relu\nfn matmul(")
    assert re.search(r"\n {4,}for \(var [a-z]+_\d+ = ", kernels[0]["source"])
    assert same
    # The steps lie end to end within the call, however slow the machine. The slack is the clocks' resolution.
    assert min(seconds) >= 0
    assert 0 < sum(seconds) <= elapsed + 2e-4


def test_freed_memory_comes_back_as_zeros(page):
    dirty = evaluate(
        page,
        f"""{CPU}
        const bytes = {{ dataType: "uint8", readable: true, writable: true }};
        const create = (size) => context.createTensor({{ ...bytes, shape: [size] }});
        const anchor = await create(1), dirty = [];
        for (const size of [1000, 63, 100001, 65, 200000, 7]) {{
          const tensor = await create(size);
          dirty.push(new Uint8Array(await context.readTensor(tensor)).some(Boolean));
          context.writeTensor(tensor, new Uint8Array(size).fill(255));
          tensor.destroy();
        }}
        anchor.destroy();
        return dirty;
        """,
    )
    assert dirty == [False] * 6


@pytest.mark.slow
def test_graphs_are_right_at_every_address_and_the_memory_is_refused_beyond_and_reused(page):
    """Ballast is never written, so it takes addresses and no real memory."""
    results, outcome, taken, again = evaluate(
        page,
        f"""{CPU}
        const ballast = [], results = new Set();
        const take = async (size) => ballast.push(await context.createTensor({{ dataType: "uint8", shape: [size] }}));
        const check = async () => {{
          const network = (b, x) => {{
            const table = b.constant(floats(2, 2), Float32Array.of(1, 2, 3, 4));
            return b.gather(b.cumulativeSum(b.matmul(x, table), 1), b.cast(b.reduceMax(x, {{ axes: [1] }}), "int32"));
          }};
          results.add(String(await evaluate(context, network, [0, 1e9, -1, -2], [2, 2])));
        }};
        let outcome;
        for (let size = 2 ** 29; size >= 2 ** 13; ) {{
          const room = await context.createTensor(floats(2 ** 10)); // for the check to run in
          outcome = await failure(() => take(size));
          room.destroy();
          if (outcome === "nothing") await check();
          else size /= 2;
        }}
        const {{ tensors }} = context.memoryUsage();
        for (const tensor of ballast.splice(-1)) tensor.destroy();
        await check();
        context.destroy();
        const next = await navigator.ml.createContext({{ deviceType: "cpu" }});
        const again = await failure(() => next.createTensor({{ dataType: "uint8", shape: [2 ** 28] }}));
        next.destroy();
        return [[...results], outcome, tensors, again];
        """,
    )
    assert results == ["-7,-17,-7,-17"]
    assert outcome.startswith("UnknownError: out of memory")
    assert 2**32 - 2**26 < taken < 2**32
    assert again == "nothing"


def test_the_heap_never_overlaps_zeroes_what_it_reuses_and_joins_its_gaps(tmp_path):
    script = f"""
      import {{ Heap }} from {HEAP};
      const heap = new Heap(64, false), live = [];
      let seed = 1, faults = 0;
      const random = (below) => (seed = (seed * 48271) % 2147483647) % below;
      const release = ([start, size, mark]) => {{
        faults += heap.bytes(start, size).some((byte) => byte !== mark);
        heap.free(start);
      }};
      const low = heap.allocate(2 ** 31 - 50000); // so that the rest straddles the sign bit
      for (let round = 0; round < 5000; round++) {{
        if (live.length > random(120)) release(live.splice(random(live.length), 1)[0]);
        const size = 1 + random(5000), start = heap.allocate(size), mark = 1 + random(255);
        faults += heap.bytes(start, size).some(Boolean) || start % 64 !== 0;
        heap.bytes(start, size).fill(mark);
        live.push([start, size, mark]);
      }}
      live.forEach(release);
      const rest = 2 ** 32 - 64 - Math.ceil((2 ** 31 - 50000) / 64) * 64;
      const [beyond, whole, more] = [rest + 1, rest, 1].map((size) => heap.allocate(size));
      console.log(JSON.stringify([low, faults, beyond, whole + rest, more]));
    """
    assert run_node(script, tmp_path) == [64, 0, None, 2**32, None]


@pytest.mark.slow
def test_an_engine_without_simd_gets_numpy_and_the_reason(open_page, server):
    server.mount("/probe.mjs", PROBE)
    plain = open_page("/polyfill.html")
    plain.evaluate("void (WebAssembly.validate = () => false)")
    assert probe(plain, "cpu") == [ON_NUMPY]
    reason = evaluate(plain, f"{CPU} return context.backendInfo.reason")
    assert reason == "the application asked for the CPU, and this engine has no WebAssembly SIMD"


@pytest.mark.slow
def test_an_engine_without_relaxed_simd_gets_code_without_it(open_page):
    plain = open_page("/polyfill.html")
    plain.add_script_tag(path=HELPERS)
    plain.evaluate("void (WebAssembly.validate = (bytes) => !bytes.includes(0x81))")
    assert evaluate(plain, MATCHES_PLAIN_LOOPS) == ["WebAssembly SIMD on 1 thread, in a worker", 30]
