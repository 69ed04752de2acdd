"""The polyfill and an export, through the applications' bundlers, on a host that isolates only its HTML."""

import shutil

import pytest

from harness.fixtures import CHECKOUT
from harness.probe import ON_WASM, PROBE
from tests.export.network import FEED, Y, export_network
from tests.pages import ISOLATION
from webnn_py.cli.server import StaticServer

pytestmark = pytest.mark.slow
TOOLS = CHECKOUT / "js_shim/node_modules/.bin"

MAIN = f"""
  import {{ load }} from "./model/index.mjs";
  import {{ probe }} from "./probe.mjs";
  import {{ install }} from "./webnn/webnn.mjs";

  install({{ assets: "/webnn/" }});
  globalThis.polyfill = async () => {{
    const {{ backendInfo }} = await navigator.ml.createContext({{ deviceType: "cpu" }});
    return [await probe("cpu"), backendInfo.adapter];
  }};
  globalThis.exported = async (options) => {{
    const graph = await load({{ deviceType: "cpu", ...options }});
    return [[...(await graph.run({{ x: Float32Array.from({FEED}) }})).y], graph.backendInfo.adapter];
  }};
"""
# What Next.js makes of `new URL(file, import.meta.url)`, with Turbopack or webpack.
BARE_URL = """
  function BareUrl(file) {
    const path = new URL(file, "x:/model/").pathname;
    const values = { href: path, pathname: path, origin: "", protocol: "", toString: () => path };
    for (const [key, value] of Object.entries(values)) Object.defineProperty(this, key, { value });
  }
  BareUrl.prototype = URL.prototype;
"""


@pytest.fixture
def project(bundle, tmp_path):
    export_network(tmp_path / "model")
    (tmp_path / "webnn").mkdir()
    shutil.copy(bundle / "webnn.mjs", tmp_path / "webnn")
    shutil.copy(PROBE, tmp_path)
    (tmp_path / "main.js").write_text(MAIN)
    (tmp_path / "index.html").write_text('<!doctype html><script type="module" src="main.js"></script>')
    return tmp_path


def with_esbuild(project, run):
    run(project, TOOLS / "esbuild", "main.js", "--bundle", "--minify", "--outdir=dist")
    shutil.copy(project / "index.html", project / "dist")
    shutil.copytree(project / "model", project / "dist/model")


def with_vite(project, run):
    run(project, TOOLS / "vite", "build")


def as_with_next(project, run):
    index = project / "model/index.mjs"
    index.write_text(index.read_text().replace('new URL("./', 'new BareUrl("./') + BARE_URL)
    with_esbuild(project, run)
    (worker,) = project.glob("dist/model/worker-*")
    run(project, TOOLS / "esbuild", worker, "--minify", f"--outfile={worker}", "--allow-overwrite")


@pytest.mark.parametrize("build", [with_esbuild, with_vite, as_with_next])
def test_both_run_on_threads_and_off_the_pages_own(project, run, bundle, open_page, build):
    build(project, run)
    with StaticServer({"/": project / "dist", "/webnn/": bundle}, headers=ISOLATION) as site:
        page = open_page(site.url)
        site.headers.clear()
        options = {}
        if build is with_esbuild:
            assert "load({ baseUrl })" in page.evaluate("exported().catch(String)")
            options = {"baseUrl": "/model"}
        results, adapters = zip(page.evaluate("polyfill()"), page.evaluate("(o) => exported(o)", options), strict=True)
    assert results == ([ON_WASM], Y)
    where = "threads, in a worker" if page.evaluate("navigator.hardwareConcurrency") > 1 else "thread, in a worker"
    assert all(adapter.endswith(where) for adapter in adapters), adapters
