"""The WGSL backend: compile a graph to a Plan, give it memory, and hand it to a driver."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from ..backend import Backend, BackendInfo, Buffer, Bytes, Kernel, Program
from ..errors import UnknownError
from ..ir.graph import Graph
from ..promise import Promise, eager
from ..wgsl.compiler import compile_graph
from ..wgsl.rewrite import prepare
from .driver import STAGING, STORAGE, UNIFORM, Driver

_IDLE_STAGING = 4  # read-back buffers kept for reuse


class GpuBackend(Backend):
    accelerated = True

    def __init__(self, info: BackendInfo, driver: Driver) -> None:
        super().__init__(info)
        self.driver, self.target = driver, driver.target
        self.max_tensor_bytes = driver.target.max_tensor_bytes
        self._staging: list[Buffer] = []
        driver.backends.add(self)
        if driver.loss:
            self.lose(driver.loss)

    def check_alive(self) -> None:
        self.driver.poll()
        super().check_alive()

    def write(self, buffer: Buffer, data: Bytes) -> None:
        self.driver.write(buffer.handle, data)

    @eager
    async def read(self, buffer: Buffer) -> Bytes:
        # The copy has to take its place on the timeline now, before it is known whether there was room for it.
        staging = self._idle_staging(buffer.size) or self.allocate(buffer.size, "pooled", usage=STAGING)
        handle = staging.handle
        if handle is None:
            await staging.ready
        try:
            data = await self.driver.read(buffer.handle, handle, buffer.size)
        except MemoryError:
            raise UnknownError(f"out of memory: there is no room to read {buffer.size} bytes back") from None
        self._staging = [*self._staging[1 - _IDLE_STAGING :], staging]
        return data

    def run(self, program: Program, buffers: Sequence[Buffer], only: int | None = None) -> None:
        self.driver.run(program.handle, [buffer.handle for buffer in buffers], only)

    def lend(self, buffer: Buffer, give_back: Callable[[], None]) -> Any:
        return self.driver.lend(buffer.handle, give_back)

    def _idle_staging(self, size: int) -> Buffer | None:
        for staging in self._staging:
            if staging.size == size:
                with suppress(ValueError):  # another thread took it
                    self._staging.remove(staging)
                    return staging
        return None

    def _create(self, buffer: Buffer, data: Bytes | None) -> Promise[None]:
        buffer.handle, created = self.driver.create(-(-buffer.size // 4) * 4, buffer.usage or STORAGE, data)
        return created

    def _prepare(self, graph: Graph) -> Graph:
        return prepare(graph, self.target)

    @eager
    async def _load(self, graph: Graph, constants: Sequence[Buffer]) -> Program:
        plan = compile_graph(graph, self.target)
        parameters = self.allocate(len(plan.parameters), "pooled", memoryview(plan.parameters), UNIFORM)
        buffers = [parameters, *(self.allocate(size, "pooled") for size in plan.intermediates), *constants]
        for buffer in buffers:
            await buffer.ready
        self.check_alive()
        handle = await self.driver.load(plan, [buffer.handle for buffer in buffers])
        kernels = [Kernel(step.name, step.operators, plan.source(step)) for step in plan.steps]
        return Program(self, handle, 0, kernels, buffers)

    def _free(self, handle: Any) -> None:
        self.driver.free(handle)

    def _finished(self) -> Promise[None]:
        return self.driver.finished()

    def _purge(self) -> None:
        for backend in list(self.driver.backends):
            if isinstance(backend, GpuBackend):
                backend._staging = []
        super()._purge()
