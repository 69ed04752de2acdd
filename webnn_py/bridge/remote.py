"""The NumPy backend as the shim's thread sees it: the same calls, sent down a channel to `worker.py`."""

import json
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any
from weakref import WeakSet

from ..backend import Backend, BackendInfo, Buffer, Bytes, Kernel, PageBytes, Program
from ..cpu import rewrite
from ..errors import NotSupportedError, UnknownError
from ..ir.graph import Graph, flatten
from ..page import from_js, js_bytes
from ..promise import Promise, eager
from .wire import decode_error

_handles = count()


class Channel:
    """One worker, which serves every CPU context. `port.post` resolves to JSON, or to the bytes of a read."""

    def __init__(self, port: Any) -> None:
        self._port, self.adapter = port, str(port.adapter)
        self.failure: str | None = None
        self.backends: WeakSet[Backend] = WeakSet()
        port.failed.then(self._fail)

    @eager
    async def send(self, *command: Any, data: Bytes | None = None) -> Any:
        reply = await from_js(self._port.post(json.dumps(command), js_bytes(data)))
        if not isinstance(reply, str):
            return PageBytes(reply)
        decoded = json.loads(reply)
        if "error" in decoded:
            raise decode_error(decoded)
        return decoded["value"]

    def _fail(self, message: str) -> None:
        self.failure = message
        for backend in list(self.backends):
            backend.lose(message)


class Connector:
    """Opens the channel at the first CPU context, and again after it has failed."""

    def __init__(self, open_port: Callable[[], Any]) -> None:
        self._open_port = open_port
        self._channel: Promise[Channel] | None = None

    @eager
    async def open(self, reason: str) -> Backend:
        channel = self._channel
        if channel is None or (channel.done() and (channel.exception() or channel.result().failure)):
            channel = self._channel = self._connect()
        return RemoteBackend(await channel, reason)

    @eager
    async def _connect(self) -> Channel:
        port = await from_js(self._open_port())
        if isinstance(port, str):
            raise NotSupportedError(port)
        return Channel(port)


class RemoteBackend(Backend):
    constant_growth = rewrite.CONSTANT_GROWTH

    def __init__(self, channel: Channel, reason: str) -> None:
        super().__init__(BackendInfo("numpy", channel.adapter, reason))
        self._channel = channel
        channel.backends.add(self)

    def write(self, buffer: Buffer, data: Bytes) -> None:
        self._or_lose(self._channel.send("write", buffer.handle, data=data))

    def read(self, buffer: Buffer) -> Promise[Bytes]:
        return self._channel.send("read", buffer.handle)

    def run(self, program: Program, buffers: Sequence[Buffer], only: int | None = None) -> None:
        self._or_lose(self._channel.send("run", program.handle, [buffer.handle for buffer in buffers], only))

    @eager
    async def _or_lose(self, work: Promise[Any]) -> None:
        """Lose the context if work fails that has no other way to say so."""
        try:
            await work
        except Exception as error:
            self.lose(str(error))

    @eager
    async def _create(self, buffer: Buffer, data: Bytes | None) -> None:
        buffer.handle = next(_handles)
        try:
            await self._channel.send("create", buffer.handle, buffer.size, data=data)
        except UnknownError:
            raise MemoryError from None

    def _prepare(self, graph: Graph) -> Graph:
        return rewrite.prepare(graph)

    @eager
    async def _load(self, graph: Graph, constants: Sequence[Buffer]) -> Program:
        handle = next(_handles)
        size, kernels = await self._channel.send("load", handle, flatten(graph), [c.handle for c in constants])
        listed = [Kernel(name, tuple(operators), source) for name, operators, source in kernels]
        return Program(self, handle, size, listed, constants)

    def _free(self, handle: Any) -> None:
        self._channel.send("free", handle)

    def _finished(self) -> Promise[None]:
        return self._channel.send("echo")
