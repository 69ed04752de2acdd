"""A graph, compiled to NumPy calls."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..backend import Kernel
from ..ir.collector import uncollected
from ..ir.graph import Graph, ordered
from ..ir.node import Node
from ..ir.types import BITS
from .lowering import lower
from .packing import Array, numpy_type, pack_nibbles, unpack_nibbles
from .pointwise import assign
from .refs import Block, Ref, row_major
from .tape import Call, Tape, refs_in

# A ufunc copies rows shorter than its buffer in order to join them. By measurement, that pays only up to here.
_UFUNC_BUFFER = 1024


class NumpyProgram:
    """Runs on the packed bytes of its inputs and outputs, where they lie."""

    @uncollected()
    def __init__(self, graph: Graph, constants: Sequence[Array]) -> None:
        self.kernels: list[Kernel] = []
        self._spans: list[slice] = []
        self._tape = tape = Tape()
        values: dict[Node, Ref] = {}
        leaves = {node: Block(node.byte_length, slot=slot) for slot, node in enumerate(graph.inputs)}
        for node, memory in zip(graph.constants, constants, strict=True):
            leaves[node] = Block(node.byte_length, memory)
        results: dict[Node, list[int]] = {}
        for slot, node in enumerate(graph.outputs, len(graph.inputs)):
            results.setdefault(node, []).append(slot)

        for node in ordered(graph.outputs):
            start = len(tape.calls)
            if node in leaves:
                values[node] = _load(tape, node, leaves[node])
            else:
                values[node] = lower(tape, node, [values[source] for source in node.sources])
            for slot in results.get(node, []):
                _store(tape, node, values[node], slot)
            if calls := tape.calls[start:]:
                self._spans.append(slice(start, len(tape.calls)))
                self.kernels.append(Kernel(node.op, (graph.labels.get(node, ""),), _listing(calls)))
        self.pooled_bytes = tape.allocate()

    def run(self, buffers: Sequence[Array], only: int | None = None) -> None:
        with np.errstate(all="ignore"):  # which also restores the buffer's size
            np.setbufsize(_UFUNC_BUFFER)
            self._tape.play(buffers, slice(None) if only is None else self._spans[only])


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


def _store(tape: Tape, node: Node, x: Ref, slot: int) -> None:
    tensor = _tensor(node, Block(node.byte_length, slot=slot))
    if BITS[node.data_type] == 4:
        tape.call(pack_nibbles, tape.dense(tape.reshape(x, [x.size])), tensor)
    elif x.block.pooled and x.block.size == node.byte_length and x.contiguous:
        x.block.slot = slot  # so it is computed in the tensor
    else:
        assign(tape, x, tensor)


def _listing(calls: Sequence[Call]) -> str:
    lines = Counter(
        f"{function.__name__}({', '.join(f'{x.dtype.char}{list(x.shape)}' for x in refs_in(arguments))})"
        for function, arguments, _ in calls
    )
    return "".join(f"{line}\n" if count == 1 else f"{line} x {count}\n" for line, count in lines.items())
