"""The JavaScript that ships. A wheel holds it ready built; a checkout builds it whenever its sources have changed."""

import shutil
import subprocess
from functools import cache
from pathlib import Path

PACKAGED = Path(__file__).with_name("packaged")
CHECKOUT = Path(__file__).parents[1]

_SOURCES = ("src/**/*", "tools/*", "overlay.idl", "package-lock.json")
_WRITTEN_LAST = "polyfill/webnn.d.mts"


class BuildError(RuntimeError):
    """A checkout could not build its JavaScript."""


def text(name: str) -> str:
    """Return one of the built files."""
    return (folder() / name).read_text(encoding="utf-8")


@cache
def folder() -> Path:
    """Return the folder that js_shim/tools/build.mjs writes."""
    if PACKAGED.is_dir():
        return PACKAGED / "scripts"
    shim = CHECKOUT / "js_shim"
    if not (shim / "node_modules").is_dir():
        _npm(shim, "ci", "--ignore-scripts")
    changed = max(path.stat().st_mtime for pattern in _SOURCES for path in shim.glob(pattern) if path.name[0] != ".")
    last = shim / "dist" / _WRITTEN_LAST
    if not last.exists() or last.stat().st_mtime < changed:
        _npm(shim, "run", "build")
    return shim / "dist"


def _npm(shim: Path, *arguments: str) -> None:
    npm = shutil.which("npm")
    if not npm:
        raise BuildError("a checkout builds its JavaScript with npm: install Node.js 20 or later, or install the wheel")
    result = subprocess.run([npm, *arguments], cwd=shim, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise BuildError(f"`npm {' '.join(arguments)}` failed in {shim}:\n{result.stdout}{result.stderr}".rstrip())
