"""One context's share of a player: its memory, and the programs that it loads and runs."""

import gc
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar
from weakref import WeakSet, WeakValueDictionary

from ..compiler.constants import Derived
from ..compiler.plan import Expect, Plan, Stage, Target, compile_plan
from ..errors import InvalidStateError, UnknownError
from ..host.data import Bytes
from ..ir.graph import Graph
from ..ir.node import Node
from ..players.player import Player, Staging
from ..promise import Promise, eager
from ..wgsl.target import WgslTarget
from .ledger import Buffer, Ledger, MemoryUsage, Purpose, Resource
from .queue import Queue
from .timeline import Timeline, as_task, in_order

if sys.platform == "emscripten":
    from ..host.page import in_turns
else:
    from ..host.native import in_turns

T = TypeVar("T")
BackendName = Literal["wgsl", "wasm", "numpy"]

_SMALLEST_SHARED = 4096  # bytes of a constant, below which looking for its equal costs more than it saves
_MOST_OVERSIZED = 2  # times what a program needs of a scratch buffer, which it may keep long after the lender has gone


class BackendInfo(NamedTuple):
    """Where a context computes, and why there."""

    backend: BackendName
    adapter: str
    reason: str


class Program(Resource):
    """A routine on the device. It keeps its constants and its scratch buffers alive."""

    def __init__(self, ledger: Ledger, routine: Any, buffers: Sequence[Buffer]) -> None:
        super().__init__(ledger, 0, "pooled")
        self.routine, self.buffers = routine, buffers
        self.graph: Graph | None = None  # to compile again, for as long as the context may move to a smaller device

    @property
    def constants(self) -> Sequence[Buffer]:
        return self.buffers[len(self.routine.scratch) :]


class Backend:
    def __init__(self, name: BackendName, player: Player[Any], reason: str) -> None:
        self.info, self.player, self.target = BackendInfo(name, player.adapter, reason), player, player.target
        self.ledger = Ledger(player.free)
        self._constants: WeakValueDictionary[object, Buffer] = WeakValueDictionary()  # by content
        self._uploads: dict[object, Promise[Buffer]] = {}
        self._has_read = False  # and so has a share in the player's idle buffers
        self.scratch: WeakSet[Buffer] = WeakSet()
        self.timeline: Timeline | None = None  # only while the context may move to another device
        self.queue = Queue()  # for calls on tensors
        player.users.add(self.ledger)
        if player.loss:
            self.ledger.lose(player.loss)

    def check_alive(self) -> None:
        self.player.poll()
        if self.ledger.lost.done:
            raise InvalidStateError(f"the context is lost: {self.ledger.lost.result()}")

    def memory_usage(self) -> MemoryUsage:
        usage = self.ledger.usage()
        idle = self.player.idle_bytes() if self._has_read and not self.ledger.lost.done else 0
        return usage._replace(pooled=usage.pooled + idle)

    def destroy(self) -> None:
        self.player.abandon([each.handle for each in list(self.ledger.resources) if each.handle is not None])
        self.ledger.lose("it was destroyed")
        if self._has_read:
            self.player.purge()

    def check_size(self, size: int) -> None:
        if size > (limit := self.player.largest_buffer):
            raise UnknownError(f"out of memory: {size} bytes are needed at once, but this device's limit is {limit}")

    @as_task
    @eager
    async def allocate(self, size: int, purpose: Purpose, data: Bytes | None = None) -> Buffer:
        """Make a buffer of zeros or of `data`. If there is no room, free what can be freed, and try once more."""
        self.check_size(size)
        buffer = Buffer(self.ledger, size, purpose)
        for last_try in (False, True):
            self.check_alive()
            buffer.handle, created = self.player.create(size, data)
            try:
                buffer.content = await created or buffer.content
            except MemoryError:
                buffer.free()
            else:
                return buffer
            if not last_try:
                self.player.purge()
                gc.collect()
        raise UnknownError(f"out of memory: the device has no room for {size} more bytes")

    @eager
    async def constant(self, data: Bytes) -> Buffer:
        """Upload a constant, unless the context holds the same bytes already, as it may for another graph."""
        content, data = await self.player.fingerprint(data) if len(data) >= _SMALLEST_SHARED else (None, data)
        if content is None:
            new = await self.allocate(len(data), "constants", data)
            return self._share(new.content, new)
        if (buffer := self._constants.get(content)) is not None:
            return buffer
        upload = self._uploads.get(content) or self._uploads.setdefault(
            content, self.allocate(len(data), "constants", data)
        )
        try:
            return self._share(content, await upload)
        finally:
            self._uploads.pop(content, None)

    @in_order
    @eager
    async def read(self, buffer: Buffer, size: int = 0) -> Bytes:
        """Copy out the buffer, or its first `size` bytes, as it is after all earlier calls."""
        self._has_read, size = True, size or buffer.size
        try:
            return await self.player.read(self.handles([buffer])[0], size)
        except MemoryError:
            raise UnknownError(f"out of memory: there is no room to read {size} bytes back") from None

    @in_order
    def write(self, buffer: Buffer, data: Bytes) -> None:
        self.player.write(self.handles([buffer])[0], data)

    @in_order
    def run(self, program: Program, tensors: Sequence[Buffer]) -> None:
        handle, *buffers = self.handles([program, *tensors])
        self.player.run(handle, buffers)

    @in_order
    def run_staged(self, program: Program, buffers: Sequence[Buffer], staging: Staging) -> None:
        handle, *handles = self.handles([program, *buffers])
        self.player.run_staged(handle, handles, staging)

    @as_task
    @eager
    async def profile(self, program: Program, tensors: Sequence[Buffer]) -> list[float]:
        handle, *buffers = self.handles([program, *tensors])
        return await self.player.profile(handle, buffers, len(program.routine.steps), self.check_alive)

    def compile(self, outputs: Mapping[str, Node]) -> Promise[Plan[Any]]:
        return self.compile_with(partial(compile_plan, outputs))

    def compile_with(self, compiler: Callable[[Target[Any], Expect], T]) -> Promise[T]:
        return in_turns(lambda: compiler(self.target, self.player.expect))

    @as_task
    @eager
    async def load(self, plan: Plan[Any], uploads: dict[int, Promise[Buffer]]) -> Program:
        """Run a plan's set-up, and load the rest. This empties `uploads`, so as to free each constant when it can."""
        if isinstance(target := self.target, WgslTarget) and plan.target != target:  # The context has moved.
            plan = await in_turns(partial(target.refitted, plan))
        last_use = {number: stage for stage in plan.stages for number in stage.constants}
        constants = {number: await uploads.pop(number) for number in last_use if number in uploads}
        uploads.clear()
        for stage, results in plan.setup:
            await self._derive(stage, results, constants)
            for number in stage.constants:
                if last_use[number] is stage:
                    del constants[number]
            if len(plan.setup) > 1:
                await self.player.finished()
        program = await self._program(plan.run, constants)
        program.graph = plan.run.graph if self.timeline else None
        return program

    async def _derive(self, stage: Stage[Any], results: Sequence[Derived], constants: dict[int, Buffer]) -> None:
        """Add a stage's results to the constants. Graphs that derive the same one share it."""
        contents: list[Hashable] = [
            (result.recipe or object(), *(constants[number].content for number in result.ingredients))
            for result in results
        ]
        buffers = [buffer for content in contents if (buffer := self._constants.get(content)) is not None]
        if len(buffers) < len(results):
            allocations = [self.allocate(result.size, "constants") for result in results]
            program = await self._program(stage, constants)
            buffers = [await allocation for allocation in allocations]
            self.run(program, buffers)
        for result, content, buffer in zip(results, contents, buffers, strict=True):
            constants[result.number] = self._share(content, buffer)

    def _share(self, content: object, buffer: Buffer) -> Buffer:
        buffer.content = content
        return self._constants.setdefault(content, buffer)

    async def _program(self, stage: Stage[Any], constants: Mapping[int, Buffer]) -> Program:
        buffers = [*await self._borrow_scratch(stage.routine.scratch), *(constants[n] for n in stage.constants)]
        program = Program(self.ledger, stage.routine, buffers)
        try:
            program.handle = await self.player.load(stage.routine, self.handles(buffers))
        except MemoryError:
            raise UnknownError("out of memory: the device has no room for the graph's code") from None
        self.check_alive()
        return program

    async def _borrow_scratch(self, sizes: Sequence[int]) -> list[Buffer]:
        """A context runs one program at a time, so its programs can have the same scratch buffers."""
        spare = sorted(self.scratch, key=lambda buffer: buffer.size)
        borrowed: dict[int, Buffer] = {}
        for place in sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True):
            while spare and spare[-1].size > _MOST_OVERSIZED * sizes[place]:
                spare.pop()
            if spare and spare[-1].size >= sizes[place]:
                borrowed[place] = spare.pop()
        new = {place: self.allocate(size, "pooled") for place, size in enumerate(sizes) if place not in borrowed}
        borrowed |= {place: await allocation for place, allocation in new.items()}
        self.scratch.update(borrowed.values())
        return [borrowed[place] for place in range(len(sizes))]

    def handles(self, resources: Sequence[Resource]) -> list[Any]:
        handles = [resource.handle for resource in resources]
        self.check_alive()  # after taking the handles, which another thread's destroy() clears
        return handles
