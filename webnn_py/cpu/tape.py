"""Record calls on arrays that have no memory yet, then give them pooled memory.

Shapes are static, so a view is made once, here, and a run is a flat loop of calls that write through `out`.
"""

import sys
from collections.abc import Callable, Sequence
from itertools import count
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..compiler.buffers import Lifetime, assign_buffers
from ..errors import NotSupportedError
from .heap import LARGEST_ARRAY
from .packing import Array
from .refs import Block, Ref, row_major


class Call(NamedTuple):
    function: Callable[..., object]
    arguments: tuple[Any, ...]
    late: bool = False  # whether an argument lies in a dispatch's tensor, and so is resolved at each run


class Tape:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._pooled: list[Block] = []
        self._external: list[Block] = []
        self._offers: list[tuple[int, Block, Block]] = []

    def external(self, size: int) -> Block:
        """Declare the next of the constants, inputs and outputs."""
        self._external.append(Block(size, external=True))
        return self._external[-1]

    def new(self, shape: Sequence[int], dtype: Any, order: Sequence[int] | None = None) -> Ref:
        """Make a dense array, with no values until a call writes them. `order` lists axes, outermost first."""
        block = Block(prod(shape) * np.dtype(dtype).itemsize)
        if block.size > LARGEST_ARRAY:
            raise NotSupportedError(
                f"an intermediate result takes {block.size} bytes, but the limit is {LARGEST_ARRAY}"
            )
        self._pooled.append(block)
        order = range(len(shape)) if order is None else order
        strides = dict(zip(order, row_major([shape[axis] for axis in order]), strict=True))
        return Ref(block, np.dtype(dtype), tuple(shape), tuple(strides.get(i, 0) for i in range(len(shape))))

    def call(self, function: Callable[..., object], *arguments: Any) -> None:
        """Record a call. Each Ref among the arguments will be an array."""
        for ref in refs_in(arguments):
            block = ref.block
            block.first, block.last = len(self.calls) if block.first < 0 else block.first, len(self.calls)
            if (span := ref.size * ref.dtype.itemsize) > sys.maxsize:
                raise NotSupportedError(f"a view spans {span} bytes, but NumPy's limit here is {sys.maxsize}")
        self.calls.append(Call(function, arguments))

    def allow_in_place(self, out: Ref, sources: Sequence[Ref]) -> None:
        """Say that the last call, which wrote `out`, may do so over a source that nothing reads later."""
        for source in sources:
            same_layout = source.broadcast(out.shape)[1:] == out[1:] and source.block.size == out.block.size
            if same_layout and all(other == source for other in sources if other.block is source.block):
                self._offers.append((len(self.calls) - 1, source.block, out.block))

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

    def number_buffers(self) -> list[int]:
        """Give each block its buffer, and return the sizes of the scratch ones."""
        hosts: dict[Block, Block] = {}  # for a block that is written in place, the first of its line
        for call, source, out in self._offers:
            if source.last == call and source.pooled and out.pooled and out not in hosts:
                hosts[out] = hosts.get(source, source)
        ends = {host: block.last for block, host in hosts.items()}
        used = [block for block in self._pooled if block.pooled and block.first >= 0 and block not in hosts]
        chosen, sizes = assign_buffers([Lifetime(b.size, b.first, ends.get(b, b.last)) for b in used])
        for block, buffer in [*zip(used, chosen, strict=True), *zip(self._external, count(len(sizes)))]:
            block.buffer = buffer
        for block in self._pooled:
            if host := hosts.get(block, block.host):
                block.buffer = host.buffer
        return sizes


def refs_in(arguments: Sequence[Any]) -> list[Ref]:
    return [x for x in arguments if type(x) is Ref]


def with_arrays(call: Call, buffers: Sequence[Array]) -> Call:
    """Put an array in the place of each Ref whose memory is known."""
    arguments, late = list(call.arguments), False
    for index, ref in enumerate(arguments):
        if type(ref) is Ref:
            if ref.block.memory is not None:
                arguments[index] = ref.array(ref.block.memory)
            elif ref.block.buffer < len(buffers):
                arguments[index] = ref.array(buffers[ref.block.buffer])
            else:
                late = True
    return Call(call.function, tuple(arguments), late)
