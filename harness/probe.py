"""The Python side of probe.mjs: what it should return, and ways to run it."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from playwright.sync_api import Page

from harness.chromium import find_chromium

PROBE = Path(__file__).with_suffix(".mjs")
ON_WGSL = ["wgsl", 0, 0, 3, 4]
ON_WASM = ["wasm", 0, 0, 3, 4]
ON_NUMPY = ["numpy", 0, 0, 3, 4]


def probe(page: Page, *device_types: str) -> Any:
    """Run the probe in a page whose server has it at /probe.mjs."""
    return page.evaluate("async (types) => (await import('/probe.mjs')).probe(...types)", device_types)


def run_node(script: str, folder: Path) -> Any:
    """Run a module in `folder`, with `probe` in scope, and return the JSON that it prints."""
    source = f"""
      import {{ probe }} from {json.dumps(PROBE.as_uri())};
      // Node would quote the line that threw, which in Pyodide is a megabyte long.
      process.on("uncaughtException", (error) => {{ console.error(error); process.exit(1); }});
      {script}
    """
    command = [shutil.which("node") or "node", "--input-type=module", "--eval", source]
    result = subprocess.run(command, cwd=folder, env=_with_swiftshader(), capture_output=True, timeout=120)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return json.loads(result.stdout)


def _with_swiftshader() -> dict[str, str]:
    """Offer Node's WebGPU Chromium's software Vulkan driver, since Dawn refuses Debian 12's lavapipe."""
    browser = Path(find_chromium()).resolve()
    folders = [browser.parent, browser.parents[1] / "lib" / browser.name]
    drivers = [str(path) for folder in folders for path in folder.glob("vk_swiftshader_icd.json")]
    return {**os.environ, "VK_ADD_DRIVER_FILES": os.pathsep.join(drivers)}
