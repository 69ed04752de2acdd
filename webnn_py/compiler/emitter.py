"""The one emitter: `value(node, coordinates)` writes the code for an element of any node.

Views change the coordinates, pointwise ops fuse into their reader, and a buffer is a load. A target adds the loads
and stores, and its templates decide which elements each invocation or task computes.
"""

import struct
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import product

from ..ir.node import Concat, Iota, Mask, Node, Pad, Pointwise, Reduce, Reshape, Scalar, Take, View
from ..ir.pacing import breathe
from ..ir.reductions import neutral
from ..ir.types import BITS, DataType, is_float
from . import arithmetic
from .code import Code, Value
from .index import Coordinates, Index, flatten, reshape, unflatten, view
from .kernel import Body, Pack, Stored, Words


class Emitter(ABC):
    """Writes one kernel."""

    def __init__(self, body: Body, code: Code) -> None:
        self.body, self.root, self.code = body, body.root, code
        self.known: dict[Node, Value] = {}  # what the template has computed for the element or row in hand
        self._parameters: list[int] = []

    @abstractmethod
    def load(self, stored: Stored, position: Index) -> Value:
        """Read an element. A position out of range gives some other value, and touches no other buffer."""

    @property
    def parameters(self) -> bytes:
        return struct.pack(f"<{len(self._parameters)}I", *self._parameters)

    def parameter(self, word: int) -> Value:
        """Add a u32 to the step's parameters, which begin with the start of each slice."""
        self._parameters.append(word)
        return self.code.compute("parameter", "u32", detail=len(self.body.slices) + len(self._parameters) - 1)

    def start_of(self, stored: Stored) -> Value:
        """Return the word of its buffer at which a slice starts."""
        return self.code.compute("parameter", "u32", detail=self.body.slices.index(stored)).named("start")

    def scalar(self, number: float, data_type: DataType) -> Value:
        """Load a number from the parameters. As a literal, compilers would fold it, or reject an infinity."""

        def load() -> Value:
            data = struct.pack("<fI", number, 0) if is_float(data_type) else struct.pack("<Q", int(number) % 2**64)
            low, high = struct.unpack("<II", data)
            bits = self.parameter(low)
            if BITS[data_type] == 64:
                bits = bits.apply("join_words", self.parameter(high), kind="u64")
            return bits.bitcast(arithmetic.kind_of(data_type)).named("scalar")

        return self.code.once((repr(number), data_type), load)

    def live_size(self, slot: int) -> Value:
        assert self.body.sizes
        return self.load(self.body.sizes, Index(slot)).bitcast("u32").named("size")

    def at(self, node: Node, position: Index) -> Value:
        """Compute the element at a row-major position."""
        return self.value(node, unflatten(position, node.shape))

    def value(self, node: Node, at: Coordinates) -> Value:
        if node in self.known:
            return self.known[node]
        if isinstance(node, Scalar):
            return self.scalar(node.value, node.data_type)
        return self.code.once((node, at), lambda: self._compute(node, at))

    def neutral(self, node: Reduce) -> Value:
        return self.scalar(neutral(node.combiner, node.data_type), node.data_type)

    def accumulate(self, node: Reduce, total: Value, at: Coordinates) -> Value:
        """Combine the total so far with an element of a reduction's source."""
        return arithmetic.combine(node.combiner, node.data_type, total, self.value(node.source, at))

    def add_terms(self, nodes: Sequence[Reduce], totals: Sequence[Value], row: Index, term: Index) -> None:
        """Take one more term into the variable of each reduction of a pass."""
        at = self.term_of(nodes[0], row, term)
        for node, total in zip(nodes, totals, strict=True):
            self.code.assign(total, self.accumulate(node, total, at))

    def term_of(self, node: Reduce, row: Index, term: Index) -> Coordinates:
        """Find one of the elements that are reduced to the one at position `row`."""
        at = list(unflatten(row, node.shape))
        for axis, index in zip(node.axes, unflatten(term, [node.source.shape[a] for a in node.axes]), strict=True):
            at[axis] = index
        return tuple(at)

    def chosen(self, index: Value, size: int) -> Index:
        """Clamp an index that comes from data."""
        return self.code.bounded(index.clamp(0, size - 1).bitcast("u32").named("chosen"), size)

    def packed_word(self, word: Index) -> Value:
        """Compute a whole word of a result that packs narrow elements."""
        root, per_word, parts = self.root, self.body.result.per_word, []
        for i in range(min(per_word, root.size)):
            position = word * per_word + i
            bits = arithmetic.bits_of(self.at(root, position), root.data_type) << i * BITS[root.data_type]
            if position.high >= root.size:
                bits = (self.code.index(position) < root.size).choose(bits, 0)
            parts.append(bits)
        return reduce(Value.__or__, parts)

    def _compute(self, node: Node, at: Coordinates) -> Value:
        breathe()
        match node:
            case Stored():
                return self.load(node, flatten(at, node.shape))
            case Pointwise():
                result = arithmetic.pointwise(node, [self.value(source, at) for source in node.sources])
                return result if node.function in ("copy", "cast") else result.named(node.function)
            case Reshape():
                return self.value(node.source, reshape(at, node.shape, node.source.shape))
            case View():
                return self.value(node.source, view(at, node.moves, node.starts))
            case Pack():
                data_type, count = node.source.data_type, node.source.shape[-1]
                parts = (arithmetic.bits_of(self.value(node.source, (*at, Index(i))), data_type) for i in range(count))
                return reduce(Value.__or__, (part << i * (32 // count) for i, part in enumerate(parts)))
            case Words():
                assert isinstance(node.source, Stored)
                return self.load(Stored("uint32", node.shape, (), node.source.number, packed=True), at[0])
            case Iota():
                return self.code.index(at[0]).bitcast("i32")
            case Pad():
                padded = [axis for axis in range(node.rank) if node.shape[axis] > node.source.shape[axis]]
                starts = {axis: node.before[axis] for axis in padded}
                return self._inside(node.source, at, starts, self.scalar(node.fill, node.data_type))
            case Mask():
                size = self.value(node.sources[1], (Index(node.slot),)).bitcast("u32").named("size")
                kept, fill = self.value(node.source, at), self.scalar(node.fill, node.data_type)
                return (self.code.index(at[node.axis]) < size).choose(kept, fill).named("masked")
            case Concat():
                start, result = node.source.shape[node.axis], self.value(node.source, at)
                for part in node.sources[1:]:
                    result = self._inside(part, at, {node.axis: start}, result)
                    start += part.shape[node.axis]
                return result
            case Take():
                end = node.axis + node.sources[1].rank
                chosen = self.chosen(self.value(node.sources[1], at[node.axis : end]), node.source.shape[node.axis])
                return self.value(node.source, (*at[: node.axis], chosen, *at[end:]))
            case Reduce():  # a short one: the row template computes the others
                spans = [
                    [Index(i) for i in range(size)] if axis in node.axes else [at[axis]]
                    for axis, size in enumerate(node.source.shape)
                ]
                first, *others = product(*spans)
                total = self.value(node.source, first)
                for position in others:
                    total = self.accumulate(node, total, position)
                return total
        raise AssertionError(f"no template computes {node} here")

    def _inside(self, part: Node, at: Coordinates, starts: Mapping[int, int], outside: Value) -> Value:
        """Take an element of `part` if the coordinates fall in it. Loads are clamped, so no branch is needed."""
        moved = tuple([index + -starts.get(axis, 0) for axis, index in enumerate(at)])
        spans = [(moved[axis], part.shape[axis]) for axis in starts]
        if any(index.high < 0 or index.low >= size for index, size in spans):
            return outside
        tests = [self.code.index(index) < size for index, size in spans if index.low < 0 or index.high >= size]
        value = self.value(part, moved)
        return reduce(Value.__and__, tests).named("inside").choose(value, outside).named("padded") if tests else value
