"""Arrays that have a shape and strides, but perhaps no memory yet."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..ir.types import Shape, ceil_div
from .packing import Array


class Block:
    """Bytes that exist already, or are one of a routine's buffers, or lie where another block does."""

    def __init__(self, size: int, memory: Array | None = None, external: bool = False) -> None:
        self.size, self.memory, self.external = size, memory, external
        self.host: Block | None = None
        self.buffer = -1  # its number, once the tape is complete
        self.first = self.last = -1  # the calls between which it is in use

    @property
    def pooled(self) -> bool:
        return self.memory is None and not self.external and self.host is None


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

    def in_memory_order(self, axes: Sequence[int] | None = None) -> list[int]:
        """List the axes longer than 1, outermost first. One that is broadcast counts as outermost."""
        long = [axis for axis in (range(len(self.shape)) if axes is None else axes) if self.shape[axis] > 1]
        return sorted(long, key=lambda axis: (self.strides[axis] != 0, -abs(self.strides[axis])))

    def transposed(self, order: Sequence[int]) -> "Ref":
        """Reorder the axes. One that is left out stays at its first position."""
        shape, strides = tuple(self.shape[i] for i in order), tuple(self.strides[i] for i in order)
        return Ref(self.block, self.dtype, shape, strides, self.offset)

    def broadcast(self, shape: Shape) -> "Ref":
        strides = tuple(stride * (size > 1) for size, stride in zip(self.shape, self.strides, strict=True))
        return Ref(self.block, self.dtype, shape, strides, self.offset)

    def box(self, starts: Sequence[int], shape: Sequence[int]) -> "Ref":
        offset = self.offset + sum(start * stride for start, stride in zip(starts, self.strides, strict=True))
        return Ref(self.block, self.dtype, tuple(shape), self.strides, offset)

    def cut(self, axes: Sequence[int], slab: Sequence[slice]) -> "Ref":
        """Keep a range of each of some axes."""
        starts, shape = [0] * len(self.shape), list(self.shape)
        for axis, kept in zip(axes, slab, strict=True):
            starts[axis], shape[axis] = kept.start, kept.stop - kept.start
        return self.box(starts, shape)

    def reshaped(self, shape: Sequence[int]) -> "Ref | None":
        """View the same elements under another shape, if strides can express it."""
        runs, strides = merged_axes(self), []
        for size in reversed(shape):
            left, stride = runs.pop() if size > 1 else (1, 0)
            if left % size:
                return None
            strides.append(stride)
            if left > size:
                runs.append((left // size, stride * size))
        return Ref(self.block, self.dtype, tuple(shape), tuple(reversed(strides)), self.offset)

    def array(self, memory: Array) -> Array:
        item = self.dtype.itemsize
        strides = [stride * item if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True)]
        return np.ndarray(self.shape, self.dtype, memory, self.offset * item, strides)


def row_major(shape: Sequence[int]) -> Shape:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def existing(array: Array) -> Ref:
    """Refer to a contiguous array that already has its values."""
    return Ref(Block(array.nbytes, array), array.dtype, array.shape, row_major(array.shape))


def filled(value: float, dtype: np.dtype[Any], shape: Shape) -> Ref:
    """Refer to one value in every element of a shape."""
    return Ref(Block(dtype.itemsize, np.array(value, dtype)), dtype, shape, (0,) * len(shape))


def merged_axes(*refs: Ref) -> list[tuple[int, ...]]:
    """Join the neighbouring axes that act as one in all of `refs`. Return each as its size, then its strides."""
    runs: list[tuple[int, ...]] = []
    for size, *strides in zip(refs[0].shape, *(ref.strides for ref in refs), strict=True):
        if size > 1:
            joins = runs and runs[-1][1:] == tuple(size * stride for stride in strides)
            runs.append((size * (runs.pop()[0] if joins else 1), *strides))
    return runs


def slabs(shape: Sequence[int], limit: int) -> Iterator[tuple[slice, ...]]:
    """Cut a shape into even boxes of at most `limit` elements, each of them one stretch in row-major order."""
    ranges = []
    for size, inner in zip(shape, row_major(shape), strict=True):
        count = ceil_div(size, max(1, limit // inner))
        ranges.append([slice(size * i // count, size * (i + 1) // count) for i in range(count)])
    return product(*ranges)
