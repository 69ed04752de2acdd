"""The NumPy backend, on the caller's thread."""

from collections.abc import Sequence
from threading import RLock

import numpy as np

from ..backend import Backend, BackendInfo, Buffer, Bytes, PageBytes, Program
from ..errors import UnknownError
from ..ir.graph import Graph
from ..promise import Promise, eager
from . import rewrite
from .program import NumpyProgram


class CpuBackend(Backend):
    constant_growth = rewrite.CONSTANT_GROWTH

    def __init__(self, reason: str) -> None:
        super().__init__(BackendInfo("numpy", f"NumPy {np.__version__}", reason))
        self._timeline = RLock()

    def write(self, buffer: Buffer, data: Bytes) -> None:
        with self._timeline:
            memory = self._memory(buffer)
            if isinstance(data, PageBytes):
                data.array.assign_to(memory)
            else:
                memory.data[:] = data

    @eager
    async def read(self, buffer: Buffer) -> Bytes:
        with self._timeline:
            try:
                return self._memory(buffer).copy().data
            except MemoryError:
                raise UnknownError(f"out of memory: there is no room to read {buffer.size} bytes back") from None

    def run(self, program: Program, buffers: Sequence[Buffer], only: int | None = None) -> None:
        with self._timeline:
            handle, memories = program.handle, [self._memory(buffer) for buffer in buffers]
            try:
                handle.run(memories, only)
            except MemoryError:  # a dispatch has no other way to say that its outputs are wrong
                self.lose("it ran out of memory during a dispatch")

    def _memory(self, buffer: Buffer) -> np.ndarray:
        memory: np.ndarray = buffer.handle
        self.check_alive()  # after taking the handle, which another thread's destroy() clears
        return memory

    @eager
    async def _create(self, buffer: Buffer, data: Bytes | None) -> None:
        buffer.handle = np.zeros(buffer.size, np.uint8)
        if data is not None:
            self.write(buffer, data)

    def _prepare(self, graph: Graph) -> Graph:
        return rewrite.prepare(graph)

    def _load(self, graph: Graph, constants: Sequence[Buffer]) -> Promise[Program]:
        async def load() -> Program:
            program = NumpyProgram(graph, [self._memory(constant) for constant in constants])
            return Program(self, program, program.pooled_bytes, program.kernels, constants)

        return self._with_room(load, "the graph's intermediates")
