"""The template for attention: a task keeps the scores of a few queries in its workspace, between the two products."""

from math import inf

from ..compiler.attention import Attention
from ..compiler.code import Value
from ..compiler.index import Index
from ..compiler.liveness import Live
from ..compiler.product import Product
from ..ir.types import ceil_div
from .emitter import Array, WasmEmitter
from .matmul import left_is_plain, multiply_all, per_word_along_terms
from .multiply import STRIP, Operands
from .templates import over_lanes

_MOST_SCORES = 2**19  # that a task keeps
_MOST_QUERIES = 22 * STRIP  # Keys and values are packed again for each task, which by then costs little.


def attention_kernel(emit: WasmEmitter) -> None:
    code, attention = emit.code, Attention(emit)
    queries, keys = attention.queries, attention.keys
    pitch = ceil_div(keys, 4) * 4
    blocks = ceil_div(queries, min(_MOST_QUERIES, _MOST_SCORES // pitch))
    rows = ceil_div(queries, blocks)
    head, block = divmod(emit.launch(attention.heads * blocks), blocks)
    top = code.clamped(block * rows, queries - rows + 1)  # The last block overlaps its neighbour.
    with Live.of_result(emit).taking(attention.width).where(head * queries + top, rows):
        _attend(emit, attention, head, top, rows)


def _attend(emit: WasmEmitter, attention: Attention, head: Index, top: Index, rows: int) -> None:
    """Compute some rows of one head's result."""
    code, keys, pitch = emit.code, attention.keys, ceil_div(attention.keys, 4) * 4
    scores = emit.reserve(rows * pitch)
    per_word = per_word_along_terms(Product(attention.node), attention.values)
    counted = None if per_word else attention.live_keys()
    count, live_keys = attention.count(counted), Live(emit, (counted,) if counted else (), keys)
    live_rows = Live.of_result(emit).taking(attention.width).starting_at(head * attention.queries + top)

    def keep(row: Index, key: Index, product: Value) -> None:
        emit.put(scores, row * pitch + key, attention.score(head, top + row, key, product))

    def finish(row: Index, column: Index, total: Value) -> None:
        emit.store(*attention.result(head, top + row, column, total))

    if (first := attention.product) is None:
        with code.loop("row", rows) as row, code.loop("vector", pitch // 4) as vector:
            keep(row, emit.vector_at(vector, keys), code.literal(0, "f32"))
    else:
        by_keys = Operands(
            lambda row, term: attention.query(head, top + row, term),
            lambda key, term: attention.key(head, key, term),
            *(rows, keys, [attention.depth]),
            left_is_plain(Product(first), first.source),
            per_word_along_terms(Product(first), first.sources[1]),
            *(live_rows, live_keys),
        )
        multiply_all(emit, by_keys, keep)
    with code.loop("row", rows) as row, live_rows.where(row):
        for key in range(keys, pitch):
            emit.put(scores, row * pitch + key, emit.scalar(-inf, "float32"))
        _softmax(emit, scores, row * pitch, pitch // 4, count and divmod(count + 3, 4)[0])
    by_values = Operands(
        lambda row, key: emit.get(scores, row * pitch + key, splat=True),
        lambda column, key: attention.value(head, key, column),
        *(rows, attention.width, [keys], True, per_word),
        *(live_rows, Live(emit, (), attention.width), count),
    )
    multiply_all(emit, by_values, finish)


def _softmax(emit: WasmEmitter, scores: Array, start: Index, vectors: int, live: Index | None) -> None:
    """In place, over the `live` vectors. The peak may miss a NaN, which then makes the total NaN all the same."""
    code = emit.code
    peaks = code.variable("peaks", emit.get(scores, start + emit.lane))
    with code.loop("vector", vectors, until=live) as vector:
        code.assign(peaks, peaks.apply("max", emit.get(scores, start + vector * 4 + emit.lane)))
    peak = over_lanes("max", "float32", code.current(peaks))
    totals = code.variable("totals", code.splat(code.literal(0, "f32")))
    with code.loop("vector", vectors, until=live) as vector:
        power = (emit.get(scores, start + vector * 4 + emit.lane) - peak).apply("exp")
        emit.put(scores, start + vector * 4 + emit.lane, power)
        code.assign(totals, totals + power)
    share = 1 / over_lanes("add", "float32", code.current(totals))
    with code.loop("vector", vectors, until=live) as vector:
        at = start + vector * 4 + emit.lane
        emit.put(scores, at, emit.get(scores, at) * share)
