"""The same folder works in workers, from another origin, in Node, through Vite and under TypeScript."""

import json
import shutil
import subprocess

import pytest

from harness.fixtures import CHECKOUT, watched_page
from harness.probe import run_node
from tests.export.network import FEED, Y
from webnn_py.cli.server import StaticServer

TOOLS = CHECKOUT / "js_shim/node_modules/.bin"
BOTH = [["wasm", Y], ["wgsl", Y]]


def script(path):
    """A module, in which `both()` runs the export on each backend."""
    return f"""
      import {{ load }} from {json.dumps(path)};
      async function once(options) {{
        const graph = await load(options);
        const {{ y }} = await graph.run({{ x: Float32Array.from({FEED}) }});
        graph.destroy();
        return [graph.backendInfo.backend, [...y]];
      }}
      const both = async () => [await once({{ deviceType: "cpu" }}), await once({{ deviceType: "gpu" }})];
    """


@pytest.mark.parametrize(
    "start",
    [
        "new Worker('/realm.mjs', { type: 'module' })",
        "navigator.serviceWorker.register('/realm.mjs', { type: 'module' }).then(() => navigator.serviceWorker.ready)"
        ".then(({ active }) => active)",
    ],
    ids=["worker", "service worker"],
)
def test_in_a_worker(plain_page, site, model, start):
    answer = "onmessage = ({ ports }) => both().catch(String).then((results) => ports[0].postMessage(results));"
    (site.root / "realm.mjs").write_text(script("./model/index.mjs") + answer)
    ask = f"""async () => {{
      const {{ port1, port2 }} = new MessageChannel();
      (await {start}).postMessage("", [port2]);
      return new Promise((resolve) => {{ port1.onmessage = ({{ data }}) => resolve(data); }});
    }}"""
    assert plain_page.evaluate(ask) == BOTH


def test_from_another_origin_and_an_odd_path(plain_page, site, model):
    with StaticServer({"/a b/é/": model}, headers={"Access-Control-Allow-Origin": "*"}) as other:
        (site.root / "other.mjs").write_text(script(f"{other.url}/a b/é/index.mjs") + "export default await both();")
        assert plain_page.evaluate("import('/other.mjs').then((module) => module.default)") == BOTH


def test_in_node_with_and_without_npms_webgpu(model, tmp_path):
    index = shutil.copytree(model, tmp_path / "my #1 model") / "index.mjs"
    assert run_node(script(index.as_uri()) + "console.log(JSON.stringify(await once()));", tmp_path) == BOTH[0]
    with_gpu = """
      import { create } from "webgpu";
      const gpu = create([]);
      const device = await (await gpu.requestAdapter()).requestDevice();
      // Dawn's instance keeps the process alive.
      process.stdout.write(JSON.stringify(await once({ device })), () => process.exit(gpu && 0));
    """
    assert run_node(script(index.as_uri()) + with_gpu, CHECKOUT / "js_shim") == BOTH[1]


def test_through_a_vite_build_under_a_base_path(chromium, model, tmp_path):
    shutil.copytree(model, tmp_path / "model")
    (tmp_path / "index.html").write_text('<!doctype html><script type="module" src="main.js"></script>')
    adapter = "globalThis.adapter = load({ deviceType: 'cpu' }).then((graph) => graph.backendInfo.adapter);"
    (tmp_path / "main.js").write_text(f"{script('./model/index.mjs')} globalThis.results = both(); {adapter}")
    subprocess.run([TOOLS / "vite", "build", "--base=/app/"], cwd=tmp_path, check=True)
    with StaticServer({"/app/": tmp_path / "dist"}) as server, watched_page(chromium, f"{server.url}/app/") as page:
        assert page.evaluate("results") == BOTH
        assert "in a worker" in page.evaluate("adapter")


def test_the_types_know_the_graphs_names(model, tmp_path):
    shutil.copytree(model, tmp_path / "model")
    (tmp_path / "use.mts").write_text("""
      import { type Graph, load } from "./model/index.mjs";
      declare const pictures: Graph<{ pixels: "uint8" }, {}>;
      pictures.run({ pixels: new ImageData(1, 1).data });
      declare const buffer: GPUBuffer;
      const graph = await load({ deviceType: "gpu", onProgress: ({ loaded, total }) => loaded / total });
      load({ baseUrl: new URL("model/", location.href) });
      const x = new Float32Array(graph.inputs.x.shape.length);
      const y: Float32Array = (await graph.run({ x, spare: 1 })).y;
      const kept: GPUBuffer = (await graph.run({ x: buffer }, { y: buffer })).y;
      // @ts-expect-error
      graph.run({ x: new Int32Array(1) });
      // @ts-expect-error
      graph.run({ z: x });
      // @ts-expect-error
      load({ deviceType: "tpu" });
    """)
    options = {"strict": True, "noEmit": True, "module": "nodenext", "target": "es2022", "types": []}
    (tmp_path / "tsconfig.json").write_text(json.dumps({"compilerOptions": options, "files": ["use.mts"]}))
    assert subprocess.run([TOOLS / "tsc"], cwd=tmp_path, capture_output=True, text=True).stdout == ""
