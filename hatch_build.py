"""Put the built shim, the demos and the manual into the wheel and the sdist.

Building from a checkout needs Node.js. Building a wheel from the sdist does not: the shim is already in it.
"""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_PACKAGED = "webnn_py/packaged"


class ShimHook(BuildHookInterface):  # type: ignore[type-arg]  # Its parameters vary between releases.
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        root, sources = Path(self.root), {}
        if not (root / _PACKAGED / "scripts").is_dir():
            sources["scripts"] = _built_shim(root / "js_shim")
        if self.target_name == "wheel":  # An sdist keeps these in their places, where its metadata looks for one.
            sources |= {name: root / name for name in ("web", "docs", "README.md")}
        for name, source in sources.items():
            build_data["force_include"][str(source)] = f"{_PACKAGED}/{name}"


def _built_shim(shim: Path) -> Path:
    npm = shutil.which("npm")
    if not npm:
        raise RuntimeError("building webnn-py from a checkout needs Node.js 20 or later, with npm")
    if not (shim / "node_modules").is_dir():
        subprocess.run([npm, "ci", "--ignore-scripts"], cwd=shim, check=True)
    subprocess.run([npm, "run", "build"], cwd=shim, check=True)
    return shim / "dist"
