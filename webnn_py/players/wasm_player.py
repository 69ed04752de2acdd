"""The player for generated WebAssembly, in Pyodide. Its other end is wasm-player.js."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from pyodide.ffi import to_js

from ..compiler.routine import Routine
from ..host import page
from ..host.data import Bytes, PageBytes
from ..promise import Promise, eager, resolved
from ..wasm.module import Module
from ..wasm.target import LARGEST_BUFFER, Function, WasmTarget
from .player import Kernel, listed
from .script_player import ScriptPlayer

_player: "WasmPlayer | None" = None


@eager
async def shared() -> "WasmPlayer | str":
    """Return the player that all CPU contexts share, or say why there is none."""
    global _player
    if _player is None or _player.loss:
        opened = await page.from_js((await page.scripts()).openWasm(page.worker_script()))
        if isinstance(opened, str):
            return opened
        if _player is None or _player.loss:  # or else another call got here first
            _player = WasmPlayer(await page.scripts(), opened)
    return _player


class WasmPlayer(ScriptPlayer):
    def __init__(self, scripts: Any, opened: Any) -> None:
        self._target, self._threads = WasmTarget(opened.relaxed), int(opened.threads)
        super().__init__(self._target, opened.adapter, LARGEST_BUFFER)
        self.connect(scripts, opened.player)

    def fingerprint(self, constant: Bytes) -> Promise[tuple[str | None, Bytes]]:
        """The player compares the bytes themselves, when it is given them."""
        return resolved((None, page.own_copy(constant)))

    def create(self, size: int, data: Bytes | None) -> tuple[int, Promise[Any]]:
        if not (isinstance(data, PageBytes) and data.own):
            return super().create(size, data)
        buffer = self.new_number()
        return buffer, _shared(self.ask("share", buffer, data.array), data)

    def load(self, routine: Routine[Function], buffers: Sequence[int]) -> Promise[int]:
        module = Module.of(routine.kernels).for_memory(shared=self._threads > 1)
        return self.load_as(routine, to_js(module), buffers)

    def kernels(self, routine: Routine[Any]) -> list[Kernel]:
        if isinstance(routine.kernels[0], Module):
            return listed(routine, ["// loaded from the graph cache, which keeps no listing\n"] * len(routine.steps))
        return listed(routine, [self._target.listing(function) for function in routine.kernels])

    @eager
    async def profile(self, program: int, tensors: Sequence[int], steps: int, check: Callable[[], None]) -> list[float]:
        """The player times the steps of one ordinary run."""
        seconds: list[float] = json.loads(await self.ask("profile", program, to_js(tensors)))
        return seconds


@eager
async def _shared(answer: Promise[Any], data: PageBytes) -> str:
    if isinstance(serial := await answer, int):
        return f"constant {serial}"
    data.array = serial  # given back, for another try
    raise MemoryError
