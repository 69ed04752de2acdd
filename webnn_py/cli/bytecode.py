"""Compile Python to Pyodide's bytecode ahead of time, which is most of what makes a page start fast.

Bytecode belongs to one Python version. A host of Pyodide's version can use pyodide-build; any other runs
Pyodide itself under Node.
"""

import importlib.util
import os
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from webnn_py.cli import programs
from webnn_py.cli.cache import cache_folder
from webnn_py.cli.downloads import PYODIDE_VERSION, PYTHON_VERSION
from webnn_py.cli.files import Files, digest, read_zip, write_atomically, write_zip

_KEEP_UNUSED_SECONDS = 24 * 60 * 60


def compiler() -> str:
    """Name the compiler that this host uses."""
    same_python = f"{sys.version_info.major}.{sys.version_info.minor}" == PYTHON_VERSION
    return "pyodide-build" if same_python and importlib.util.find_spec("pyodide_build") else "pyodide"


def compiled_zip(name: str, files: Files, pyodide: Files, optimize: int = 0) -> bytes:
    """Return `files` as an archive with a .pyc in place of each .py, from the cache if they are unchanged.

    `optimize` is Python's level: 2 drops docstrings and assertions.
    """
    sources = write_zip(files, zipfile.ZIP_STORED)
    cached = cache_folder() / f"{name}-{PYODIDE_VERSION}-{compiler()}-{optimize}-{digest(sources)[:16]}.zip"
    if cached.is_file() and zipfile.is_zipfile(cached):
        cached.touch()
        return cached.read_bytes()
    print(f"Compiling {name} with {compiler()}", file=sys.stderr)
    archive = write_zip(read_zip(_compile(name, sources, pyodide, optimize)))
    _forget_old_versions(name)
    write_atomically(cached, archive)
    return archive


def _compile(name: str, sources: bytes, pyodide: Files, optimize: int) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        archive = Path(scratch, "sources.zip")  # Either compiler rewrites it in place.
        archive.write_bytes(sources)
        if compiler() == "pyodide-build":
            command = [sys.executable, "-m", "pyodide_cli", "py-compile", "--compression-level=0"]
        else:
            for file, data in pyodide.items():
                Path(scratch, file).write_bytes(data)
            command = [programs.node_program("node"), str(Path(__file__).with_name("compile.mjs")), scratch]
        programs.run(f"compile {name}", [*command, archive], env=os.environ | {"PYTHONOPTIMIZE": str(optimize)})
        return archive.read_bytes()


def _forget_old_versions(name: str) -> None:
    for path in cache_folder().glob(f"{name}-*.zip"):
        if time.time() - path.stat().st_mtime > _KEEP_UNUSED_SECONDS:
            path.unlink(missing_ok=True)
