"""Record calls on arrays that have no memory yet, then give them pooled memory.

Shapes are static, so a view is made once, here, and a run is a flat loop of calls that write through `out`.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..ir.pool import Lifetime, assign_buffers
from .packing import Array
from .refs import Block, Ref, row_major


class Address(NamedTuple):
    """An argument that will be the address of an array's first element."""

    of: Ref


class Call(NamedTuple):
    function: Callable[..., object]
    arguments: tuple[Any, ...]
    late: bool = False  # whether an argument lies in a dispatch's tensor, and so is resolved at each run


class Tape:
    def __init__(self) -> None:
        self.calls: list[Call] = []
        self._pooled: list[Block] = []
        self._held: set[Block] = set()  # since an address keeps no memory alive
        self._offers: list[tuple[int, Block, Block]] = []

    def new(self, shape: Sequence[int], dtype: Any, order: Sequence[int] | None = None) -> Ref:
        """Make a dense array, with no values until a call writes them. `order` lists axes, outermost first."""
        block = Block(prod(shape) * np.dtype(dtype).itemsize)
        self._pooled.append(block)
        order = range(len(shape)) if order is None else order
        strides = dict(zip(order, row_major([shape[axis] for axis in order]), strict=True))
        return Ref(block, np.dtype(dtype), tuple(shape), tuple(strides.get(i, 0) for i in range(len(shape))))

    def call(self, function: Callable[..., object], *arguments: Any) -> None:
        """Record a call. Each Ref among the arguments will be an array."""
        for ref in refs_in(arguments):
            block = ref.block
            block.first, block.last = len(self.calls) if block.first < 0 else block.first, len(self.calls)
            self._held.add(block)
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

    def allocate(self) -> int:
        """Put arrays in the place of the calls' Refs, and return the bytes that took."""
        hosts: dict[Block, Block] = {}  # for a block that is written in place, the first of its line
        for call, source, out in self._offers:
            if source.last == call and source.pooled and out.pooled and out not in hosts:
                hosts[out] = hosts.get(source, source)
        ends = {host: block.last for block, host in hosts.items()}
        used = [block for block in self._pooled if block.pooled and block.first >= 0 and block not in hosts]
        chosen, sizes = assign_buffers([Lifetime(b.size, b.first, ends.get(b, b.last)) for b in used])
        buffers = [np.empty(size, np.uint8) for size in sizes]
        for block, buffer in zip(used, chosen, strict=True):
            block.memory = buffers[buffer]
        for block, host in hosts.items():
            block.memory = host.memory
        for index, (function, arguments, _) in enumerate(self.calls):
            resolved = _resolved(arguments, ())
            self.calls[index] = Call(function, resolved, bool(refs_in(resolved)))
        self._pooled, self._offers = [], []
        return sum(sizes)

    def play(self, tensors: Sequence[Array], span: slice) -> None:
        """Make some of the calls."""
        for function, arguments, late in self.calls[span]:
            function(*(_resolved(arguments, tensors) if late else arguments))


def refs_in(arguments: Sequence[Any]) -> list[Ref]:
    return [x.of if type(x) is Address else x for x in arguments if type(x) in (Ref, Address)]


def address(memory: Array) -> int:
    return int(memory.__array_interface__["data"][0])


def _resolved(arguments: Sequence[Any], tensors: Sequence[Array]) -> tuple[Any, ...]:
    """Replace each Ref and Address whose memory is known."""
    resolved = list(arguments)
    for index, argument in enumerate(arguments):
        ref = argument.of if type(argument) is Address else argument
        if type(ref) is Ref:
            block = ref.block
            memory = tensors[block.slot] if tensors and block.slot is not None else block.memory
            if memory is not None and ref is argument:
                resolved[index] = ref.array(memory)
            elif memory is not None:
                resolved[index] = address(memory) + ref.offset * ref.dtype.itemsize
    return tuple(resolved)
