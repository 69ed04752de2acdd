"""Where the shim, the demos and the manual are: inside an installed wheel, or beside the package in a checkout."""

from importlib.metadata import distribution
from pathlib import Path

from webnn_py.cli import programs
from webnn_py.cli.files import Files, read_folder, under

_PACKAGED = Path(__file__).with_name("packaged")
_CHECKOUT = Path(__file__).parents[2]


def shim_files() -> Files:
    """Return the built shim. A checkout builds it first, so that it is never stale."""
    if _PACKAGED.is_dir():
        return read_folder(_PACKAGED / "shim")
    source = _CHECKOUT / "js_shim"
    npm = programs.node_program("npm")
    if not (source / "node_modules").is_dir():
        programs.run("install the shim's build tools", [npm, "ci", "--ignore-scripts"], cwd=source)
    programs.run("build the shim", [npm, "run", "build"], cwd=source)
    return read_folder(source / "dist")


def demos_folder() -> Path:
    """Return the folder of demo pages."""
    return (_PACKAGED if _PACKAGED.is_dir() else _CHECKOUT) / "web"


def manual_files() -> Files:
    """Return the README and docs/."""
    root = _PACKAGED if _PACKAGED.is_dir() else _CHECKOUT
    return {"README.md": (root / "README.md").read_bytes()} | under("docs", read_folder(root / "docs"))


def license_text() -> bytes:
    """Return this project's licence."""
    if text := distribution("webnn-py").read_text("licenses/LICENSE"):
        return text.encode()
    return (_CHECKOUT / "LICENSE").read_bytes()
