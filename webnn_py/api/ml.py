"""ML: the choice of a backend, made once for each context."""

import sys
import warnings
from typing import Any, Literal, get_args

from ..errors import blame
from ..ops import arguments
from ..players import adapters
from ..players.gpu import GpuPlayer
from ..promise import Promise, async_twin, blocking, eager, resolved
from ..runtime.backend import Backend, BackendName
from ..runtime.timeline import Timeline
from .context import MLContext

DeviceType = Literal["cpu", "gpu", "npu"]
PowerPreference = Literal["default", "high-performance", "low-power"]


class Environment:
    """What the choice of a backend needs from its surroundings. The shim has its own."""

    backend: BackendName | None = None  # the one that every context is to get

    def load_numpy(self) -> Promise[None]:
        """Make NumPy importable."""
        return resolved(None)

    def after_caller(self) -> Promise[None]:
        """Resolve once the caller has gone on, if it never blocks."""
        return resolved(None)

    def warn(self, message: str) -> None:
        warnings.warn(message, RuntimeWarning, stacklevel=10)  # at the caller of create_context


class ML:
    """The entry point, as `navigator.ml` is in a page. Use the instance `webnn_py.ml`."""

    def __init__(self, _environment: Environment | None = None) -> None:
        self.internal = Chooser(_environment or Environment())

    @blocking
    async def create_context(
        self,
        gpu_device: Any = None,
        *,
        device_type: DeviceType | None = None,
        power_preference: PowerPreference = "default",
        accelerated: bool = True,
    ) -> MLContext:
        """Make a context on a WebGPU device or on the CPU.

        `gpu_device`: the application's own device, to compute on and share buffers with.
        `device_type`: "gpu" takes any adapter, and "cpu" the CPU. Otherwise a hardware adapter is preferred to the CPU,
            and the CPU to a software adapter, which is far slower.
        `power_preference`: which adapter to ask for, where there are several.
        `accelerated`: False takes the CPU.
        """
        return await self.internal.create_context(gpu_device, device_type, power_preference, accelerated)

    create_context_async = async_twin(create_context)


class Chooser:
    """The inside of ML."""

    def __init__(self, environment: Environment) -> None:
        self._environment, self._warned = environment, False

    @eager
    async def create_context(
        self,
        gpu_device: Any = None,
        device_type: DeviceType | None = None,
        power_preference: PowerPreference = "default",
        accelerated: bool = True,
    ) -> MLContext:
        with blame("create_context"):
            if device_type is not None:
                arguments.one_of(device_type, "device_type", get_args(DeviceType))
            arguments.one_of(power_preference, "power_preference", get_args(PowerPreference))
            arguments.boolean(accelerated, "accelerated")
            if gpu_device is None:
                return MLContext(await self._choose(device_type, power_preference, accelerated))
            if device_type == "cpu" or not accelerated:
                raise TypeError("a GPUDevice cannot be combined with a request for the CPU")
            return MLContext(_on_gpu(await adapters.adopt(gpu_device), "the application gave its own device"))

    async def _choose(self, device_type: DeviceType | None, power: PowerPreference, accelerated: bool) -> Backend:
        if not accelerated:
            return await self._on_cpu("acceleration was turned off")
        wanted, asker = device_type, "the application"
        if forced := self._environment.backend:
            wanted, asker = "gpu" if forced == "wgsl" else "cpu", "install()"
        if wanted == "cpu":
            return await self._on_cpu(f"{asker} asked for the CPU")
        player = await adapters.shared(power, software=wanted == "gpu")
        if not isinstance(player, str):
            reason = f"{asker} asked for the GPU" if wanted == "gpu" else "there is a hardware adapter"
            backend = _on_gpu(player, reason)
            backend.timeline = Timeline()  # It may yet be given the application's device.
            return backend
        if wanted == "gpu" and not self._warned:
            self._warned = True
            self._environment.warn(f"webnn-py: {player}, so GPU contexts compute on the CPU")
        return await self._on_cpu(player)

    async def _on_cpu(self, reason: str) -> Backend:
        if sys.platform == "emscripten" and self._environment.backend != "numpy":
            from ..players import wasm_player

            player = await wasm_player.shared()
            if not isinstance(player, str):
                return Backend("wasm", player, reason)
            reason = f"{reason}, and {player}"
        await self._environment.load_numpy()
        from ..cpu.player import NumpyPlayer

        return Backend("numpy", NumpyPlayer(self._environment.after_caller), reason)


def _on_gpu(player: GpuPlayer, reason: str) -> Backend:
    backend = Backend("wgsl", player, reason)
    backend.check_alive()
    return backend
