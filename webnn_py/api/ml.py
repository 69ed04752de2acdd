"""ML: the choice of a backend, made once for each context."""

import warnings
from collections.abc import Callable, Coroutine
from typing import Any, Literal, get_args

from .. import gpu
from ..backend import Backend, BackendInfo
from ..gpu.backend import GpuBackend
from ..ops import arguments
from ..ops.declare import blame
from ..promise import Promise, eager, resolved
from .context import MLContext

DeviceType = Literal["cpu", "gpu", "npu"]
PowerPreference = Literal["default", "high-performance", "low-power"]


def _numpy_here(reason: str) -> Promise[Backend]:
    from ..cpu.backend import CpuBackend

    return resolved(CpuBackend(reason))


def _warn(message: str) -> None:
    warnings.warn(message, RuntimeWarning, stacklevel=8)  # at the caller of create_context


class ML:
    """The entry point, as `navigator.ml` is in a page. Use the instance `webnn_py.ml`."""

    def __init__(
        self,
        _open_cpu: Callable[[str], Promise[Backend]] = _numpy_here,
        _override: DeviceType | None = None,
        _warn: Callable[[str], None] = _warn,
    ) -> None:
        self._open_cpu, self._override, self._warn = _open_cpu, _override, _warn
        self._warned = False

    def create_context(
        self,
        gpu_device: Any = None,
        *,
        device_type: DeviceType | None = None,
        power_preference: PowerPreference = "default",
        accelerated: bool = True,
    ) -> MLContext:
        """Make a context on the given WebGPU device, or choose one.

        `device_type="gpu"` takes any adapter. `"cpu"` and `accelerated=False` take NumPy. Otherwise a hardware
        adapter is preferred to NumPy, and NumPy to a software adapter, which is far slower.
        """
        return self._create_context(gpu_device, device_type, power_preference, accelerated).wait()

    def create_context_async(
        self,
        gpu_device: Any = None,
        *,
        device_type: DeviceType | None = None,
        power_preference: PowerPreference = "default",
        accelerated: bool = True,
    ) -> Coroutine[Any, Any, MLContext]:
        return self._create_context(gpu_device, device_type, power_preference, accelerated).awaited()

    @eager
    async def _create_context(
        self,
        gpu_device: Any = None,
        device_type: DeviceType | None = None,
        power_preference: PowerPreference = "default",
        accelerated: bool = True,
    ) -> MLContext:
        with blame("createContext"):
            if device_type is not None:
                arguments.one_of(device_type, "device_type", get_args(DeviceType))
            arguments.one_of(power_preference, "power_preference", get_args(PowerPreference))
            arguments.boolean(accelerated, "accelerated")
            if gpu_device is None:
                return MLContext(await self._choose(device_type, power_preference, accelerated))
            if device_type == "cpu" or not accelerated:
                raise TypeError("a GPUDevice cannot be combined with a request for the CPU")
            return MLContext(_on_gpu(await gpu.adopt(gpu_device), "the application gave its own device"))

    async def _choose(self, device_type: DeviceType | None, power: PowerPreference, accelerated: bool) -> Backend:
        if not accelerated:
            return await self._open_cpu("acceleration was turned off")
        wanted, asker = (self._override, "install()") if self._override else (device_type, "the application")
        if wanted == "cpu":
            return await self._open_cpu(f"{asker} asked for the CPU")
        driver = await gpu.shared(power, software=wanted == "gpu")
        if not isinstance(driver, str):
            return _on_gpu(driver, f"{asker} asked for the GPU" if wanted == "gpu" else "there is a hardware adapter")
        if wanted == "gpu" and not self._warned:
            self._warned = True
            self._warn(f"webnn-py: {driver}, so GPU contexts compute on the CPU")
        return await self._open_cpu(driver)


def _on_gpu(driver: gpu.Driver, reason: str) -> Backend:
    backend = GpuBackend(BackendInfo("wgsl", driver.adapter, reason), driver)
    backend.check_alive()
    return backend
