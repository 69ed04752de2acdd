"""The few things that a WebGPU binding must do. It makes no decisions: a Plan holds those."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakSet

from ..backend import Backend, Bytes
from ..promise import Promise
from ..wgsl.plan import Plan, Target

# GPUBufferUsage
STORAGE = 0x80 | 0x04 | 0x08  # STORAGE | COPY_SRC | COPY_DST
UNIFORM = 0x40 | 0x08  # UNIFORM | COPY_DST
STAGING = 0x01 | 0x08  # MAP_READ | COPY_DST

# The limits that the compiler can use more of, so a device of our own asks for the adapter's.
WANTED_LIMITS = ("maxBufferSize", "maxStorageBufferBindingSize", "maxStorageBuffersPerShaderStage")


class Driver(ABC):
    """One GPUDevice, which any number of contexts may share. The device is never destroyed."""

    def __init__(self, adapter: str, software: bool, limits: Mapping[str, int]) -> None:
        self.adapter, self.software = adapter, software
        buffer, binding, count = (limits[name] for name in WANTED_LIMITS)
        self.target = Target(buffer, binding, count, "software" if software else "hardware")
        self.loss: str | None = None
        self.backends: WeakSet[Backend] = WeakSet()

    def lose(self, message: str) -> None:
        self.loss = self.loss or message
        for backend in list(self.backends):
            backend.lose(self.loss)

    def poll(self) -> None:  # noqa: B027
        """Look for a loss, if the binding does not announce one."""

    @abstractmethod
    def drives(self, device: Any) -> bool:
        """Tell whether this is the driver of the application's device."""

    @abstractmethod
    def create(self, size: int, usage: int, data: Bytes | None) -> tuple[Any, Promise[None]]:
        """Return a buffer, and a promise that rejects with MemoryError if it could not be allocated."""

    @abstractmethod
    def write(self, buffer: Any, data: Bytes) -> None:
        """Enqueue a copy of `data`, padded with zeros to whole words."""

    @abstractmethod
    def read(self, buffer: Any, staging: Any, size: int) -> Promise[Bytes]:
        """Enqueue a copy to `staging`, and map it."""

    @abstractmethod
    def load(self, plan: Plan, buffers: Sequence[Any]) -> Promise[Any]:
        """Make the pipelines and bind groups. `buffers` fills the plan's slots, up to its inputs."""

    @abstractmethod
    def run(self, program: Any, buffers: Sequence[Any], only: int | None) -> None:
        """Encode and submit. `buffers` fills the remaining slots."""

    @abstractmethod
    def finished(self) -> Promise[None]:
        """Resolve when the queue is idle."""

    @abstractmethod
    def free(self, handle: Any) -> None:
        """Release a buffer or a program, once submitted work is done with it."""

    @abstractmethod
    def lend(self, buffer: Any, give_back: Callable[[], None]) -> Any:
        """Return the buffer for the application to use, with a `destroy()` that only calls `give_back`."""


class Adapter(NamedTuple):
    """What is known before a device is made."""

    name: str
    software: bool
    open: Callable[[], Promise[Driver]]
