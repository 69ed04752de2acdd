"""Find a WebGPU device: through wgpu-py natively, and through the page's own WebGPU in Pyodide."""

import sys
from typing import Any

from ..promise import Promise, eager
from .gpu import GpuPlayer

if sys.platform == "emscripten":
    from . import webgpu_player as _binding
else:
    from . import wgpu_player as _binding

_players: dict[str, GpuPlayer] = {}
_requests: dict[tuple[str, bool], Promise[GpuPlayer | str]] = {}


def adopt(device: Any) -> Promise[GpuPlayer]:
    """Drive the application's own device."""
    return _binding.adopt(device)


def shared(power_preference: str, software: bool) -> Promise[GpuPlayer | str]:
    """Find the device that contexts with this preference share, or say why there is none."""
    key = power_preference, software
    if key not in _requests or _requests[key].done:
        _requests[key] = _find(power_preference, software)
    return _requests[key]


@eager
async def _find(power_preference: str, software: bool) -> GpuPlayer | str:
    player = _players.get(power_preference)
    if player is None or player.loss:
        adapter = await _binding.request_adapter(power_preference)
        if isinstance(adapter, str):
            return adapter
        if adapter.software and not software:
            return _slow(adapter.name)
        opened = await adapter.open()
        if isinstance(opened, str):
            return f"the adapter {adapter.name} gave no device: {opened}"
        player = _players[power_preference] = opened
    return _slow(player.adapter) if player.software and not software else player


def _slow(adapter: str) -> str:
    return f"the only WebGPU adapter, {adapter}, is a software one and slower than the CPU backend"
