"""Memory for tensors. In Pyodide it has to lie low in the heap: see `host.page.HEAP_BYTES`."""

import sys

import numpy as np

from ..host.data import Bytes, PageBytes
from .packing import Array

if sys.platform == "emscripten":
    from ..host.page import HEAP_BYTES, js_bytes

    _HEADROOM = 2**27  # left to Python itself, so that it can still report a refusal, and go on
    LARGEST_ARRAY = HEAP_BYTES - 2 * _HEADROOM

    def zeros(size: int) -> Array:
        memory = np.zeros(size, np.uint8)
        if memory.__array_interface__["data"][0] + size > HEAP_BYTES - _HEADROOM:
            raise MemoryError
        return memory

    def snapshot(memory: Array) -> Bytes:
        """The copy is JavaScript's, so that a tensor can be read when the heap is full."""
        return PageBytes(js_bytes(memory.data))

else:
    LARGEST_ARRAY = sys.maxsize

    def zeros(size: int) -> Array:
        return np.zeros(size, np.uint8)

    def snapshot(memory: Array) -> Bytes:
        return memory.copy().data
