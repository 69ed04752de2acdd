"""The inner loops of an integer product, on WebAssembly's dot instructions.

A lane holds a word of one column. `i32x4.dot_i16x8_s` is exact for any steps, which are widened to 16 bits and centred
on their zero points beforehand. The relaxed dot takes bytes, and is twice as fast. Machines agree on it only if one
side fits 7 bits, so it serves 4-bit weights, whose zero point then comes off each block's sum.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from math import prod

from ..compiler.code import Value
from ..compiler.index import ZERO, Index
from ..compiler.integers import BYTES, LEFT, RIGHT, DotOperands
from ..compiler.liveness import Live
from ..compiler.product import Product
from ..ir.types import ceil_div
from .emitter import Array, WasmEmitter
from .multiply import PANEL, SKEW, Finish, Stretch, Sums, pass_strips
from .templates import nested_loops, over_lanes

DOT_STRIP = 4  # rows of sums in registers. A dot needs one more for its result than a multiply-add does.

_UNROLLED = 4  # words in a turn of the inner loop
_DOT_OF_HALVES = "i32x4.dot_i16x8_s"
# Its sums have 16 bits. Each takes half of a block's terms, and so stays within 16 * 128 * 15.
_DOT_OF_BYTES = "i16x8.relaxed_dot_i8x16_i7x16_s"
_HALVES = 0x00010001  # which repeats a number in each half of a word


class Factors(DotOperands):
    """A Dot's operands in the form that the dot instruction takes. Each left word makes `parts` factors.

    After a block's factors come two floats for each row and column: its scale, and its share of the correction for the
    right zero point.
    """

    def __init__(self, emit: WasmEmitter, product: Product, matrix: Index) -> None:
        super().__init__(emit, product, matrix)
        self.emit, self.height, self.width = emit, product.height, product.width
        live = Live.of_result(emit)
        self.live_rows = product.live_along(live, product.rows)
        self.live_vectors = product.live_along(live, product.columns).taking(4)
        symmetric = self.is_signed(LEFT) and self.has_zero(LEFT, 0)
        self.in_bytes = emit.code.relaxed and self.scaled and self.group == 2 and symmetric
        self.parts = 1 if self.in_bytes else 2
        self.record = self.words * self.parts + 2 * self.scaled  # the length of a block's factors and floats

    def left(self, row: Index, word: Index) -> list[Value]:
        return [self.word(LEFT, row, word)] if self.in_bytes else self._centred(LEFT, row, word)

    def right(self, column: Index, word: Index) -> list[Value]:
        """Return the factors of a right word, which meet those of `group` left words."""
        if self.group == 1:
            return self._centred(RIGHT, column, word)
        packed = self.emit.code.splat(self.word(RIGHT, column, word))
        if self.in_bytes:
            return [(packed >> shift) & 15 * BYTES for shift in (0, 4)]
        zeros = self._zeros(RIGHT, column, word)
        return [((packed >> shift) & 15 * _HALVES).apply("i16x8.sub", zeros) for shift in (0, 8, 4, 12)]

    def right_floats(self, column: Index, block: Index) -> list[Value]:
        return [self.scale(RIGHT, column, block), self.zero(RIGHT, column, block).convert("f32")][: 1 + self.in_bytes]

    def _centred(self, side: int, line: Index, word: Index) -> list[Value]:
        """Widen the even bytes, and the odd ones."""
        packed = self.emit.code.splat(self.word(side, line, word))
        shift = "i16x8.shr_s" if self.is_signed(side) else "i16x8.shr_u"
        pairs = [each.apply(shift, 8) for each in (packed.apply("i16x8.shl", 8), packed)]
        if self.has_zero(side, 0):
            return pairs
        return [pair.apply("i16x8.sub", self._zeros(side, line, word)) for pair in pairs]

    def _zeros(self, side: int, line: Index, word: Index) -> Value:
        return self.emit.code.splat((self.zero(side, line, divmod(word, self.words)[0]) & 0xFFFF) * _HALVES)


def dot_block(factors: Factors, strips: Stretch, panels: Stretch, finish: Finish) -> None:
    """Unpack some panels of columns, then pass each strip of rows over all of them."""
    emit, most_rows = factors.emit, ceil_div(factors.height, strips.total)
    pitch = factors.blocks * factors.record * PANEL * 4 + SKEW
    packed = emit.reserve(panels.most * pitch)._replace(kind="u32")

    def place(panel: Index, vector: Index, block: Index, item: Index) -> Index:
        return panel * pitch + ((block * factors.record + item) * PANEL + vector) * 4 + emit.lane

    with (
        factors.live_rows.taking(most_rows).where(strips.first, strips.most),
        panels.taking(PANEL).loop("vector", factors.live_vectors) as (number, vector),
    ):
        _unpack_columns(factors, emit.vector_at(vector, factors.width), packed, partial(place, *divmod(number, PANEL)))

    def strip(top: Index, rows: int) -> Callable[[Index], Sums]:
        left = _unpacked_rows(factors, top, rows)

        def multiply(panel: Index) -> Sums:
            def reader(vector: int) -> _Column:
                return lambda block, item: emit.get(packed, place(panel, Index(vector), block, item))

            return _sums(factors, left, rows, [reader(vector) for vector in range(PANEL)])

        return multiply

    pass_strips(emit, factors, strips, panels, strip, finish)


def dot_row(factors: Factors, vectors: Stretch, finish: Finish) -> None:
    """With one row, each word on the right is used once, so it is unpacked in registers, in the order of memory."""
    emit, left = factors.emit, _unpacked_rows(factors, ZERO, 1)
    with vectors.loop("vector", factors.live_vectors) as (_, vector):
        columns = emit.vector_at(vector, factors.width)

        def read(block: Index, item: Index) -> Value:
            if (further := item.low - factors.words * factors.parts) >= 0:
                return factors.right_floats(columns, block)[further]
            word, part = divmod(item, factors.group * factors.parts)
            return factors.right(columns, block * factors.words + word * factors.group)[part.constant]

        finish(ZERO, columns, _sums(factors, left, 1, [read])[0][0])


_Row = Callable[[int, Index, Index], Value]  # an item of a block's record, in all lanes
_Column = Callable[[Index, Index], Value]  # an item of a block's record, for four columns


def _unpack_columns(factors: Factors, columns: Index, packed: Array, place: Callable[[Index, Index], Index]) -> None:
    emit, product = factors.emit, factors.product
    *outer, inner = product.sizes(product.summed) or [1]
    per_block = factors.words // factors.group
    sizes = [*outer, inner // factors.words, per_block] if factors.scaled else [*outer, inner // factors.group]
    with nested_loops(emit, "word", sizes) as number:
        block, word = divmod(number * factors.group, factors.words)
        for i, factor in enumerate(factors.right(columns, number * factors.group)):
            emit.put(packed, place(block, word * factors.parts + i), factor)
    if factors.scaled:
        with emit.code.loop("block", factors.blocks) as block:
            for i, value in enumerate(factors.right_floats(columns, block), factors.words * factors.parts):
                emit.put(packed, place(block, Index(i)), value)


def _unpacked_rows(factors: Factors, top: Index, rows: int) -> _Row:
    """Copy a strip to the workspace. Within a record, each part of all the words comes before the next part."""
    emit, code, product, words = factors.emit, factors.emit.code, factors.product, factors.words
    copy = emit.reserve(rows * factors.blocks * factors.record)._replace(kind="u32")
    axes = product.sizes(product.summed) or [1]
    inner = words if factors.scaled or axes[-1] < 4 else axes[-1]
    with code.loop("row", rows) as row, nested_loops(emit, "line", [prod(axes) // inner]) as line:
        block, first = divmod(line * inner, words)
        record = (row * factors.blocks + block) * factors.record

        def unpack(number: Index) -> list[Value]:
            word = emit.vector_at(number, inner)
            parts = factors.left(top + row, line * inner + word)
            for part, factor in enumerate(parts):
                emit.put(copy, record + part * words + first + word, factor)
            return parts

        if factors.scaled:
            vectors = [unpack(Index(number))[0] for number in range(words // 4)]
            emit.put(copy, record + words * factors.parts, factors.scale(LEFT, top + row, block).bitcast("u32"))
            if factors.in_bytes:
                emit.put(copy, record + words + 1, (-_sum_of_bytes(emit, vectors).convert("f32")).bitcast("u32"))
        else:
            with code.loop("vector", ceil_div(inner, 4)) as number:
                unpack(number)
    starts = [emit.in_register(row * factors.blocks * factors.record) for row in range(rows)]
    return lambda row, block, item: emit.get(copy, starts[row] + block * factors.record + item, splat=True)


def _sum_of_bytes(emit: WasmEmitter, vectors: list[Value]) -> Value:
    ones = emit.code.splat(emit.code.literal(BYTES, "u32"))
    pairs = (emit.code.splat(vector).apply(_DOT_OF_BYTES, ones, kind="i32") for vector in vectors)
    return over_lanes("add", "int32", _widened(emit, reduce(lambda a, b: a.apply("i16x8.add", b), pairs)))


def _sums(factors: Factors, left: _Row, rows: int, columns: list[_Column]) -> Sums:
    emit, code = factors.emit, factors.emit.code
    zeros = code.splat(code.literal(0, "f32" if factors.scaled else "i32"))
    totals = [[code.variable("sum", zeros) for _ in columns] for _ in range(rows)]
    if not factors.scaled:

        def add(first: Index, words: int) -> None:
            for word in range(0, words, factors.group):
                for row, j, dot in _dots(factors, left, rows, columns, ZERO, first + word):
                    code.assign(totals[row][j], dot + totals[row][j])

        turns, rest = divmod(factors.words, _UNROLLED)
        if turns:
            with code.loop("words", turns) as turn:
                add(turn * _UNROLLED, _UNROLLED)
        add(Index(turns * _UNROLLED), rest)
        return totals
    with code.loop("block", factors.blocks) as block:
        exact: dict[tuple[int, int], Value] = {}
        for word in range(0, factors.words, factors.group):
            for row, j, dot in _dots(factors, left, rows, columns, block, Index(word)):
                plus = "i16x8.add" if factors.in_bytes else "add"
                exact[row, j] = dot.apply(plus, exact[row, j]) if (row, j) in exact else dot
        floats = Index(factors.words * factors.parts)
        for j, column in enumerate(columns):
            scale, *zero = (column(block, floats + i).bitcast("f32") for i in range(1 + factors.in_bytes))
            for row in range(rows):
                value = (_widened(emit, exact[row, j]) if zero else exact[row, j]).convert("f32")
                if zero:  # Still exact: these are small whole numbers.
                    value = zero[0].apply("fma", left(row, block, floats + 1).bitcast("f32"), value)
                factor = left(row, block, floats).bitcast("f32") * scale
                code.assign(totals[row][j], value.apply("fma", factor, totals[row][j]))
    return totals


def _dots(
    factors: Factors, left: _Row, rows: int, columns: list[_Column], block: Index, word: Index
) -> Iterator[tuple[int, int, Value]]:
    """Multiply by one right word, and give each product with its row and its vector of columns."""
    count, dot = factors.group * factors.parts, _DOT_OF_BYTES if factors.in_bytes else _DOT_OF_HALVES
    for step in range(count):
        further, part = divmod(step, factors.parts)
        rights = [column(block, word * factors.parts + step) for column in columns]
        for row in range(rows):
            factor = left(row, block, word + (further + part * factors.words))
            for j, right in enumerate(rights):
                yield row, j, factor.apply(dot, right, kind="i32")


def _widened(emit: WasmEmitter, halves: Value) -> Value:
    """Add the two 16-bit sums of each lane."""
    return halves.apply(_DOT_OF_HALVES, emit.code.splat(emit.code.literal(_HALVES, "i32")))
