"""A routine's kernels as one WebAssembly module."""

from collections.abc import Sequence
from typing import NamedTuple

from .encoder import encode_module
from .target import Function


class Module(NamedTuple):
    """All the kernels of a WebAssembly routine. It stands alone in the `kernels` of one that was read back."""

    binary: bytes
    memory_flags: int  # the offset of the byte that says whether its memory is shared

    @classmethod
    def of(cls, kernels: Sequence["Function | Module"]) -> "Module":
        if isinstance(kernels[0], Module):
            return kernels[0]
        functions = [kernel.binary for kernel in kernels]
        plain, shared = encode_module(functions, shared=False), encode_module(functions, shared=True)
        return cls(plain, next(offset for offset, byte in enumerate(plain) if byte != shared[offset]))

    def for_memory(self, shared: bool) -> bytes:
        binary = bytearray(self.binary)
        binary[self.memory_flags] |= 2 * shared
        return bytes(binary)
