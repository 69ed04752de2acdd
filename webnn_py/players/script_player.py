"""The Python end of a player that is written in JavaScript. Each call crosses once, whatever the size of the graph."""

import json
from collections.abc import Sequence
from itertools import count
from typing import Any
from weakref import ref

from pyodide.ffi import create_proxy, to_js

from ..compiler.routine import Routine
from ..errors import InvalidStateError, OperationError
from ..host.data import Bytes, PageBytes
from ..host.page import js_bytes
from ..promise import Promise, eager
from .player import Player, Staging


class ScriptPlayer(Player[Routine[Any]]):
    """Its other end is a `Player` of player.d.ts. Buffers, programs and requests are known there by number."""

    def connect(self, scripts: Any, script: Any) -> None:
        self.script, weak = script, ref(self)
        self.new_number = count(1).__next__
        # The script keeps these, and so whatever waits for them, though the page may have dropped the context.
        requests: dict[int, Promise[Any]] = {}
        self._requests = requests

        def answer(request: int, value: Any = None) -> None:
            requests.pop(request).resolve(value)

        def lose(message: str) -> None:
            if player := weak():
                player.lose(message)

        # Each lookup on a JavaScript object makes a proxy, so they are made once.
        self._methods = scripts.connect(script, create_proxy(answer), create_proxy(lose)).to_py(depth=1)

    def ask(self, method: str, *arguments: Any) -> Promise[Any]:
        """Call a method that answers later."""
        request = self.new_number()
        promise = self._requests[request] = Promise()
        self._methods[method](request, *arguments)
        return promise

    def create(self, size: int, data: Bytes | None) -> tuple[int, Promise[Any]]:
        buffer = self.new_number()
        return buffer, _created(self.ask("create", buffer, size, js_bytes(data)))

    def write(self, buffer: int, data: Bytes) -> None:
        self._methods["write"](buffer, js_bytes(data))

    @eager
    async def read(self, buffer: int, size: int) -> Bytes:
        result = await self.ask("read", buffer, size)
        if result is None:
            raise MemoryError
        if isinstance(result, str):
            raise InvalidStateError(f"the tensor could not be read: {result}")
        return PageBytes(result)

    @eager
    async def load_as(self, routine: Routine[Any], code: Any, buffers: Sequence[int]) -> int:
        """Load a routine, given its kernels in the form that the script takes."""
        program = self.new_number()
        steps = json.dumps([step._asdict() for step in routine.steps])
        error = await self.ask("load", program, code, steps, to_js(routine.parameters), to_js(buffers))
        if error is not None:
            raise MemoryError if error == "memory" else OperationError(error)
        return program

    def run(self, program: int, tensors: Sequence[int], only: int | None = None) -> None:
        self._methods["run"](program, only, *tensors)

    def run_staged(self, program: int, buffers: Sequence[int], staging: Staging) -> None:
        self._methods["runStaged"](program, staging.as_json, *buffers)

    @eager
    async def finished(self) -> None:
        await self.ask("finished")

    def free(self, handle: int) -> None:
        self._methods["free"](handle)


@eager
async def _created(refusal: Promise[Any]) -> None:
    if await refusal is not None:
        raise MemoryError
