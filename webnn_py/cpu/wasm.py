"""Start the WebAssembly SIMD kernels in Pyodide's own memory, where they work on arrays by address."""

import sys
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from .. import shipped
from . import special
from .packing import Array
from .tape import address

# The bytes of gemm.wat's scratch arrays. A table has up to 256 offsets, and 8 more.
_SCRATCH = {
    **dict.fromkeys(["row_table", "column_table", "a_step_table", "b_step_table"], (256 + 8) * 4),
    "sums": 4 * 1088,
    "a_panel": 4160,
    "b_panels": 64 * 4160,
}
_CACHE_LINE = 64


class Kernels(NamedTuple):
    """The modules' exports. Each is described where it is defined."""

    gemm: Callable[..., None]
    gemv: Callable[..., None]
    map: Callable[..., None]
    fold: Callable[..., None]
    fused: bool  # whether gemm has the engine's fused multiply-add
    arrays: list[Array]  # whose addresses the modules hold


@cache
def kernels() -> Kernels | None:
    """Return the kernels, or None where NumPy has to do their work."""
    if sys.platform != "emscripten":
        return None
    try:
        return start()
    except Exception as error:
        message = f"webnn-py's SIMD kernels cannot start, so the CPU backend will be slow: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        return None


def start() -> Kernels:
    from js import Object, WebAssembly
    from pyodide.ffi import to_js

    arrays = {
        **{name: _aligned(size) for name, size in _SCRATCH.items()},
        "erf": _terms(special.ERF),
        "centre": _terms(special.CENTRE),
        "tail": _terms(special.TAIL),
    }
    python = {name: address(array) for name, array in arrays.items()} | {
        "memory": _heap(arrays["erf"]),
        "centre_rate": special.CENTRE_RATE,
        "tail_start": special.TAIL_START,
    }

    def instantiate(name: str, **modules: Any) -> Any:
        imports = to_js({"python": python, **modules}, dict_converter=Object.fromEntries)
        return WebAssembly.Instance.new(WebAssembly.Module.new(to_js(_binary(name))), imports).exports

    fused = bool(WebAssembly.validate(to_js(_binary("strip_fused"))))
    products = instantiate("gemm", strip=instantiate("strip_fused" if fused else "strip"))
    rows = instantiate("rows", functions=instantiate("functions"))
    exports = _named(products, "gemm"), _named(instantiate("gemv"), "gemv"), _named(rows, "map"), _named(rows, "fold")
    return Kernels(*exports, fused, list(arrays.values()))


def _binary(name: str) -> bytes:
    return shipped.read(f"cpu/{name}.wasm")


def _named(exports: Any, name: str) -> Callable[..., None]:
    """Give an export the name that a kernel's listing shows."""
    function = partial(getattr(exports, name))
    vars(function)["__name__"] = f"simd_{name}"
    return function


def _heap(probe: Array) -> Any:
    """Return Pyodide's memory. It is private to Pyodide, so check that an array is where NumPy says."""
    import pyodide_js
    from js import Uint8Array

    memory = pyodide_js._module.memory
    if Uint8Array.new(memory.buffer, address(probe), probe.nbytes).to_bytes() != probe.tobytes():
        raise RuntimeError("NumPy's arrays are not in Pyodide's memory")
    return memory


def _aligned(size: int) -> Array:
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    return memory[-address(memory) % _CACHE_LINE :]


def _terms(coefficients: tuple[float, ...]) -> Array:
    """Lay a polynomial out for functions.wat: its degree as an integer, then its coefficients."""
    terms = np.array([0, *coefficients], np.float32)
    terms.view(np.int32)[0] = len(coefficients) - 1
    return terms
