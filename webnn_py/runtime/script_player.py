"""The Python end of a player that is written in JavaScript. Each call crosses once, whatever the size of the graph."""

import json
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any
from weakref import ref

from pyodide.ffi import create_proxy, to_js

from ..compiler.routine import Routine
from ..errors import InvalidStateError, OperationError
from ..promise import Promise, eager
from .data import Bytes, PageBytes
from .page import js_bytes
from .player import Player


class ScriptPlayer(Player[Routine[Any]]):
    """`script` is the `Connection` of player.d.ts. Buffers, programs and requests are known there by number."""

    def connect(self, script: Any) -> None:
        self.script, weak = script, ref(self)
        self._numbers = count(1)
        self._requests: dict[int, Promise[Any]] = {}
        # Each lookup on a JavaScript object makes a proxy, so the calls of every dispatch are looked up once.
        self._write, self._run, self._read, self._free = script.write, script.run, script.read, script.free
        requests = self._requests

        def answer(request: int, value: Any = None) -> None:
            requests.pop(request).resolve(value)

        def lose(message: str) -> None:
            if player := weak():
                player.lose(message)

        script.listen(create_proxy(answer), create_proxy(lose))

    def ask(self, method: Callable[..., None], *arguments: Any) -> Promise[Any]:
        """Call a method that answers later."""
        request = next(self._numbers)
        promise = self._requests[request] = Promise()
        method(request, *arguments)
        return promise

    def create(self, size: int, data: Bytes | None) -> tuple[int, Promise[None]]:
        buffer, own = next(self._numbers), not isinstance(data, PageBytes) or data.own
        return buffer, self._created(self.ask(self.script.create, buffer, size, js_bytes(data), own), data)

    @eager
    async def _created(self, answer: Promise[Any], data: Bytes | None) -> None:
        """A player that was given an array, and had no room for it, gives it back for another try."""
        if (refused := await answer) is not None:
            if isinstance(data, PageBytes) and not isinstance(refused, str):
                data.array = refused
            raise MemoryError

    def write(self, buffer: int, data: Bytes) -> None:
        self._write(buffer, js_bytes(data))

    @eager
    async def read(self, buffer: int, size: int) -> Bytes:
        result = await self.ask(self._read, buffer, size)
        if result is None:
            raise MemoryError
        if isinstance(result, str):
            raise InvalidStateError(f"the tensor could not be read: {result}")
        return PageBytes(result)

    @eager
    async def load_as(self, routine: Routine[Any], code: Any, buffers: Sequence[int]) -> int:
        """Load a routine, given its kernels in the form that the script takes."""
        program = next(self._numbers)
        steps = json.dumps([step._asdict() for step in routine.steps])
        error = await self.ask(self.script.load, program, code, steps, to_js(routine.parameters), to_js(buffers))
        if error is not None:
            raise MemoryError if error == "memory" else OperationError(error)
        return program

    def run(self, program: int, tensors: Sequence[int], only: int | None = None) -> None:
        self._run(program, json.dumps(tensors), only)

    @eager
    async def finished(self) -> None:
        await self.ask(self.script.finished)

    def free(self, handle: int) -> None:
        self._free(handle)
