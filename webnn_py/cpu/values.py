"""Where each node's elements will be. A 4-bit tensor stays packed, two to a byte, for as long as it only moves."""

from ..ir.node import Node, Reshape, Take, View
from ..ir.types import BITS
from .lowering import lower
from .packing import numpy_type, pack_nibbles, unpack_nibbles
from .pointwise import assign
from .refs import Block, Ref, row_major
from .tape import Tape


class Values:
    def __init__(self, tape: Tape) -> None:
        self._tape = tape
        self._plain: dict[Node, Ref] = {}
        self._packed: dict[Node, Ref] = {}  # the bytes, in the node's shape with its last axis halved, or flat

    def compute(self, node: Node, block: Block | None) -> None:
        """Record the calls for a node, or note the block that an input or a constant is in."""
        if block is not None:
            (self._packed if BITS[node.data_type] == 4 else self._plain)[node] = _tensor(node, block)
        elif node.sources and node.source in self._packed and (on_bytes := _on_bytes(node)) is not None:
            pairs = self._tape.reshape(self._packed[node.source], _halved(node.source))
            self._packed[node] = lower(self._tape, on_bytes, [pairs, *map(self._unpacked, node.sources[1:])])
        else:
            self._plain[node] = lower(self._tape, node, [self._unpacked(source) for source in node.sources])

    def store(self, node: Node, block: Block) -> None:
        tape, x, tensor = self._tape, self._unpacked(node), _tensor(node, block)
        if BITS[node.data_type] == 4:
            tape.call(pack_nibbles, tape.dense(tape.reshape(x, [x.size])), tensor)
        elif x.block.pooled and x.block.size == node.byte_length and x.contiguous:
            x.block.host = block  # so it is computed in the tensor
        else:
            assign(tape, x, tensor)

    def _unpacked(self, node: Node) -> Ref:
        if node not in self._plain:
            tape, packed = self._tape, self._packed[node]
            unpacked = tape.new([node.size], packed.dtype)
            tape.call(unpack_nibbles, tape.reshape(packed, [packed.size]), unpacked)
            self._plain[node] = tape.reshape(unpacked, node.shape)
        return self._plain[node]


def _tensor(node: Node, block: Block) -> Ref:
    """View a tensor's elements or, if two share a byte, its bytes."""
    shape = (block.size,) if BITS[node.data_type] == 4 else node.shape
    return Ref(block, numpy_type(node.data_type), shape, row_major(shape))


def _on_bytes(node: Node) -> Node | None:
    """Return the same op on pairs of elements, if it keeps each pair together."""
    if not all(each.shape and each.shape[-1] % 2 == 0 for each in (node, node.source)):
        return None
    last, shape = node.source.rank - 1, _halved(node)
    if isinstance(node, Reshape):
        return Reshape(node.data_type, shape, node.sources)
    if isinstance(node, Take) and node.axis < last:
        return Take(node.data_type, shape, node.sources, node.axis)
    if isinstance(node, View) and node.moves[-1] == (last, 1) and node.starts[-1] % 2 == 0:
        alone = all(axis != last or not step for axis, step in node.moves[:-1])
        return (
            View(node.data_type, shape, node.sources, node.moves, (*node.starts[:-1], node.starts[-1] // 2))
            if alone
            else None
        )
    return None


def _halved(node: Node) -> tuple[int, ...]:
    return (*node.shape[:-1], node.shape[-1] // 2)
