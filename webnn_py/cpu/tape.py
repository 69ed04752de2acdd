"""Record NumPy calls on arrays that have no memory yet, then give them pooled memory.

Shapes are static, so a view is made once, here, and a run is a flat loop of calls that write through `out`.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..ir.pool import Lifetime, assign_buffers
from ..ir.types import Shape
from .packing import Array

Call = tuple[Callable[..., object], tuple[Any, ...]]


class Block:
    """Memory that is pooled between the first call that uses it and the last, unless it exists already."""

    def __init__(self, size: int, memory: Array | None = None) -> None:
        self.size, self.memory = size, memory
        self.first = self.last = -1


class Ref(NamedTuple):
    """An array to be: a strided view of a block, counted in elements."""

    block: Block
    dtype: np.dtype[Any]
    shape: Shape
    strides: Shape
    offset: int = 0

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def contiguous(self) -> bool:
        wanted = zip(self.shape, self.strides, row_major(self.shape), strict=True)
        return all(size == 1 or stride == dense for size, stride, dense in wanted)

    def transposed(self, order: Sequence[int]) -> "Ref":
        """Reorder the axes. Those of size 1 may be left out."""
        return self._replace(
            shape=tuple(self.shape[i] for i in order), strides=tuple(self.strides[i] for i in order)
        )

    def box(self, starts: Sequence[int], shape: Sequence[int]) -> "Ref":
        offset = self.offset + sum(start * stride for start, stride in zip(starts, self.strides, strict=True))
        return self._replace(shape=tuple(shape), offset=offset)

    def reshaped(self, shape: Sequence[int]) -> "Ref | None":
        """View the same elements under another shape, if strides can express it."""
        runs: list[tuple[int, int]] = []  # size and stride of each stretch of axes that acts as one
        for size, stride in zip(self.shape, self.strides, strict=True):
            if size > 1:
                outer = runs.pop()[0] if runs and runs[-1][1] == size * stride else 1
                runs.append((outer * size, stride))
        strides = []
        for size in reversed(shape):
            left, stride = runs.pop() if size > 1 else (1, 0)
            if left % size:
                return None
            strides.append(stride)
            if left > size:
                runs.append((left // size, stride * size))
        return self._replace(shape=tuple(shape), strides=tuple(reversed(strides)))

    def array(self) -> Array:
        item = self.dtype.itemsize
        strides = [
            stride * item if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)
        ]
        return np.ndarray(self.shape, self.dtype, self.block.memory, self.offset * item, strides)


def row_major(shape: Sequence[int]) -> Shape:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def existing(array: Array) -> Ref:
    """Refer to a contiguous array that already has its values."""
    return Ref(Block(array.nbytes, array), array.dtype, array.shape, row_major(array.shape))


class Tape:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._pooled: list[Block] = []

    def new(self, shape: Sequence[int], dtype: Any) -> Ref:
        """Make a contiguous array, with no values until a call writes them."""
        block = Block(prod(shape) * np.dtype(dtype).itemsize)
        self._pooled.append(block)
        return Ref(block, np.dtype(dtype), tuple(shape), row_major(shape))

    def call(self, function: Callable[..., object], *arguments: Any) -> None:
        """Record a call. Each Ref among the arguments will be an array."""
        for argument in arguments:
            if isinstance(argument, Ref):
                block = argument.block
                block.first, block.last = len(self.calls) if block.first < 0 else block.first, len(self.calls)
        self.calls.append((function, arguments))

    def dense(self, x: Ref) -> Ref:
        """Return `x`, or a contiguous copy if it is not contiguous."""
        if x.contiguous:
            return x
        copy = self.new(x.shape, x.dtype)
        self.call(np.copyto, copy, x)
        return copy

    def reshape(self, x: Ref, shape: Sequence[int]) -> Ref:
        """Reshape, through a copy if need be."""
        return x.reshaped(shape) or self.dense(x)._replace(shape=tuple(shape), strides=row_major(shape))

    def allocate(self) -> int:
        """Put arrays in the place of the calls' Refs, and return the bytes that took."""
        used = [block for block in self._pooled if block.first >= 0]
        chosen, sizes = assign_buffers([Lifetime(block.size, block.first, block.last) for block in used])
        buffers = [np.empty(size, np.uint8) for size in sizes]
        for block, buffer in zip(used, chosen, strict=True):
            block.memory = buffers[buffer]
        self.calls = [
            (
                function,
                tuple(argument.array() if isinstance(argument, Ref) else argument for argument in arguments),
            )
            for function, arguments in self.calls
        ]
        return sum(sizes)
