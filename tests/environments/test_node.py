"""Node gets WebAssembly by itself, and WGSL from npm's webgpu. Either way the process ends when its work does."""

import shutil

from harness.fixtures import CHECKOUT
from harness.probe import ON_WASM, ON_WGSL, run_node


def test_webassembly_with_assets_at_a_relative_path(bundle, tmp_path):
    shutil.copytree(bundle, tmp_path / "my assets")
    shutil.move(tmp_path / "my assets/webnn.mjs", tmp_path)
    script = """
      import { install } from "./webnn.mjs";
      install({ assets: "my assets" });
      console.log(JSON.stringify(await probe("cpu", "gpu")));
    """
    assert run_node(script, tmp_path) == [ON_WASM, ON_WASM]


def test_wgsl_with_npms_webgpu_as_navigator_gpu_or_as_a_device(bundle):
    script = f"""
      import "{bundle.as_uri()}/auto.mjs";
      import {{ create, globals }} from "webgpu";
      Object.assign(globalThis, globals);
      navigator.gpu = create([]);
      const device = await (await navigator.gpu.requestAdapter()).requestDevice();
      console.log(JSON.stringify(await probe("gpu", device)));
      process.exit(); // Dawn's instance keeps the process alive.
    """
    assert run_node(script, CHECKOUT / "js_shim") == [ON_WGSL, ON_WGSL]


def test_a_missing_file_is_named(bundle, tmp_path):
    shutil.copytree(bundle, tmp_path / "webnn", ignore=shutil.ignore_patterns("*.wasm"))
    script = """
      import "./webnn/auto.mjs";
      console.log(JSON.stringify(await probe("cpu").catch((error) => error.message)));
    """
    message = run_node(script, tmp_path)
    assert "could not load pyodide.asm.wasm" in message
    assert '"assets"' in message
