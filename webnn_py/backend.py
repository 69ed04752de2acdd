"""What a backend does. This class keeps the books and folds constants; a subclass talks to the device.

Calls take effect in the order that they are made. Memory is freed when its last reference goes.
"""

import gc
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from time import perf_counter
from typing import Any, Literal, NamedTuple, TypeVar
from weakref import WeakSet, WeakValueDictionary

from .errors import InvalidStateError, UnknownError
from .ir.folding import fingerprint, foldable
from .ir.graph import Graph, ordered, rewrite
from .ir.node import Node
from .ir.precision import round_where_seen
from .promise import Promise, eager, resolved

T = TypeVar("T")


class BackendInfo(NamedTuple):
    """Where a context computes, and why there."""

    backend: Literal["wgsl", "numpy"]
    adapter: str
    reason: str


class MemoryUsage(NamedTuple):
    """The bytes that a context holds."""

    constants: int  # weights, and what was computed from them at build
    tensors: int
    pooled: int  # the graphs' intermediates, and idle buffers for reading back


class Kernel(NamedTuple):
    """One step of a compiled graph."""

    name: str
    operators: tuple[str, ...]  # the builder calls that it computes, as in "[stem] conv2d"
    source: str  # its WGSL, or the NumPy calls that it makes


class PageBytes:
    """A JavaScript Uint8Array, whose bytes stay outside Python's heap. `view` is the type that the page passed."""

    def __init__(self, array: Any, view: str = "") -> None:
        self.array, self.view = array, view

    def __len__(self) -> int:
        return int(self.array.byteLength)

    def __bytes__(self) -> bytes:
        return bytes(self.array.to_bytes())


Bytes = memoryview | PageBytes
Purpose = Literal["constants", "tensors", "pooled"]


class Resource:
    """Something on the device, known there by `handle`."""

    def __init__(self, backend: "Backend", handle: Any, size: int, purpose: Purpose) -> None:
        self.backend, self.handle, self.size, self.purpose = backend, handle, size, purpose
        self.lent = False
        backend.resources.add(self)

    def free(self) -> None:
        handle, self.handle = self.handle, None
        if handle is not None:
            self.backend._free(handle)

    __del__ = free


class Buffer(Resource):
    """Device memory. It may be used once `ready` resolves."""

    ready: Promise[None]
    _serials = count()

    def __init__(self, backend: "Backend", size: int, purpose: Purpose, usage: int) -> None:
        super().__init__(backend, None, size, purpose)
        self.serial, self.usage = next(self._serials), usage


class Program(Resource):
    """A compiled graph. It keeps its constants and intermediates alive."""

    def __init__(
        self, backend: "Backend", handle: Any, size: int, kernels: list[Kernel], buffers: Sequence[Buffer]
    ) -> None:
        super().__init__(backend, handle, size, "pooled")
        self.kernels, self.buffers = kernels, buffers


class Backend(ABC):
    """One context's share of a device."""

    accelerated = False
    max_tensor_bytes = 2**31 - 1
    constant_growth = 1  # how much larger than its constants a folded result may be

    def __init__(self, info: BackendInfo) -> None:
        self.info = info
        self.lost: Promise[str] = Promise()
        self.resources: WeakSet[Resource] = WeakSet()
        self._folded: WeakValueDictionary[Hashable, Buffer] = WeakValueDictionary()
        self._last_fold: Promise[None] = resolved(None)

    @abstractmethod
    def write(self, buffer: Buffer, data: Bytes) -> None:
        """Copy `data`, which the caller may change as soon as this returns."""

    @abstractmethod
    def read(self, buffer: Buffer) -> Promise[Bytes]:
        """Copy out the buffer as it is after all earlier calls."""

    @abstractmethod
    def run(self, program: Program, buffers: Sequence[Buffer], only: int | None = None) -> None:
        """Run a program, or only one of its kernels, on its inputs followed by its outputs."""

    @abstractmethod
    def _create(self, buffer: Buffer, data: Bytes | None) -> Promise[None]:
        """Give the buffer a handle, to zeros or to `data`. Reject with MemoryError if there is no room."""

    @abstractmethod
    def _prepare(self, graph: Graph) -> Graph:
        """Rewrite a graph to suit the device, before its constants are folded."""

    @abstractmethod
    def _load(self, graph: Graph, constants: Sequence[Buffer]) -> Promise[Program]:
        """Compile a prepared graph and allocate its intermediates."""

    def _free(self, handle: Any) -> None:  # noqa: B027
        """Release a handle, if dropping it is not enough."""

    def _finished(self) -> Promise[None]:
        """Resolve when all earlier calls have run."""
        return resolved(None)

    def _purge(self) -> None:
        """Free what is only kept for reuse, and what only unreachable objects hold."""
        gc.collect()

    def check_alive(self) -> None:
        if self.lost.done():
            raise InvalidStateError(f"the context is lost: {self.lost.result()}")

    def lose(self, message: str) -> None:
        """Stop for good, and free everything but buffers that the application has borrowed."""
        self.lost.resolve(message)
        for resource in list(self.resources):
            if not resource.lent:
                resource.free()

    def memory_usage(self) -> MemoryUsage:
        held = [resource for resource in list(self.resources) if resource.handle is not None]
        return MemoryUsage(*(sum(r.size for r in held if r.purpose == purpose) for purpose in MemoryUsage._fields))

    def allocate(self, size: int, purpose: Purpose, data: Bytes | None = None, usage: int = 0) -> Buffer:
        """Start to allocate. `data` in a page must not change until the buffer is ready.

        `usage` is for a subclass's own special buffers.
        """
        buffer = Buffer(self, size, purpose, usage)

        async def create() -> None:
            try:
                await self._create(buffer, data)
            except MemoryError:
                buffer.free()
                raise

        buffer.ready = self._with_room(create, f"{size} more bytes")
        return buffer

    @eager
    async def _with_room(self, attempt: Callable[[], Awaitable[T]], wanted: str) -> T:
        """Run something that allocates. If there is no room, purge and try once more."""
        for last_try in (False, True):
            self.check_alive()
            with suppress(MemoryError):
                return await attempt()
            if not last_try:
                self._purge()
        raise UnknownError(f"out of memory: the device has no room for {wanted}")

    @eager
    async def compile(self, graph: Graph, constants: Mapping[Node, Buffer]) -> Program:
        """Prepare a graph, compute its constant parts, and load the rest."""
        # Builds fold one at a time, so that each finds what the one before it computed.
        previous, turn = self._last_fold, Promise[None]()
        self._last_fold, buffers = turn, dict(constants)
        try:
            await previous
            graph = await self._fold(self._prepare(round_where_seen(graph)), buffers)
        finally:
            turn.resolve(None)
        return await self._load_used(graph, buffers)

    async def _fold(self, graph: Graph, buffers: dict[Node, Buffer]) -> Graph:
        serials = {node: buffer.serial for node, buffer in buffers.items()}
        leaves: dict[Node, Node] = {}
        missing: dict[Hashable, tuple[Node, Buffer]] = {}
        for node in foldable(graph, self.constant_growth):
            key = fingerprint(node, serials)
            buffer = self._folded.get(key)
            if buffer is None:
                if key not in missing:
                    missing[key] = node, self.allocate(node.byte_length, "constants")
                buffer = missing[key][1]
            leaves[node] = Node("constant", node.data_type, node.shape)
            buffers[leaves[node]] = buffer
        if missing:
            nodes, results = zip(*missing.values(), strict=True)
            program = await self._load_used(Graph([], [], list(nodes), graph.labels), buffers)
            for result in results:
                await result.ready
            self.check_alive()
            self.run(program, results)
            self._folded.update(zip(missing, results, strict=True))
        return rewrite(graph, lambda node: node, leaves)

    async def _load_used(self, graph: Graph, buffers: Mapping[Node, Buffer]) -> Program:
        used = [node for node in ordered(graph.outputs) if node.op == "constant"]
        for node in used:
            await buffers[node].ready
        self.check_alive()
        return await self._load(graph._replace(constants=used), [buffers[node] for node in used])

    @eager
    async def profile(self, program: Program, buffers: Sequence[Buffer]) -> list[float]:
        """Run the kernels one by one, and return the seconds that each took."""
        seconds = []
        await self._finished()
        for index in range(len(program.kernels)):
            self.check_alive()
            start = perf_counter()
            self.run(program, buffers, index)
            await self._finished()
            seconds.append(perf_counter() - start)
        return seconds
