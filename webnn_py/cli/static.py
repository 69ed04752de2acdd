"""Where the shim, the demos and the manual are: inside an installed wheel, or beside the package in a checkout."""

from importlib.metadata import distribution
from pathlib import Path

from webnn_py import built
from webnn_py.cli.files import Files, read_folder, under

_ROOT = built.PACKAGED if built.PACKAGED.is_dir() else built.CHECKOUT


def shim_files() -> Files:
    """Return the built shim."""
    return read_folder(built.folder() / "polyfill")


def demos_folder() -> Path:
    """Return the folder of demo pages."""
    return _ROOT / "web"


def manual_files() -> Files:
    """Return the README and docs/."""
    return {"README.md": (_ROOT / "README.md").read_bytes()} | under("docs", read_folder(_ROOT / "docs"))


def license_text() -> bytes:
    """Return this project's licence."""
    if text := distribution("webnn-py").read_text("licenses/LICENSE"):
        return text.encode()
    return (built.CHECKOUT / "LICENSE").read_bytes()
