"""Run generated modules from CPython, on wasmtime, with a page that cannot be touched on each side of every buffer."""

import ctypes
import mmap
import struct
from itertools import cycle

import wasmtime

import webnn_py as webnn
from webnn_py.players.player import Player, listed
from webnn_py.promise import resolved
from webnn_py.runtime.backend import Backend
from webnn_py.wasm.emitter import WORKSPACE_BYTES
from webnn_py.wasm.encoder import encode_module
from webnn_py.wasm.target import LARGEST_BUFFER, WasmTarget

ENGINE = wasmtime.Engine()
mprotect = ctypes.CDLL(None).mprotect
mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


def wasm_context(**target):
    """A context whose memory is never reused, so it suits one test."""
    return webnn.MLContext(Backend("wasm", GuardedPlayer(WasmTarget(**target)), "a test asked for it"))


class GuardedPlayer(Player):
    """Buffers lie against the guard before them and the one after them in turn, all above 2 GiB."""

    def __init__(self, target):
        super().__init__(target, "wasmtime", LARGEST_BUFFER)
        self.store = wasmtime.Store(ENGINE)
        self.memory = wasmtime.Memory(self.store, wasmtime.MemoryType(wasmtime.Limits(2**16, 2**16)))
        self.base = ctypes.addressof(self.memory.data_ptr(self.store).contents)
        self.top, self.at_end = 2**31, cycle([True, True, False])
        assert mprotect(self.base, 2**32, 0) == 0
        self.workspace = self.place(WORKSPACE_BYTES)

    def place(self, size):
        size += -size % 4
        start, span = self.top + mmap.PAGESIZE, size + -size % mmap.PAGESIZE
        self.top = start + span
        assert self.top < 2**32
        assert mprotect(self.base + start, span, mmap.PROT_READ | mmap.PROT_WRITE) == 0
        return self.top - size if next(self.at_end) else start

    def create(self, size, data):
        address = self.place(size)
        if data is not None:
            self.write(address, data)
        return address, resolved(None)

    def write(self, buffer, data):
        ctypes.memmove(self.base + buffer, bytes(data), len(data))

    def read(self, buffer, size):
        return resolved(memoryview(bytearray(ctypes.string_at(self.base + buffer, size))))

    def load(self, routine, buffers):
        module = wasmtime.Module(ENGINE, encode_module([kernel.binary for kernel in routine.kernels], shared=False))
        exports = wasmtime.Instance(self.store, module, [self.memory]).exports(self.store)
        return resolved((routine, exports, buffers, self.place(4096)))

    def run(self, program, tensors, only=None):
        routine, exports, fixed, block = program
        buffers = [*fixed, *tensors]
        for step in routine.steps if only is None else [routine.steps[only]]:
            start, size = step.parameters
            addresses = struct.pack(f"<{len(step.bindings)}I", *(buffers[number] for number, _, _ in step.bindings))
            self.write(block, addresses + routine.parameters[start : start + size])
            for task in reversed(range(step.grid[0])):  # Threads keep to no order.
                arguments = (ctypes.c_int32(number).value for number in (block, task, self.workspace))
                exports[str(step.kernel)](self.store, *arguments)

    def run_staged(self, program, buffers, staging):
        for source, target, size in staging.before:
            ctypes.memmove(self.base + buffers[target], self.base + buffers[source], size)
        self.run(program, [buffers[place] for place in staging.bound])
        for source, target, size in staging.after:
            ctypes.memmove(self.base + buffers[target], self.base + buffers[source], size)

    def kernels(self, routine):
        return listed(routine, [self.target.listing(kernel) for kernel in routine.kernels])
