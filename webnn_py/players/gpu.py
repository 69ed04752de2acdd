"""What the two WebGPU players have in common."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from ..compiler.routine import Routine
from ..promise import Promise
from ..wgsl.shader import Shader
from ..wgsl.target import WgslTarget
from .player import Kernel, Player, listed

# The limits that the compiler can use more of, so a device of our own asks for the adapter's.
WANTED_LIMITS = ("maxBufferSize", "maxStorageBufferBindingSize", "maxStorageBuffersPerShaderStage")


class GpuPlayer(Player[Routine[Shader]]):
    """One GPUDevice, which is never destroyed."""

    def __init__(self, adapter: str, software: bool, limits: Mapping[str, int], packed_dots: bool) -> None:
        # Metal has no instruction for those, and its floats multiply faster than its integers.
        packed_dots &= "apple" not in adapter.lower()
        target = WgslTarget.of(limits, "software" if software else "hardware", packed_dots)
        super().__init__(target, adapter, target.max_buffer_bytes)
        self.software = software

    def kernels(self, routine: Routine[Shader]) -> list[Kernel]:
        return listed(routine, [shader.code for shader in routine.kernels])

    def poll_closely(self) -> None:
        """Look for a loss that the binding would announce only later. It costs too much for every call."""

    @abstractmethod
    def drives(self, device: Any) -> bool:
        """Tell whether this is the player of the application's device."""

    @abstractmethod
    def lend(self, buffer: Any, give_back: Callable[[], None]) -> Any:
        """Return the buffer for the application to use, with a `destroy()` that only calls `give_back`."""


class Adapter(NamedTuple):
    """What is known before a device is made."""

    name: str
    software: bool
    open: Callable[[], Promise[GpuPlayer | str]]  # a string says why it gave no device
