"""The inner loops of a matrix product, for a stretch of its rows and columns.

They get their operands from functions, so windows, padding and dequantisation happen in the loads, and they hand each
vector of sums to a function for the ops that follow.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import product
from math import prod
from typing import NamedTuple, Protocol

from ..compiler.code import Value
from ..compiler.index import ZERO, Index
from ..compiler.liveness import Live
from ..ir.types import ceil_div
from .emitter import Array, WasmEmitter
from .templates import nested_loops

# Sums kept in registers: rows by vectors. With their three operands, these fill the 15 that V8 has on x86-64.
STRIP, PANEL = 6, 2
ROW_BLOCK = 4  # vectors of sums in registers, where there is one row
_LEAST_WASTE = 16  # If more than one row in this many would be done twice, strips come in two heights.
_LINES = 4  # of the right operand, that are added in one turn of a loop
_SHORTEST_LOOP = 2 * _LINES  # terms. A shorter line of a window is written out.
SKEW = 16  # floats between panels, which would otherwise often fall on the same lines of the cache

Fetch = Callable[[Index, Index], Value]  # an operand's element, by its row or column and its term
Finish = Callable[[Index, Index, Value], None]  # takes a row, four columns and their sums
Sums = list[list[Value]]  # for each row of a strip, each vector of a panel
Strip = Callable[[Index, int], Callable[[Index], Sums]]  # readies so many rows from one on, to be summed with any panel


class Sides(Protocol):
    @property
    def height(self) -> int: ...
    @property
    def width(self) -> int: ...
    @property
    def live_rows(self) -> Live: ...
    @property
    def live_vectors(self) -> Live: ...


class Operands(NamedTuple):
    left: Fetch
    right: Fetch
    height: int
    width: int
    term_axes: list[int]  # their sizes
    left_is_plain: bool  # whether each term is one load, in the first row a fixed step after the last
    per_word: int  # of a right operand whose neighbours in memory are terms; 0 if they are not
    live_rows: Live
    live_columns: Live
    live_terms: Index | None = None  # how many count, if the others add nothing and `per_word` is 0

    @property
    def terms(self) -> int:
        return prod(self.term_axes)

    @property
    def live_vectors(self) -> Live:
        return self.live_columns.taking(4)

    @property
    def spread(self) -> int:
        """How many terms apart the lanes of a vector along the terms are: a word each, if that fits."""
        return self.per_word if self.terms % (4 * self.per_word) == 0 else 1


class Stretch(NamedTuple):
    """Up to `most` of `total` things, from `first` on."""

    first: Index
    most: int
    total: int

    def taking(self, parts: int) -> "Stretch":
        """Count the same stretch in parts of its things."""
        return Stretch(self.first * parts, self.most * parts, self.total * parts)

    @contextmanager
    def loop(self, hint: str, live: Live) -> Iterator[tuple[Index, Index]]:
        """Give each live one's number within the stretch, and among all."""
        code = live.emit.code
        with (
            code.loop(hint, self.most, until=self.first * -1 + self.total) as counter,
            live.item(counter, self.first) as number,
        ):
            yield number, code.clamped(self.first + number, self.total)


def multiply_block(emit: WasmEmitter, operands: Operands, strips: Stretch, panels: Stretch, finish: Finish) -> None:
    """Pack some panels of columns, then pass each strip of rows over all of them."""
    pitch = operands.terms * PANEL * 4 + SKEW
    packed = emit.reserve(panels.most * pitch)
    with operands.live_rows.taking(ceil_div(operands.height, strips.total)).where(strips.first, strips.most):
        _pack(emit, operands, panels, packed, pitch)

    def strip(top: Index, rows: int) -> Callable[[Index], Sums]:
        left = _strip_of(emit, operands, top, rows)
        return lambda panel: _block_of_sums(emit, operands, left, rows, packed, panel * pitch)

    pass_strips(emit, operands, strips, panels, strip, finish)


def pass_strips(
    emit: WasmEmitter, operands: Sides, strips: Stretch, panels: Stretch, strip: Strip, finish: Finish
) -> None:
    """Sum each strip with each panel, and then finish the strip's rows."""
    code, most_rows, vectors = emit.code, ceil_div(operands.height, strips.total), panels.taking(PANEL)
    sums = emit.reserve(most_rows * vectors.most * 4)

    def multiply_strip(top: Index, rows: int) -> None:
        multiply = strip(top, rows)
        with panels.loop("panel", operands.live_vectors.taking(PANEL)) as (panel, _):
            totals = multiply(panel)
            for row in range(rows):
                for j, total in enumerate(totals[row]):
                    emit.put(sums, (panel * PANEL + (row * vectors.most + j)) * 4 + emit.lane, total)
        real = vectors._replace(total=ceil_div(operands.width, 4))
        with code.loop("row", rows) as row_in_strip, real.loop("vector", operands.live_vectors) as (number, vector):
            total = emit.get(sums, (row_in_strip * vectors.most + number) * 4 + emit.lane).bitcast(totals[0][0].kind)
            finish(top + row_in_strip, emit.vector_at(vector, operands.width), total)

    spare = strips.total * most_rows - operands.height
    if strips.most == strips.total and spare * _LEAST_WASTE > operands.height:
        short = most_rows - 1
        for first, count, rows in [(0, spare, short), (spare * short, strips.total - spare, most_rows)]:
            with code.loop("strip", count) as number, operands.live_rows.where(number * rows + first, rows):
                multiply_strip(number * rows + first, rows)
        return
    with strips.loop("strip", operands.live_rows.taking(most_rows)) as (_, number):
        # The last overlaps its neighbour.
        multiply_strip(code.clamped(number * most_rows, operands.height - most_rows + 1), most_rows)


def multiply_windows(emit: WasmEmitter, operands: Operands, strips: Stretch, panels: Stretch, finish: Finish) -> None:
    """With few rows, a convolution reads its windows where they lie. They overlap, so a copy would be far larger."""

    def strip(top: Index, rows: int) -> Callable[[Index], Sums]:
        left = _strip_of(emit, operands, top, rows)
        return lambda panel: _sums_of_windows(emit, operands, left, rows, (panels.first + panel) * PANEL, PANEL)

    pass_strips(emit, operands, strips, panels, strip, finish)


def multiply_row_of_windows(emit: WasmEmitter, operands: Operands, blocks: Stretch, finish: Finish) -> None:
    """The same for one row, whose sums take `ROW_BLOCK` vectors at a time."""
    left = _strip_of(emit, operands, ZERO, 1)
    with blocks.loop("block", operands.live_vectors.taking(ROW_BLOCK)) as (_, block):
        (totals,) = _sums_of_windows(emit, operands, left, 1, block * ROW_BLOCK, ROW_BLOCK)
        for number, total in enumerate(totals):
            finish(ZERO, emit.vector_at(block * ROW_BLOCK + number, operands.width), emit.code.current(total))


def multiply_row(emit: WasmEmitter, operands: Operands, vectors: Stretch, finish: Finish) -> None:
    """With one row, each element on the right is used once, so it is read where it lies and in that order."""
    (_by_columns if operands.per_word and operands.terms >= 4 else _by_terms)(emit, operands, vectors, finish)


def _pack(emit: WasmEmitter, operands: Operands, panels: Stretch, packed: Array, pitch: int) -> None:
    """Lay each panel out as the inner loop reads it: term after term."""
    code = emit.code

    def put(number: Index, term: Index, value: Value) -> None:
        panel, within = divmod(number, PANEL)
        emit.put(packed, panel * pitch + (term * PANEL + within) * 4 + emit.lane, value)

    if not operands.per_word or operands.terms < 4:
        with panels.loop("panel", operands.live_vectors.taking(PANEL)) as (number, panel):
            vectors = [emit.vector_at(panel * PANEL + j, operands.width) for j in range(PANEL)]
            with _each_line(emit, operands) as terms:
                for term, (j, columns) in product(terms, enumerate(vectors)):
                    put(number * PANEL + j, term, operands.right(columns, term))
        return
    with panels.taking(PANEL).loop("vector", operands.live_vectors) as (number, vector):
        columns, spread = emit.vector_at(vector, operands.width), operands.spread
        with code.loop("group", ceil_div(operands.terms, 4 * spread)) as group, code.loop("part", spread) as part:
            along = emit.vector_at(group, operands.terms // spread) * spread + part
            lines = [operands.right(column, along) for column in emit.lanes_of(columns)]
            for term, value in zip(emit.lanes_of(along), code.transposed(*lines), strict=True):
                put(number, term, value)


@contextmanager
def _each_line(emit: WasmEmitter, operands: Operands) -> Iterator[list[Index]]:
    """Go through the terms one by one, or a line at a time if a window's lines are too short for a loop."""
    *outer, inner = operands.term_axes
    if operands.live_terms:
        with emit.code.loop("term", operands.terms, until=_groups(operands.live_terms) * _LINES) as term:
            yield [term]
    elif inner < _SHORTEST_LOOP:
        with nested_loops(emit, "line", outer) as line:
            yield [line * inner + place for place in range(inner)]
    else:
        with nested_loops(emit, "term", operands.term_axes) as term:
            yield [term]


def _strip_of(emit: WasmEmitter, operands: Operands, top: Index, rows: int) -> Fetch:
    """Return a way to read a strip of the left operand in the inner loop, from a copy unless it is plain."""
    if operands.left_is_plain:
        return lambda row, term: operands.left(top + row, term)
    terms, copy = operands.terms, emit.reserve(rows * operands.terms)
    inner = operands.term_axes[-1] if operands.term_axes[-1] >= 4 else terms
    with (
        nested_loops(emit, "line", [rows, terms // inner]) as line,
        emit.code.loop("vector", ceil_div(inner, 4)) as number,
    ):
        row, outer = divmod(line, terms // inner)
        term = outer * inner + emit.vector_at(number, inner)
        emit.put(copy, row * terms + term, operands.left(top + row, term))
    return lambda row, term: emit.get(copy, row * terms + term, splat=True)


def _block_of_sums(emit: WasmEmitter, operands: Operands, left: Fetch, rows: int, packed: Array, panel: Index) -> Sums:
    totals = [[_zeros(emit) for _ in range(PANEL)] for _ in range(rows)]

    def add(terms: list[Index]) -> None:
        for term in terms:
            rights = [emit.get(packed, panel + (term * PANEL + j) * 4 + emit.lane) for j in range(PANEL)]
            _add_term(emit, totals, left, term, rights)

    _in_groups(emit, operands.terms, add, operands.live_terms)
    return totals


def _sums_of_windows(emit: WasmEmitter, operands: Operands, left: Fetch, rows: int, first: Index, vectors: int) -> Sums:
    """Write out a line of the window, or a few terms of a long one, for each turn of the loops."""
    totals = [[_zeros(emit) for _ in range(vectors)] for _ in range(rows)]
    columns = [emit.vector_at(first + j, operands.width) for j in range(vectors)]
    *outer, inner = operands.term_axes
    with nested_loops(emit, "line", outer) as line:

        def add(places: list[Index]) -> None:
            for term in (line * inner + place for place in places):
                _add_term(emit, totals, left, term, [operands.right(each, term) for each in columns])

        if inner < _SHORTEST_LOOP:
            add([Index(place) for place in range(inner)])
        else:
            _in_groups(emit, inner, add)
    return totals


def _add_term(emit: WasmEmitter, totals: Sums, left: Fetch, term: Index, rights: list[Value]) -> None:
    for row, line in enumerate(totals):
        factor = emit.code.splat(left(emit.in_register(row), term))
        for total, right in zip(line, rights, strict=True):
            emit.code.assign(total, factor.apply("fma", right, total))


def _by_columns(emit: WasmEmitter, operands: Operands, vectors: Stretch, finish: Finish) -> None:
    """Take four dot products at a time, with the lanes along the terms.

    Narrow weights are unpacked a whole word to a lane, so the row is first put into that order.
    """
    code, spread = emit.code, operands.spread
    groups = operands.terms // (4 * spread)
    row = emit.reserve(groups * 4 * spread)
    with code.loop("group", groups) as group, code.loop("part", spread) as part:
        value = operands.left(ZERO, (group * 4 + emit.lane) * spread + part)
        emit.put(row, (group * spread + part) * 4 + emit.lane, value)
    with vectors.loop("vector", operands.live_vectors) as (_, vector):
        columns = emit.vector_at(vector, operands.width)
        lines, totals = emit.lanes_of(columns), [_zeros(emit) for _ in range(4)]
        with code.loop("group", groups) as group:
            # Two sums take turns, so that neither waits for its last addition. Four would not fit the registers.
            for pair, i, member in product((0, 2), range(spread), (0, 1)):
                column, total = lines[pair + member], totals[pair + member]
                right = operands.right(column, (group * 4 + emit.lane) * spread + i)
                code.assign(total, right.apply("fma", emit.get(row, (group * spread + i) * 4 + emit.lane), total))
        a, b, c, d = code.transposed(*map(code.current, totals))
        sums = (a + b) + (c + d)
        for term in map(Index, range(groups * 4 * spread, operands.terms)):
            sums = operands.left(ZERO, term).apply("fma", operands.right(columns, term), sums)
        finish(ZERO, columns, sums)


def _by_terms(emit: WasmEmitter, operands: Operands, vectors: Stretch, finish: Finish) -> None:
    """Add a few lines of the right operand at a time to a line of sums."""
    sums = emit.reserve(vectors.most * 4)
    with vectors.loop("vector", operands.live_vectors) as (number, _):
        emit.put(sums, number * 4 + emit.lane, emit.code.literal(0, "f32"))

    def add(terms: list[Index]) -> None:
        factors = [emit.code.splat(operands.left(ZERO, term)) for term in terms]
        with vectors.loop("vector", operands.live_vectors) as (number, vector):
            columns, total = emit.vector_at(vector, operands.width), emit.get(sums, number * 4 + emit.lane)
            for factor, term in zip(factors, terms, strict=True):
                total = factor.apply("fma", operands.right(columns, term), total)
            emit.put(sums, number * 4 + emit.lane, total)

    _in_groups(emit, operands.terms, add, operands.live_terms)
    with vectors.loop("vector", operands.live_vectors) as (number, vector):
        finish(ZERO, emit.vector_at(vector, operands.width), emit.get(sums, number * 4 + emit.lane))


def _in_groups(emit: WasmEmitter, terms: int, add: Callable[[list[Index]], None], live: Index | None = None) -> None:
    """Go through the terms a few at a time, and then through those that are left over."""
    code, (whole, rest) = emit.code, divmod(terms, _LINES)
    if whole:
        with code.loop("terms", whole, until=live and _groups(live)) as group:
            add([group * _LINES + i for i in range(_LINES)])
    if rest:
        reached = code.branch(code.index(live) > whole * _LINES) if live else nullcontext()
        with reached, code.loop("term", rest) as term:
            add([term + whole * _LINES])


def _groups(terms: Index) -> Index:
    return divmod(terms + (_LINES - 1), _LINES)[0]


def _zeros(emit: WasmEmitter) -> Value:
    return emit.code.variable("sum", emit.code.splat(emit.code.literal(0, "f32")))
