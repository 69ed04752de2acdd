"""The Python package works outside the checkout, whichever way it was installed."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from urllib.request import urlopen

import numpy as np
import onnx
import pytest

from harness.fixtures import CHECKOUT
from harness.probe import ON_NUMPY, ON_WASM, ON_WGSL, PROBE, probe
from tests.onnx.small_models import parse
from webnn_py.cli import contents, downloads
from webnn_py.cli.files import read_zip
from webnn_py.cli.server import StaticServer

pytestmark = pytest.mark.slow

# The probe's graph, in Python.
BOTH_BACKENDS = """
import json
import numpy as np
import webnn_py as webnn

async def probe(device_type):
    context = await webnn.ml.create_context_async(device_type=device_type)
    builder = webnn.MLGraphBuilder(context)
    x = builder.input("x", data_type="float32", shape=[2, 2])
    product = builder.matmul(x, builder.constant(np.float32([[1, 2], [0, -1]])))
    graph = await builder.build_async({"y": builder.relu(builder.sub(product, builder.constant(np.float32(2))))})
    outputs = await context.compute_async(graph, {"x": np.float32([[1, 2], [5, 4]])})
    return [context.backend_info.backend, *outputs["y"].ravel().tolist()]

async def main():
    return json.dumps([await probe("gpu"), await probe("cpu")])
"""


@pytest.fixture(scope="module")
def dist(run, tmp_path_factory):
    """Holds an sdist, and a wheel that was built from it on a PATH with no Node."""
    folder = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder]
    run(CHECKOUT, *build, "--sdist")
    with tarfile.open(next(folder.glob("*.tar.gz"))) as sdist:
        sdist.extractall(folder / "source", filter="data")
    run(next((folder / "source").iterdir()), *build, "--wheel", env=os.environ | {"PATH": str(folder)})
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    return next(dist.glob("*.whl"))


def install(run, folder, requirement, python=sys.executable):
    """Make an environment with only `requirement` in it, and return its folder of programs."""
    run(folder, python, "-m", "venv", "venv")
    run(folder, folder / "venv/bin/pip", "install", "--no-compile", requirement)
    return folder / "venv/bin"


@pytest.fixture(scope="module")
def with_onnx(wheel, run, tmp_path_factory):
    """The programs of an environment that has the wheel and its extra."""
    return install(run, tmp_path_factory.mktemp("with-onnx"), f"{wheel}[onnx]")


@pytest.fixture(scope="module")
def from_git(run, tmp_path_factory):
    """The programs of one that has the last commit, and no extra."""
    return install(run, tmp_path_factory.mktemp("from-git"), f"git+{CHECKOUT.as_uri()}")


def test_the_wheel_has_the_types_marker_the_licence_and_every_data_file(wheel):
    names = read_zip(wheel.read_bytes()).keys()
    assert {"webnn_py/py.typed", "webnn_py/packaged/scripts/export/runtime.js", *contents.package()} <= names
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)


@pytest.mark.parametrize("source", ["with_onnx", "from_git"])
def test_the_api_and_the_commands_work_once_installed(source, request, run, tmp_path, open_page):
    programs = request.getfixturevalue(source)
    script = f"{BOTH_BACKENDS}\nimport asyncio; print(asyncio.run(main()))"
    assert json.loads(run(tmp_path, programs / "python", "-c", script)) == [ON_WGSL, ON_NUMPY]
    assert re.search(r"backend +wgsl", run(tmp_path, programs / "webnn-py", "info"))

    run(tmp_path, programs / "webnn-py", "bundle", "site/webnn")
    (tmp_path / "site/index.html").write_text('<script src="webnn/webnn.js"></script>')
    with StaticServer({"/": tmp_path / "site", "/probe.mjs": PROBE}) as site:
        assert probe(open_page(site.url), "gpu", "cpu") == [ON_WGSL, ON_WASM]

    command = [programs / "webnn-py", "serve", "--port=0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as serve:
        try:
            url = re.search(r"http://\S+", serve.stdout.readline())[0]
            assert b"<title>" in urlopen(url).read()
            assert urlopen(f"{url}webnn/webnn.js").read() == (tmp_path / "site/webnn/webnn.js").read_bytes()
        finally:
            serve.terminate()


def test_an_export_without_the_extra_says_what_to_install(from_git, tmp_path):
    export = subprocess.run([from_git / "webnn-py", "export", "a.onnx", "a"], cwd=tmp_path, capture_output=True)
    assert (export.returncode, b'pip install "webnn-py[onnx]"' in export.stderr) == (1, True)


def test_an_export_from_the_wheel_runs_in_a_page_with_no_pyodide(with_onnx, run, tmp_path, open_page):
    text = "(float[batch,2] x) => (float[batch,2] y) { product = MatMul(x, weight)  y = Relu(product) }"
    onnx.save(parse(text, weight=np.float32([[1, 2], [0, -1]])), tmp_path / "model.onnx")
    no_node = {"PATH": str(with_onnx)}
    run(tmp_path, with_onnx / "webnn-py", "export", "model.onnx", "site/model", "--dim", "batch=2", env=no_node)
    (tmp_path / "site/index.html").write_text('<!doctype html><link rel="icon" href="data:,">')
    script = """async (deviceType) => {
      const graph = await (await import("./model/index.mjs")).load({ deviceType });
      return [graph.backendInfo.backend, ...(await graph.run({ x: Float32Array.of(1, 3, 5, 4) })).y];
    }"""
    urls = []
    with StaticServer({"/": tmp_path / "site"}) as site:
        page = open_page(site.url)
        page.context.on("request", lambda request: urls.append(request.url))
        assert [page.evaluate(script, each) for each in ("gpu", "cpu")] == [["wgsl", 1, 0, 5, 6], ["wasm", 1, 0, 5, 6]]
    assert {re.sub(r"-\w{12}\.", ".", url.removeprefix(f"{site.url}/model/")) for url in urls} == {
        "index.mjs",
        "worker.mjs",
        "weights.safetensors",
        "wgsl-software.json",
        "wasm.json",
    }


def test_the_guide_opens_with_code_that_runs_a_hub_model(with_onnx, run, tmp_path):
    opening = re.match(r"# .*\n\n```python\n([^`]*)```", (CHECKOUT / "docs/python.md").read_text())[1]
    run(tmp_path, with_onnx / "pip", "install", "--no-compile", "huggingface-hub")
    printed = run(tmp_path, with_onnx / "python", "-c", f"{opening}import webnn_py; print(webnn_py.__file__)")
    assert printed.startswith(str(with_onnx.parent))


@pytest.fixture
def plain_pyodide(wheel, tmp_path, open_page):
    """A page with no shim, whose global `python` has NumPy and the wheel."""
    shutil.copy(wheel, tmp_path)
    (tmp_path / downloads.NUMPY.name).write_bytes(downloads.fetch(downloads.NUMPY))
    (tmp_path / "index.html").write_text("<!doctype html>")
    script = """async (wheels) => {
      globalThis.python = await (await import("/pyodide/pyodide.mjs")).loadPyodide();
      await python.loadPackage(wheels.map((name) => new URL(name, location).href));
    }"""
    with StaticServer({"/": tmp_path, "/pyodide/": CHECKOUT / "js_shim/node_modules/pyodide"}) as site:
        page = open_page(site.url)
        page.evaluate(script, [downloads.NUMPY.name, wheel.name])
        yield page


def test_a_plain_pyodide_page_gets_both_backends_from_the_wheel(plain_pyodide):
    results = plain_pyodide.evaluate("(source) => python.runPythonAsync(source)", f"{BOTH_BACKENDS}\nawait main()")
    assert json.loads(results) == [ON_WGSL, ON_WASM]
    assert not plain_pyodide.evaluate("'ml' in navigator")


def test_a_builder_exports_in_a_plain_pyodide_page(plain_pyodide):
    source = """
import os
import webnn_py as webnn
builder = webnn.MLGraphBuilder(await webnn.ml.create_context_async(device_type="cpu"))
builder.export({"y": builder.input("x", data_type="float32", shape=[2]) * 2}, "site")
" ".join(os.listdir("site"))
"""
    assert "index.mjs" in plain_pyodide.evaluate("(source) => python.runPythonAsync(source)", source).split()


def test_in_pyodide_a_call_blocks_where_the_stack_can_be_suspended_and_elsewhere_names_its_twin(plain_pyodide):
    blocking = re.sub(r"\b(async|await) |_async", "", BOTH_BACKENDS) + "\nmain()"
    results = plain_pyodide.evaluate("(source) => python.runPythonAsync(source)", blocking)
    assert json.loads(results) == [ON_WGSL, ON_WASM]
    message = plain_pyodide.evaluate("() => { try { python.runPython('main()') } catch (e) { return e.message } }")
    assert "await its _async twin" in message


def test_a_python_3_14_host_compiles_with_pyodide_build(wheel, run, tmp_path, open_page):
    python = shutil.which("python3.14", path=f"{CHECKOUT}/.venv/python314/bin{os.pathsep}{os.environ['PATH']}")
    assert python, "no Python 3.14 found: run `scripts/setup python3.14`"
    programs = install(run, tmp_path, f"{wheel}[pyodide-build]", python)
    run(tmp_path, programs / "webnn-py", "bundle", "site/webnn")
    assert json.loads((tmp_path / "site/webnn/manifest.json").read_text())["compiler"] == "pyodide-build"
    (tmp_path / "site/index.html").write_text('<script src="webnn/webnn.js"></script>')
    with StaticServer({"/": tmp_path / "site", "/probe.mjs": PROBE}) as site:
        assert probe(open_page(site.url), "gpu", "cpu") == [ON_WGSL, ON_WASM]
