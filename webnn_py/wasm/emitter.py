"""The emitter for a WebAssembly function: its tasks, its four lanes, and its loads and stores.

`lane` is an index that counts 0 to 3 across a vector. A template adds it to a coordinate, and every value that depends
on that coordinate has four lanes. How a position depends on it says which load is needed.

All tensors share one memory, so nothing but the bounds of an index keeps a kernel within its own. Every access is at
an index whose bounds are known to fit, or that is clamped.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..compiler import arithmetic
from ..compiler.code import Kind, Value
from ..compiler.emitter import Emitter
from ..compiler.index import ZERO, Index, combine, unflatten
from ..compiler.kernel import Body, Stored
from ..compiler.liveness import Live
from ..ir.node import Reduce
from ..ir.types import BITS, ceil_div
from .code import SimdCode
from .instructions import shape_of

WORKSPACE_BYTES = 2**22  # that the player gives each thread
TASK_WORK = 2**14  # elements that are worth a task of their own


class Array(NamedTuple):
    address: Value
    length: int
    item_bytes: int
    kind: Kind
    changes: bool = False  # whether the kernel writes it, so that a load must stay where it is


class WasmEmitter(Emitter):
    code: SimdCode

    def __init__(self, body: Body, relaxed: bool) -> None:
        super().__init__(body, SimdCode(relaxed))
        self.tasks, self._buffers, self._workspace_used = 1, len(body.buffers), 0
        self._arrays: dict[Stored, Array] = {}
        self._registers: dict[int, Index] = {}
        self.lane = self.code.bounded(self.code.vector(*[self.code.literal(i, "u32") for i in range(4)]), 4)
        ((self._lane_atom, _),) = self.lane.terms

    def launch(self, tasks: int) -> Index:
        """Say how many tasks there are, which threads may run in any order, and return this one's number."""
        self.tasks = tasks
        return self.code.bounded(self.code.compute("argument", "u32", detail="task"), tasks)

    @contextmanager
    def each(self, hint: str, count: int, work: int, live: Live) -> Iterator[Index]:
        """Share items out among tasks, given the work of each, and loop over this task's live ones."""
        share = ceil_div(count, min(count, ceil_div(count * work, TASK_WORK)))
        first = self.launch(ceil_div(count, share)) * share
        with (
            live.where(first, share),
            self.code.loop(hint, count, first, until=first + share) as number,
            live.item(number) as item,
        ):
            yield item

    def vector_at(self, number: Index, length: int) -> Index:
        """Return the elements of a line's vector. The last one overlaps its neighbour, rather than leave the line."""
        if length < 4:
            return self.code.clamped(self.lane, length)
        if length % 4 == 0:
            return self.code.clamped(number, length // 4) * 4 + self.lane
        return self.code.clamped(number * 4, length - 3) + self.lane

    def reserve(self, length: int) -> Array:
        """Take floats from the thread's workspace."""
        address = self.code.compute("argument", "u32", detail="workspace") + self._workspace_used
        self._workspace_used += ceil_div(length, 16) * 64
        assert self._workspace_used <= WORKSPACE_BYTES
        return Array(address.named("workspace"), length, 4, "f32", changes=True)

    def in_register(self, number: int) -> Index:
        """Make a constant part of an address, rather than of its offset.

        V8 takes an instruction to add the offset of a load that fills all lanes, but one serves all with that offset.
        """
        if number not in self._registers:
            self._registers[number] = self.code.bounded(self.code.literal(number, "u32"), number + 1)
        return self._registers[number]

    def accumulate(self, node: Reduce, total: Value, at: tuple[Index, ...]) -> Value:
        if node.combiner != "add" or node.source.op != "term":
            return super().accumulate(node, total, at)
        a, b = (self.value(factor, at) for factor in node.source.sources)
        return a.apply("fma", b, total)

    def load(self, stored: Stored, position: Index) -> Value:
        words, bits = self._words_of(stored), BITS[stored.data_type]
        if stored.per_word == 1:
            return self.get(words, position)
        if not divmod(position, stored.per_word)[1].varies:  # Each lane has the same part of its word.
            word, part = divmod(position, stored.per_word)
            value = self.code.once((stored, word), lambda: self.get(words, word))
            return arithmetic.extract(value, self.code.index(part * bits), stored.data_type)
        item_bytes = ceil_div(bits, 8)
        item, half = divmod(position, 8 * item_bytes // bits)
        value = self.get(Array(words.address, stored.bytes // item_bytes, item_bytes, "u32"), item)
        if half != ZERO:
            value = self.code.index(half).equals(0).choose(value, value >> 4)
        return arithmetic.extract(value, self.code.index(ZERO), stored.data_type)

    def store(self, word: Index, value: Value) -> None:
        if self.body.runs:
            sizes, strides = zip(*self.body.runs, strict=True)
            word = combine(zip(unflatten(word, sizes), strides, strict=True))
        self.put(self._words_of(self.body.result), word, value)

    def get(self, array: Array, index: Index, splat: bool = False) -> Value:
        """Load an item, or one for each lane. `splat` asks for four lanes either way."""
        code = self.code
        if not index.varies:
            name = {1: "i32.load8_u", 2: "i32.load16_u"}.get(array.item_bytes, f"{shape_of(array.kind, 1)}.load")
            return self._load("v128.load32_splat" if splat else name, array, code.clamped(index, array.length))
        stride, inside = self._stride(index), index.low >= 0 and index.high < array.length
        first = index + self.lane * -(stride or 0)
        if stride == 1 and inside and array.item_bytes <= 4:
            return self._neighbours(array, first)
        if stride == 1 and array.item_bytes == 4 and array.length >= 4:
            return self._overhanging(array, first)
        if stride == 2 and inside and array.item_bytes == 4:
            return code.shuffle(self._neighbours(array, first), self._neighbours(array, first + 3), 0, 2, 5, 7)
        quad, within = divmod(first, 4) if stride and inside else (first, first)
        if stride and stride % 4 == array.length % 4 == 0 and inside and array.item_bytes == 4 and not within.terms:
            # As quick as four loads of one item, and it brings the next three columns of this matrix too.
            lines = [self._neighbours(array, quad * 4 + stride * number) for number in range(4)]
            return code.transposed(*lines)[within.constant]
        places = self.lanes_of(code.clamped(index, array.length))
        if array.item_bytes != 4:
            return code.vector(*[self.get(array, place) for place in places])
        value = self._load("v128.load32_zero", array, places[0])
        for number in (1, 2, 3):
            address, offset = self._address(array, places[number])
            add = code.perform if array.changes else code.compute
            value = add("v128.load32_lane", array.kind, address, value, detail=(offset, number))
        return value

    def put(self, array: Array, index: Index, value: Value) -> None:
        if not index.varies:  # Any further lanes are of the same element.
            name, value = f"{shape_of(array.kind, 1)}.store", value.lane(0)
        elif self._stride(index) == 1 and array.item_bytes == 4:
            name, index, value = "v128.store", index + self.lane * -1, self.code.splat(value)
        else:
            for number, place in enumerate(self.lanes_of(index)):
                self.put(array, place, value.lane(number))
            return
        address, offset = self._address(array, index, 4 if name == "v128.store" else 1)
        self.code.perform(name, array.kind, address, value, detail=offset)

    def _words_of(self, stored: Stored) -> Array:
        if stored not in self._arrays:
            self._arrays[stored] = self._array_of(stored)
        return self._arrays[stored]

    def _array_of(self, stored: Stored) -> Array:
        address = self.code.compute("parameter", "u32", detail=stored.number - self._buffers)
        if stored.sliced:
            address = address + self.start_of(stored) * stored.word_bytes
        name = "result" if stored is self.body.result else f"source{stored.number}"
        kind = "u32" if stored.per_word > 1 else arithmetic.kind_of(stored.data_type)
        return Array(address.named(name), stored.words, stored.word_bytes, kind)

    def _stride(self, index: Index) -> int | None:
        """Return the step from each lane to the next, if it is constant."""
        varying = [(atom, factor) for atom, factor in index.terms if atom.varies]
        return varying[0][1] if len(varying) == 1 and varying[0][0] is self._lane_atom else None

    def lanes_of(self, index: Index) -> list[Index]:
        """Take an index apart into that of each lane."""
        if (stride := self._stride(index)) is not None:
            return [index + self.lane * -stride + number * stride for number in range(4)]
        varying = Index(0, tuple([term for term in index.terms if term[0].varies]))
        varying += -varying.low
        vector, rest = self.code.index(varying), index + varying * -1
        return [rest + self.code.bounded(vector.lane(number), varying.high + 1) for number in range(4)]

    def _neighbours(self, array: Array, first: Index) -> Value:
        if array.item_bytes > 1:
            return self._load("v128.load" if array.item_bytes == 4 else "v128.load16x4_u", array, first, 4)
        halves = self._load("v128.load32_zero", array, first, 4).apply("i16x8.extend_low_i8x16_u")
        return halves.apply("i32x4.extend_low_i16x8_u")

    def _overhanging(self, array: Array, first: Index) -> Value:
        """Load the nearest vector that is inside the array, and move its lanes to where they were wanted."""
        code, wanted = self.code, self.code.index(first)
        start = wanted.bitcast("i32").clamp(0, array.length - 4).bitcast("u32")
        loaded = self._neighbours(array, code.bounded(start, array.length - 3))
        in_order = code.vector(*[code.literal(0x03020100 + 0x04040404 * i, "u32") for i in range(4)])
        moved = in_order.apply("i8x16.add", code.compute("i8x16.splat", "u32", (wanted - start) << 2, lanes=4))
        return loaded.apply("i8x16.swizzle", moved)

    def _load(self, name: str, array: Array, index: Index, items: int = 1) -> Value:
        address, offset = self._address(array, index, items)
        add = self.code.perform if array.changes else self.code.compute
        return add(name, array.kind, address, detail=offset, lanes=4 if name.startswith("v128") else 1).named("load")

    def _address(self, array: Array, index: Index, items: int = 1) -> tuple[Value, int]:
        """Split an item's address into a value and a constant offset. Their sum does not wrap around."""
        assert 0 <= index.low <= index.high <= array.length - items, "an access could leave its array"

        def add_up() -> Value:
            total = array.address
            if shift := index.constant - index.low:
                total = total + shift * array.item_bytes % 2**32
            for atom, factor in index.terms:
                total = total + self.code.index(Index(0, ((atom, factor * array.item_bytes),)))
            return total.named("address") if index.terms else total

        return self.code.once((array.address, array.item_bytes, index.terms), add_up), index.low * array.item_bytes
