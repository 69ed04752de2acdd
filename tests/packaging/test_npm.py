"""The npm tarball, installed in an empty project, is all that a web developer needs."""

import json
import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from harness.fixtures import CHECKOUT
from harness.probe import ON_WASM, ON_WGSL, PROBE, run_node
from webnn_py.cli.server import StaticServer

pytestmark = pytest.mark.slow
TOOLS = CHECKOUT / "js_shim/node_modules/.bin"


@pytest.fixture(scope="module")
def project(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    with_webnn_py = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    run(CHECKOUT / "js_shim", "npm", "pack", "--pack-destination", folder, env=with_webnn_py)
    (folder / "package.json").write_text('{"type": "module"}')
    run(folder, "npm", "install", "--offline", f"webnn-py-{version('webnn-py')}.tgz")
    return folder


def test_it_depends_on_nothing_and_carries_its_licences(project):
    assert [path.name for path in project.glob("node_modules/[!.]*")] == ["webnn-py"]
    licences = project / "node_modules/webnn-py/bundle/licenses"
    for name, words in [
        ("webnn-py", "Apache License"),
        ("pyodide", "Mozilla Public License"),
        ("python", "Python Software Foundation"),
        ("numpy", "NumPy Developers"),
    ]:
        assert words in (licences / f"{name}.txt").read_text()


def test_one_import_is_enough_in_node(project):
    script = 'import "webnn-py/auto"; console.log(JSON.stringify(await probe("cpu")));'
    assert run_node(script, project) == [ON_WASM]


def test_a_vite_production_build_runs_on_both_backends_under_a_base_path(project, run, open_page):
    shutil.copytree(project / "node_modules/webnn-py/bundle", project / "public/webnn")
    shutil.copy(PROBE, project)
    (project / "index.html").write_text('<!doctype html><script type="module" src="main.js"></script>')
    (project / "main.js").write_text("""
      import { install } from "webnn-py";
      import { probe } from "./probe.mjs";
      install({ assets: `${import.meta.env.BASE_URL}webnn/` });
      globalThis.results = probe("gpu", "cpu");
    """)
    run(project, TOOLS / "vite", "build", "--base=/app/")
    with StaticServer({"/app/": project / "dist"}) as site:
        assert open_page(f"{site.url}/app/").evaluate("results") == [ON_WGSL, ON_WASM]


def test_the_types_accept_right_calls_and_refuse_wrong_ones(project, run):
    (project / "use.ts").write_text("""
      import "webnn-py/auto";
      import { install, preload } from "webnn-py";
      install({ assets: "/webnn/", backend: "wgsl", onProgress: ({ loaded, total }) => loaded / total });
      await preload({ cpu: true });
      const context: MLContext = await navigator.ml.createContext({ deviceType: "gpu" });
      const builder = new MLGraphBuilder(context);
      const x = builder.input("x", { dataType: "float32", shape: [1, 3, 8, 8] });
      const graph = await builder.build({ y: builder.conv2d(x, x, { padding: [1, 1, 1, 1], label: "stem" }) });
      const tensor = await context.createTensor({ dataType: "int4", shape: x.shape, writable: true });
      context.writeTensor(tensor, new Uint8Array(96));
      const bytes: ArrayBuffer = await context.readTensor(tensor);
      console.log(bytes, graph instanceof MLGraph, context.backendInfo.adapter.length);
      // @ts-expect-error
      builder.input("x", { dataType: "float64", shape: [] });
      // @ts-expect-error
      builder.softmax(x);
      // @ts-expect-error
      navigator.ml.createContext({ deviceType: "tpu" });
      // @ts-expect-error
      new MLTensor();
      // @ts-expect-error
      install({ backend: "gpu" });
    """)
    options = {"strict": True, "noEmit": True, "module": "nodenext", "target": "es2022", "types": []}
    (project / "tsconfig.json").write_text(json.dumps({"compilerOptions": options, "files": ["use.ts"]}))
    assert run(project, TOOLS / "tsc") == ""

    (project / "use.ts").write_text("""
      import "webnn-py/auto";
      declare global { interface MLProposals { dynamicShapes: true } }
      const builder = new MLGraphBuilder(await navigator.ml.createContext());
      const x = builder.input("x", { dataType: "float32", shape: ["batch", 4] });
      const graph = await builder.build({ y: builder.reshapeDynamic(x, builder.shape(x)) });
      console.log(x.shape?.[0] === "batch", graph.computeShapes({ x: [2, 4] }).y[0] + 1);
      // @ts-expect-error
      x.shape.length;
    """)
    assert run(project, TOOLS / "tsc") == ""
