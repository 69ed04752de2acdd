"""What a page downloads of the standard library, of NumPy and of this package.

tests/cli/test_contents.py holds these lists against the package's imports, in Pyodide.
"""

import ast
from fnmatch import fnmatchcase
from pathlib import Path

from webnn_py.cli.files import Files, read_folder, under

# Pyodide's boot would also import ssl and three compression formats. It does without them, and starts sooner.
_FOR_PYODIDE = """
    __future__ _ast_unparse _colorize _opcode_metadata _py_warnings _pyodide _weakrefset annotationlib ast
    asyncio base64 bisect codeop collections concurrent contextlib contextvars copy copyreg dataclasses dis
    enum fnmatch functools glob heapq importlib inspect json keyword linecache locale logging opcode operator
    pathlib pyodide random re reprlib selectors shutil signal socket string struct subprocess tempfile
    textwrap threading token tokenize traceback types typing warnings weakref zipfile
"""
# importlib.invalidate_caches() imports the email package, though none of its modules.
_FOR_OP_SETS = "_pylong decimal email/__init__ fractions graphlib hashlib numbers pprint queue statistics"
_ENCODINGS = "__init__ aliases ascii cp437 latin_1 raw_unicode_escape unicode_escape utf_8 utf_8_sig"
_FOR_NUMPY = "_compat_pickle _sysconfigdata_* ctypes datetime pickle platform sysconfig"
_ONLY_IN_CPYTHON = """
    __main__ api/exporting api/tracing built cli export folders host/native onnx packaged players/wgpu_player
    stored/cases
"""

_UNUSED_STDLIB = """
    */__main__ asyncio/tools asyncio/windows_* concurrent/futures/interpreter
    concurrent/futures/process concurrent/interpreters ctypes/macholib importlib/metadata/_adapters json/tool
    logging/config logging/handlers pyodide/console pyodide/http
"""
_UNUSED_NUMPY = """
    *.pyi *.pxd */tests */_*_tests.* numpy/_configtool numpy/_core/cversions numpy/_core/include
    numpy/_core/lib numpy/_pyinstaller numpy/conftest numpy/f2py numpy/fft numpy/ma/testutils numpy/matlib
    numpy/polynomial numpy/random numpy/testing
"""


def standard_library(stdlib: Files) -> Files:
    """Return the modules that every page needs. Others, such as `os`, are frozen into the interpreter."""
    encodings = " ".join(f"encodings/{name}" for name in _ENCODINGS.split())
    needed = _without(_only(stdlib, f"{_FOR_PYODIDE} {_FOR_OP_SETS} {encodings}"), _UNUSED_STDLIB)
    return needed | {"sitecustomize.py": Path(__file__).with_name("sitecustomize.py").read_bytes()}


def numpy(wheel: Files, stdlib: Files) -> Files:
    """Return NumPy's arrays and linear algebra, with the standard modules that only NumPy imports."""
    return _without(_only(wheel, "numpy") | _only(stdlib, _FOR_NUMPY), f"{_UNUSED_NUMPY} {_UNUSED_STDLIB}")


def package() -> Files:
    """Return this package and its data files, less what only CPython uses."""
    files = read_folder(Path(__file__).parents[1])
    files = _without(files, _ONLY_IN_CPYTHON)
    return under(
        "webnn_py", files | {name: _undocumented(data) for name, data in files.items() if name.endswith(".py")}
    )


def _undocumented(source: bytes) -> bytes:
    """Blank the docstrings, which no page reads, and keep the line numbers. Python's -OO would drop assertions too.

    Each keeps a space, or a dataclass would slowly write its own.
    """
    lines = source.splitlines(keepends=True)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef) and ast.get_docstring(
            node
        ):
            text = node.body[0]
            first, last = text.lineno - 1, (text.end_lineno or text.lineno) - 1
            lines[first : last + 1] = [lines[first][: text.col_offset] + b'" "\n', *[b"\n"] * (last - first)]
    return b"".join(lines)


def _only(files: Files, patterns: str) -> Files:
    return {name: data for name, data in files.items() if _matches(name, patterns)}


def _without(files: Files, patterns: str) -> Files:
    return {name: data for name, data in files.items() if not _matches(name, patterns)}


def _matches(name: str, patterns: str) -> bool:
    """Say whether one of the patterns names this file, this module or a folder above it."""
    path = name.removesuffix(".py") + "/"
    return any(fnmatchcase(path, f"{pattern}/*") for pattern in patterns.split())
