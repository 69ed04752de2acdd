"""A graph, compiled to NumPy calls."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import NotSupportedError
from ..ir.graph import Graph
from ..ir.node import Node
from ..ir.pacing import paced
from ..ir.types import BITS
from ..runtime.player import Kernel
from .lowering import lower
from .packing import Array, numpy_type, pack_nibbles, unpack_nibbles
from .pointwise import assign
from .refs import Block, Ref, row_major
from .tape import Call, Tape, refs_in, with_arrays

# A ufunc copies rows shorter than its buffer in order to join them. By measurement, that pays only up to here.
_UFUNC_BUFFER = 1024


class Step(NamedTuple):
    """The calls that compute one node."""

    name: str
    operator: str
    calls: list[Call]


class NumpyRoutine(NamedTuple):
    """Its buffers are numbered in this order: the scratch ones, then the graph's constants, inputs and outputs."""

    steps: list[Step]
    scratch: list[int]

    def kernels(self) -> list[Kernel]:
        return [Kernel(name, (operator,), _listing(calls)) for name, operator, calls in self.steps]


class NumpyTarget:
    constant_growth = 2  # float16 weights are widened once, since NumPy converts slowly. Quantised ones stay small.

    def prepare(self, graph: Graph) -> Graph:
        return graph

    def lower(self, graph: Graph) -> NumpyRoutine:
        tape, steps = Tape(), []
        values: dict[Node, Ref] = {}
        given: list[Node] = [*graph.constants, *graph.inputs]
        leaves = {node: tape.external(node.byte_length) for node in given}
        results: dict[Node, list[Block]] = {}
        for node in graph.outputs:
            results.setdefault(node, []).append(tape.external(node.byte_length))
        for node in paced(graph.nodes):
            start = len(tape.calls)
            try:
                if node in leaves:
                    values[node] = _load(tape, node, leaves[node])
                else:
                    values[node] = lower(tape, node, [values[source] for source in node.sources])
                for block in results.get(node, []):
                    _store(tape, node, values[node], block)
            except NotSupportedError as error:
                raise NotSupportedError(f"{node.label}: {error}") from None
            if calls := tape.calls[start:]:
                steps.append(Step(node.op, node.label, calls))
        return NumpyRoutine(steps, tape.number_buffers())


class NumpyProgram:
    """A routine whose views are made, but for those of a dispatch's tensors."""

    def __init__(self, routine: NumpyRoutine, buffers: Sequence[Array]) -> None:
        self._buffers = buffers
        self._steps = [[with_arrays(call, buffers) for call in step.calls] for step in routine.steps]
        self._all = [call for calls in self._steps for call in calls]

    def run(self, tensors: Sequence[Array], only: int | None) -> None:
        buffers = [*self._buffers, *tensors]
        with np.errstate(all="ignore"):  # which also restores the buffer's size
            np.setbufsize(_UFUNC_BUFFER)
            for call in self._all if only is None else self._steps[only]:
                call.function(*(with_arrays(call, buffers) if call.late else call).arguments)


def _tensor(node: Node, block: Block) -> Ref:
    """View a tensor's elements or, if two share a byte, its bytes."""
    shape = (block.size,) if BITS[node.data_type] == 4 else node.shape
    return Ref(block, numpy_type(node.data_type), shape, row_major(shape))


def _load(tape: Tape, node: Node, block: Block) -> Ref:
    stored = _tensor(node, block)
    if BITS[node.data_type] > 4:
        return stored
    unpacked = tape.new([node.size], stored.dtype)
    tape.call(unpack_nibbles, stored, unpacked)
    return tape.reshape(unpacked, node.shape)


def _store(tape: Tape, node: Node, x: Ref, block: Block) -> None:
    tensor = _tensor(node, block)
    if BITS[node.data_type] == 4:
        tape.call(pack_nibbles, tape.dense(tape.reshape(x, [x.size])), tensor)
    elif x.block.pooled and x.block.size == node.byte_length and x.contiguous:
        x.block.host = block  # so it is computed in the tensor
    else:
        assign(tape, x, tensor)


def _listing(calls: Sequence[Call]) -> str:
    lines = Counter(
        f"{function.__name__}({', '.join(f'{x.dtype.char}{list(x.shape)}' for x in refs_in(arguments))})"
        for function, arguments, _ in calls
    )
    return "".join(f"{line}\n" if count == 1 else f"{line} x {count}\n" for line, count in lines.items())
