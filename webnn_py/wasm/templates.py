"""The templates for everything but matrix products. Each decides what a task does; the emitter does the rest."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from math import prod

from ..compiler import arithmetic
from ..compiler.code import Value
from ..compiler.index import Index, flatten
from ..compiler.kernel import Stored
from ..compiler.liveness import Live
from ..compiler.schedule import reduces_rows
from ..ir.node import Combiner, Node, Pointwise, Reduce, Reshape, Scalar, Scan
from ..ir.types import BITS, DataType, ceil_div
from .emitter import WasmEmitter

_SHORTEST_ROW = 8  # below which lanes take different rows, rather than share one


def map_kernel(emit: WasmEmitter) -> None:
    result, live = emit.body.result, Live.of_result(emit)
    if result.per_word > 1:
        with _each_vector(emit, result.words, result.words, result.per_word, live.taking(result.per_word)) as word:
            emit.store(word, emit.packed_word(word))
        return
    work = max([node.source.size // node.size for node in emit.body.nodes if isinstance(node, Reduce)], default=1)
    with _each_vector(emit, emit.root.size, _line_width(emit), work, live) as position:
        emit.store(position, emit.at(emit.root, position))


def row_kernel(emit: WasmEmitter) -> None:
    """Compute each reduction of a row in turn, and then the row of the result.

    A plain reduction has rows of one element. Softmax and the normalisations have two reductions and a whole row.
    """
    reductions = [node for node in emit.body.nodes if isinstance(node, Reduce)]
    rows = reductions[0].size
    width, longest = emit.root.size // rows, max(node.source.size for node in reductions) // rows
    vectors = all(BITS[node.data_type] < 64 for node in reductions)  # A variable cannot have four 64-bit lanes.
    live = Live.of_result(emit).taking(width)
    if vectors and width == 1 and rows > 1 and (longest < _SHORTEST_ROW or not all(map(reduces_rows, reductions))):
        with _each_vector(emit, rows, _last_extent(reductions[0]), longest, live) as row:
            for nodes in emit.body.passes():
                emit.known.update(zip(nodes, _across_rows(emit, nodes, row), strict=True))
            emit.store(row, emit.at(emit.root, row))
        return
    with emit.each("row", rows, longest * len(reductions) + width, live) as row:
        for nodes in emit.body.passes():
            emit.known.update(zip(nodes, _along_row(emit, nodes, row, vectors), strict=True))
        with emit.code.loop("column", ceil_div(width, 4)) as number:
            position = row * width + emit.vector_at(number, width)
            emit.store(position, emit.at(emit.root, position))


def scan_kernel(emit: WasmEmitter) -> None:
    """Each lane walks one line."""
    code, root = emit.code, emit.root
    assert isinstance(root, Scan)
    length, inner = root.shape[root.axis], prod(root.shape[root.axis + 1 :])
    lines, vectors = root.size // length, inner >= 4 and BITS[root.data_type] < 64
    live = Live(emit, (), lines)
    with _each_vector(emit, lines, inner, length, live) if vectors else emit.each("line", lines, length, live) as line:
        outer, offset = divmod(line, inner)
        zero = emit.scalar(0, root.data_type)
        total = code.variable("total", code.splat(zero) if vectors else zero)
        with code.loop("step", length) as step:
            position = (outer * length + step) * inner + offset
            code.assign(total, arithmetic.combine("add", root.data_type, total, emit.at(root.source, position)))
            emit.store(position, code.current(total))


def scatter_kernel(emit: WasmEmitter) -> None:
    """One task, so that no two threads write one row."""
    _, indices, updates = emit.root.sources
    height, width = emit.root.shape
    with (
        emit.code.loop("update", indices.size) as update,
        Live(emit, emit.body.live, updates.size, width).where(update),
        emit.code.loop("column", ceil_div(width, 4)) as number,
    ):
        row, column = emit.chosen(emit.value(indices, (update,)), height), emit.vector_at(number, width)
        emit.store(row * width + column, emit.value(updates, (update, column)))


def over_lanes(combiner: Combiner, data_type: DataType, x: Value) -> Value:
    pairs = (arithmetic.combine(combiner, data_type, x.lane(first), x.lane(first + 1)) for first in (0, 2))
    return arithmetic.combine(combiner, data_type, *pairs)


@contextmanager
def nested_loops(emit: WasmEmitter, hint: str, sizes: Sequence[int]) -> Iterator[Index]:
    """Count through some axes in row-major order, in a way that needs no division to take the count apart again."""
    with ExitStack() as loops:
        yield flatten([loops.enter_context(emit.code.loop(hint, size)) for size in sizes], sizes)


@contextmanager
def _each_vector(emit: WasmEmitter, size: int, width: int, work: int, live: Live) -> Iterator[Index]:
    """Share out all positions, four neighbours at a time. No vector leaves its line of `width`, if that has four."""
    if width < 4 or width == size:
        with emit.each("vector", ceil_div(size, 4), 4 * work, live.taking(4)) as number:
            yield emit.vector_at(number, size)
    else:
        lines, vectors = size // width, ceil_div(width, 4)
        with (
            emit.each("line", lines, width * work, live.taking(width)) as line,
            emit.code.loop("vector", vectors) as counter,
            live.within(width).taking(4).item(counter) as number,
        ):
            yield line * width + emit.vector_at(number, width)


def _line_width(emit: WasmEmitter) -> int:
    """Choose a map's lines, so that none runs over a gap in its buffer."""
    natural, run = _natural_width(emit), emit.body.runs[-1][0] if len(emit.body.runs) > 1 else 1
    return natural if run < 4 or (natural >= 4 and run % natural == 0) else run


def _natural_width(emit: WasmEmitter) -> int:
    """Find the length of the lines along which a map's loads are neighbours too."""
    root = emit.root
    moving = [node for node in emit.body.nodes if not isinstance(node, (Pointwise, Reshape, Stored, Scalar))]
    if not moving:
        return root.size
    return _last_extent(next((node for node in reversed(moving) if node.size == root.size), root))


def _last_extent(node: Node) -> int:
    return next((size for size in reversed(node.shape) if size > 1), 1)


def _across_rows(emit: WasmEmitter, nodes: list[Reduce], row: Index) -> list[Value]:
    code, node = emit.code, nodes[0]
    totals = [code.variable("total", code.splat(emit.neutral(node))) for _ in nodes]
    with nested_loops(emit, "term", [node.source.shape[axis] for axis in node.axes]) as term:
        emit.add_terms(nodes, totals, row, term)
    return list(map(code.current, totals))


def _along_row(emit: WasmEmitter, nodes: list[Reduce], row: Index, vectors: bool) -> list[Value]:
    code, node = emit.code, nodes[0]
    length, starts = node.source.size // node.size, [emit.neutral(node)] * len(nodes)
    whole = length // 4 if vectors else 0
    if whole and node.data_type == "float32" and node.combiner in ("max", "min"):
        starts = [_extreme(emit, node, row, whole)]
    elif whole:
        totals = [code.variable("totals", code.splat(start)) for start in starts]
        with code.loop("term", whole) as number:
            emit.add_terms(nodes, totals, row, number * 4 + emit.lane)
        starts = [over_lanes(node.combiner, node.data_type, code.current(total)) for total in totals]
    if 4 * whole == length:
        return starts
    totals = [code.variable("total", start) for start in starts]
    with code.loop("term", length - 4 * whole) as term:
        emit.add_terms(nodes, totals, row, term + 4 * whole)
    return list(map(code.current, totals))


def _extreme(emit: WasmEmitter, node: Reduce, row: Index, vectors: int) -> Value:
    """Compare floats as integers of the same order, with NaN beyond the end. On x86, IEEE's way is far slower."""
    code, nan = emit.code, 2**31 - 1 if node.combiner == "max" else -(2**31)

    def reordered(bits: Value) -> Value:  # which is its own inverse
        return bits ^ ((bits >> 31).bitcast("u32") >> 1).bitcast("i32")

    best = code.variable("best", code.splat(code.literal(~nan, "i32")))
    with code.loop("term", vectors) as number:
        x = emit.value(node.source, emit.term_of(node, row, number * 4 + emit.lane))
        code.assign(best, x.equals(x).choose(reordered(x.bitcast("i32")), nan).apply(node.combiner, best))
    return reordered(over_lanes(node.combiner, "int32", code.current(best))).bitcast("f32")
