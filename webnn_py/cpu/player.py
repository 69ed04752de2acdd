"""The NumPy player, on the caller's thread."""

from collections.abc import Callable, Sequence
from threading import RLock

import numpy as np

from ..errors import UnknownError
from ..host.data import Bytes, PageBytes
from ..players.player import Kernel, Player, Staging
from ..promise import Promise, eager
from .heap import LARGEST_ARRAY, snapshot, zeros
from .packing import Array
from .program import NumpyProgram, NumpyRoutine, NumpyTarget


class NumpyPlayer(Player[NumpyRoutine]):
    """Each context has its own, so that contexts on different threads do not wait for each other."""

    def __init__(self, after_caller: Callable[[], Promise[None]]) -> None:
        """A read ends `after_caller`, so that a page can still destroy its tensor while it is pending."""
        super().__init__(NumpyTarget(), f"NumPy {np.__version__}", LARGEST_ARRAY)
        self._timeline, self._after_caller = RLock(), after_caller

    def create(self, size: int, data: Bytes | None) -> tuple[Array | None, Promise[None]]:
        created: Promise[None] = Promise()
        try:
            buffer = zeros(size)
        except MemoryError:
            created.reject(MemoryError())
            return None, created
        if data is not None:
            self.write(buffer, data)
        created.resolve(None)
        return buffer, created

    def write(self, buffer: Array, data: Bytes) -> None:
        with self._timeline:
            if isinstance(data, PageBytes):
                data.array.assign_to(buffer[: len(data)])
            else:
                buffer.data[: len(data)] = data

    @eager
    async def read(self, buffer: Array, size: int) -> Bytes:
        with self._timeline:
            data = snapshot(buffer[:size])
        await self._after_caller()
        return data

    @eager
    async def load(self, routine: NumpyRoutine, buffers: Sequence[Array]) -> NumpyProgram:
        return NumpyProgram(routine, buffers)

    def run(self, program: NumpyProgram, tensors: Sequence[Array], only: int | None = None) -> None:
        with self._timeline:
            try:
                program.run(tensors, only)
            except MemoryError:
                raise UnknownError("out of memory: NumPy has no room for the graph's temporary arrays") from None

    def run_staged(self, program: NumpyProgram, buffers: Sequence[Array], staging: Staging) -> None:
        with self._timeline:
            for source, target, size in staging.before:
                buffers[target][:size] = buffers[source][:size]
            self.run(program, [buffers[place] for place in staging.bound])
            for source, target, size in staging.after:
                buffers[target][:size] = buffers[source][:size]

    def kernels(self, routine: NumpyRoutine) -> list[Kernel]:
        return routine.kernels()
