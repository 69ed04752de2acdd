"""Memory for tensors. In Pyodide it has to lie low in the heap: see `runtime.page.cap_heap`."""

import sys

import numpy as np

from .packing import Array

if sys.platform == "emscripten":
    from ..runtime.page import HEAP_BYTES, cap_heap

    _HEADROOM = 2**27  # left to Python itself, so that it can still report a refusal, and go on
    LARGEST_ARRAY = HEAP_BYTES - 2 * _HEADROOM
    cap_heap()

    def zeros(size: int) -> Array:
        memory = np.zeros(size, np.uint8)
        if memory.__array_interface__["data"][0] + size > HEAP_BYTES - _HEADROOM:
            raise MemoryError
        return memory

else:
    LARGEST_ARRAY = sys.maxsize

    def zeros(size: int) -> Array:
        return np.zeros(size, np.uint8)
