"""Assemble everything that a page needs into files that any static server can host at any path."""

import json
from importlib.metadata import version
from pathlib import Path

from webnn_py import built
from webnn_py.cli import contents, downloads, static
from webnn_py.cli.bytecode import compiled_zip, compiler
from webnn_py.cli.demos import site_files
from webnn_py.cli.files import Files, digest, read_folder, read_zip, under
from webnn_py.folders import check_folder, write_folder

_INTERPRETER = ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm")
_FETCHED_BY_SHIM = ("webnn-worker.mjs", "webnn.mjs")  # The second is for a shim of another build to give way to.


def bundle(folder: Path, *, demos: bool = False) -> Files:
    """Write the polyfill into `folder`; with `demos`, write the demo site, with the polyfill in webnn/."""
    check_folder(folder)
    files = _polyfill()
    if demos:
        files = site_files(folder) | under("webnn", files)
    write_folder(folder, files)
    return files


def _polyfill() -> Files:
    shim = static.shim_files()
    pyodide, wheel = downloads.pyodide_files(), downloads.numpy_files()
    stdlib = read_zip(pyodide["python_stdlib.zip"])
    # From here on, the Pyodide that compiles starts from bytecode too.
    pyodide["python_stdlib.zip"] = compiled_zip("stdlib", contents.standard_library(stdlib), pyodide, optimize=2)
    assets = {name: pyodide[name] for name in (*_INTERPRETER, "python_stdlib.zip")}
    assets |= {name: shim[name] for name in _FETCHED_BY_SHIM}
    assets["webnn_py.zip"] = compiled_zip("webnn_py", contents.package(), pyodide)
    if wheel:
        assets["numpy.zip"] = compiled_zip("numpy", contents.numpy(wheel, stdlib), pyodide)
    manifest = {"manifest.json": _manifest(assets, pyodide)}
    return shim | assets | manifest | under("licenses", _licenses(wheel))


def _manifest(assets: Files, pyodide: Files) -> bytes:
    """Describe the assets, so that the shim can tell a damaged or stray one before running it."""
    manifest = {
        "version": version("webnn-py"),
        "shim": built.text("shim-id.txt"),
        "pyodide": downloads.PYODIDE_VERSION,
        "numpy": downloads.NUMPY_VERSION if "numpy.zip" in assets else None,
        "compiler": compiler(),
        "interpreter": json.loads(pyodide["pyodide-lock.json"])["info"],
        "files": {name: {"size": len(data), "sha256": digest(data)} for name, data in assets.items()},
    }
    return json.dumps(manifest, indent=2).encode()


def _licenses(wheel: Files) -> Files:
    found = {"webnn-py.txt": static.license_text()}
    if wheel:
        numpy = [b"%s\n\n%s" % (name.encode(), text) for name, text in wheel.items() if "-info/licenses/" in name]
        found["numpy.txt"] = b"\n\n".join(numpy)
    for owner, pin in downloads.LICENSE_CARRIERS.items():
        carrier = read_zip(downloads.fetch(pin))
        found[f"{owner}.txt"] = next(text for name, text in carrier.items() if name.endswith("-info/licenses/LICENSE"))
    return read_folder(Path(__file__).with_name("licenses")) | found
