"""The player for a page's WebGPU. Its other end is webgpu-player.js."""

import json
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakSet

from pyodide.ffi import create_once_callable, to_js

from ..compiler.routine import Routine
from ..host.page import from_js, scripts
from ..promise import Promise, eager
from ..wgsl.shader import Shader
from ..wgsl.target import LIMITS
from .gpu import WANTED_LIMITS, Adapter, GpuPlayer
from .script_player import ScriptPlayer

_players: WeakSet["WebGpuPlayer"] = WeakSet()


@eager
async def request_adapter(power_preference: str) -> Adapter | str:
    module = await scripts()
    adapter = await from_js(module.requestAdapter(None if power_preference == "default" else power_preference))
    if isinstance(adapter, str):
        return adapter

    @eager
    async def open_device() -> GpuPlayer | str:
        device = await from_js(adapter.open(*WANTED_LIMITS))
        return device if isinstance(device, str) else await adopt(device)

    return Adapter(adapter.name, adapter.software, open_device)


@eager
async def adopt(device: Any) -> GpuPlayer:
    if not hasattr(device, "createComputePipeline"):
        raise TypeError(f"gpu_device must be a GPUDevice, not {type(device).__name__}")
    module = await scripts()
    known = (player for player in _players if player.drives(device) and not player.loss)
    return next(known, None) or WebGpuPlayer(module, module.WebGpuPlayer.new(device))


class WebGpuPlayer(ScriptPlayer, GpuPlayer):
    def __init__(self, module: Any, script: Any) -> None:
        limits = {name: getattr(script.device.limits, name) for name in LIMITS}
        super().__init__(script.adapter.name, script.adapter.software, limits, script.packedDots)
        self.connect(module, script)
        _players.add(self)

    def poll_closely(self) -> None:
        if self.script.wasDestroyed():
            self.lose("the GPUDevice was lost (it was destroyed)")

    def drives(self, device: Any) -> bool:
        return bool(self.script.device == device)

    def expect(self, kernel: Shader) -> None:
        self.script.expect(json.dumps(kernel._asdict()))

    def load(self, routine: Routine[Shader], buffers: Sequence[int]) -> Promise[int]:
        return self.load_as(routine, json.dumps([shader._asdict() for shader in routine.kernels]), buffers)

    def abandon(self, handles: Sequence[int]) -> None:
        self.script.abandon(to_js(handles))

    def idle_bytes(self) -> int:
        return int(self.script.idleBytes())

    def purge(self) -> None:
        self.script.purge()

    def lend(self, buffer: int, give_back: Callable[[], None]) -> Any:
        return self.script.lend(buffer, create_once_callable(give_back))
