"""MLTensor, and the loan of its memory to the application's own GPU code."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..errors import InvalidStateError
from ..ir.types import DataType, Descriptor, Shape
from ..promise import Promise
from ..runtime import tensors
from ..runtime.backend import Backend
from ..runtime.ledger import Buffer
from .data import unpack

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Tensor:
    """The inside of an MLTensor."""

    def __init__(self, backend: Backend, buffer: Buffer, descriptor: Descriptor, usage: set[str]) -> None:
        self.backend, self.descriptor, self.usage = backend, descriptor, usage
        self.buffer: Buffer | None = buffer
        self.reads: set[Promise[Any]] = set()
        self.loan: GPULoan | None = None  # the latest

    @property
    def held_bytes(self) -> int:
        return self.buffer.size if self.buffer else 0

    @property
    def destroyed(self) -> bool:
        return self.buffer is None

    def use(self, name: str = "the tensor", usage: str = "", gone: type[Exception] = InvalidStateError) -> Buffer:
        """Return the memory, if the tensor is fit for this use."""
        buffer = self.buffer
        if buffer is None:
            raise gone(f"{name} is destroyed")
        if usage and usage not in self.usage:
            raise TypeError(f"{name} was not created {usage}")
        if buffer.lent:
            raise TypeError(f"{name} is lent to WebGPU: give its buffer back first")
        return buffer


class MLTensor:
    """Memory on a context's device. `MLContext.create_tensor` makes one."""

    def __init__(self, internal: Tensor) -> None:
        self.internal = internal

    def __repr__(self) -> str:
        own = self.internal
        states = [str(own.descriptor), *sorted(own.usage), *(["destroyed"] if own.destroyed else [])]
        return f"<MLTensor {', '.join(states)}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> "NDArray[Any]":
        """Read a readable tensor for `np.asarray`, as `MLContext.read_tensor` does."""
        if copy is False:
            raise ValueError("a tensor cannot be read without a copy")
        own = self.internal
        own.backend.check_alive()
        array = unpack(tensors.read(own.backend, own.use(usage="readable")).wait(), own.descriptor)
        return array if dtype is None else array.astype(dtype, copy=False)

    @property
    def data_type(self) -> DataType:
        """The type of its elements."""
        return self.internal.descriptor.data_type

    @property
    def shape(self) -> Shape:
        """Its dimensions."""
        return self.internal.descriptor.shape

    @property
    def readable(self) -> bool:
        """Whether `MLContext.read_tensor` and `np.asarray` take it."""
        return "readable" in self.internal.usage

    @property
    def writable(self) -> bool:
        """Whether `MLContext.write_tensor` takes it."""
        return "writable" in self.internal.usage

    @property
    def constant(self) -> bool:
        """Whether `MLContext.create_constant_tensor` made it."""
        return "constant" in self.internal.usage

    def destroy(self) -> None:
        """Reject pending reads and release the memory. Graphs that were built with a constant tensor keep it."""
        self.internal.buffer = self.internal.loan = None
        for read in list(self.internal.reads):
            read.reject(InvalidStateError("the tensor was destroyed during the read"))


class GPULoan:
    """A tensor's own GPU buffer, until `release()` or the end of a `with` block, which gives the buffer."""

    def __init__(self, memory: Buffer, lend: Callable[[Any, Callable[[], None]], Any]) -> None:
        self._memory: Buffer | None = memory
        self.buffer = lend(memory.handle, self.release)
        memory.lent = True

    def release(self) -> None:
        """Give the buffer back. Work that is already submitted on it comes before the tensor's next use."""
        memory, self._memory = self._memory, None
        if memory is not None:
            memory.lent = False
            if memory.ledger.lost.done:
                memory.free()

    def __enter__(self) -> Any:
        return self.buffer

    def __exit__(self, *error: object) -> None:
        self.release()
