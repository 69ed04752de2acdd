"""MLTensor, and the loan of its memory to the application's own GPU code."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..errors import InvalidStateError
from ..ir.types import DataType, Descriptor, Shape
from ..promise import Promise
from ..runtime.backend import Backend
from ..runtime.ledger import Buffer
from .data import unpack

if TYPE_CHECKING:
    from numpy.typing import NDArray


class MLTensor:
    """Memory on a context's device. `MLContext.create_tensor` makes one."""

    def __init__(self, backend: Backend, buffer: Buffer, descriptor: Descriptor, usage: set[str]) -> None:
        self._backend, self._descriptor, self._usage = backend, descriptor, usage
        self._buffer: Buffer | None = buffer
        self._reads: set[Promise[Any]] = set()
        self._loan: GPULoan | None = None  # the latest

    def __repr__(self) -> str:
        states = [str(self._descriptor), *sorted(self._usage), *(["destroyed"] if self._destroyed else [])]
        return f"<MLTensor {', '.join(states)}>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> "NDArray[Any]":
        """Read a readable tensor for `np.asarray`, as `MLContext.read_tensor` does."""
        if copy is False:
            raise ValueError("a tensor cannot be read without a copy")
        self._backend.check_alive()
        array = unpack(self._backend.read(self._use(usage="readable")).wait(), self._descriptor)
        return array if dtype is None else array.astype(dtype, copy=False)

    def __sizeof__(self) -> int:
        """Count the bytes on the device too, as an array counts its data."""
        return super().__sizeof__() + (self._buffer.size if self._buffer else 0)

    @property
    def data_type(self) -> DataType:
        """The type of its elements."""
        return self._descriptor.data_type

    @property
    def shape(self) -> Shape:
        """Its dimensions."""
        return self._descriptor.shape

    @property
    def readable(self) -> bool:
        """Whether `MLContext.read_tensor` and `np.asarray` take it."""
        return "readable" in self._usage

    @property
    def writable(self) -> bool:
        """Whether `MLContext.write_tensor` takes it."""
        return "writable" in self._usage

    @property
    def constant(self) -> bool:
        """Whether `MLContext.create_constant_tensor` made it."""
        return "constant" in self._usage

    def destroy(self) -> None:
        """Reject pending reads and release the memory. Graphs that were built with a constant tensor keep it."""
        self._buffer = self._loan = None
        for read in list(self._reads):
            read.reject(InvalidStateError("the tensor was destroyed during the read"))

    @property
    def _destroyed(self) -> bool:
        return self._buffer is None

    def _use(self, name: str = "the tensor", usage: str = "", gone: type[Exception] = InvalidStateError) -> Buffer:
        """Return the memory, if the tensor is fit for this use."""
        buffer = self._buffer
        if buffer is None:
            raise gone(f"{name} is destroyed")
        if usage and usage not in self._usage:
            raise TypeError(f"{name} was not created {usage}")
        if buffer.lent:
            raise TypeError(f"{name} is lent to WebGPU: give its buffer back first")
        return buffer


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
