"""The template for attention. An invocation goes through the keys once, and rescales its sums as the peak rises.

With many queries each invocation has one. With few, a workgroup's invocations share out the keys of one.
"""

from math import inf
from typing import NamedTuple

from ..compiler.arithmetic import combine
from ..compiler.attention import Attention
from ..compiler.code import Value
from ..compiler.functions import hide
from ..compiler.index import ZERO, Index
from ..compiler.liveness import Live
from ..ir.types import ceil_div
from .emitter import WgslEmitter


class _Partial(NamedTuple):
    """A softmax and its product with the values, over some of the keys."""

    peak: Value
    total: Value  # of exp(score - peak)
    sums: list[Value]  # of that times each four columns of the values


def attention_kernel(emit: WgslEmitter) -> None:
    code, attention, tuning = emit.code, Attention(emit), emit.tuning
    rows, quads, lanes = attention.heads * attention.queries, ceil_div(attention.width, 4), 1
    most = min(tuning.row_lanes, attention.keys, tuning.workgroup_bytes // (16 * quads + 8))
    while 2 * lanes <= most and rows * lanes < tuning.occupancy // 8:
        lanes *= 2
    row, lane = emit.launch(rows, lanes) if lanes > 1 else (emit.launch_each(rows), ZERO)
    emit.only_live(Live.of_result(emit).taking(attention.width), row)
    head, query = divmod(row, attention.queries)
    peak, total, sums = _over_keys(emit, attention, head, query, lane, lanes)

    def finish(quad: Index, quad_of_sums: Value, whole: Value) -> None:
        with code.loop("lane", 4) as within, code.where_below(quad * 4 + within, attention.width) as column:
            mine = code.compute("pick", "f32", quad_of_sums, code.index(within), lanes=1)
            position, value = attention.result(head, query, column, mine.apply("exact_div", whole))
            emit.store(position, [value])

    if lanes == 1:
        block = code.variable("block", code.perform("array", "f32", *sums))
        with code.loop("quad", quads) as quad:
            finish(quad, code.perform("pick", "f32", block, code.index(quad)), total)
        return

    peaks, totals, all_sums = (
        emit.share("f32", 1, lanes),
        emit.share("f32", 1, lanes),
        emit.share("f32", 4, lanes * quads),
    )
    emit.put(peaks, lane, peak)
    emit.barrier()
    scale = _below(emit, peak, _over_lanes(emit, "max", peaks, lanes))
    emit.put(totals, lane, total * scale)
    for number, each in enumerate(sums):
        emit.put(all_sums, lane + number * lanes, each * scale)
    emit.barrier()
    whole = _over_lanes(emit, "add", totals, lanes)
    with code.loop("quad", quads, lane, lanes) as quad:
        merged = code.variable("merged", _zeros(emit))
        with code.loop("lane", lanes) as other:
            shared = code.perform("element", "f32", code.index(quad * lanes + other), detail=all_sums, lanes=4)
            code.assign(merged, merged + shared)
        finish(quad, code.current(merged), whole)


def _over_keys(emit: WgslEmitter, attention: Attention, head: Index, query: Index, lane: Index, lanes: int) -> _Partial:
    code, zero = emit.code, hide(emit.code.literal(0, "f32"))
    peak, total = code.variable("peak", emit.scalar(-inf, "float32")), code.variable("total", zero)
    sums = [code.variable("sum", _zeros(emit)) for _ in range(0, attention.width, 4)]
    with code.loop("key", attention.keys, lane, lanes, until=attention.count(attention.live_keys())) as key:
        product = zero
        for term in map(Index, range(attention.depth)):
            product = attention.query(head, query, term).apply("fma", attention.key(head, key, term), product)
        score, earlier = attention.score(head, query, key, hide(product)), code.current(peak)
        highest = combine("max", "float32", earlier, score)
        scale, weight = _below(emit, earlier, highest).named("scale"), _below(emit, score, highest).named("weight")
        code.assign(peak, highest)
        code.assign(total, total.apply("fma", scale, weight))
        for number, each in enumerate(sums):
            columns = (Index(min(4 * number + i, attention.width - 1)) for i in range(4))
            values = code.vector(*[attention.value(head, key, column) for column in columns])
            code.assign(each, each.apply("fma", scale, weight * values))
    return _Partial(code.current(peak), code.current(total), sums)


def _below(emit: WgslEmitter, score: Value, peak: Value) -> Value:
    """exp(score - peak), or 0 while every key is masked. If all are, the total is 0, and the result NaN."""
    masked = peak.apply("exact_eq", emit.scalar(-inf, "float32"), kind="bool")
    return combine("sub", "float32", score, masked.choose(0, peak)).apply("exp")


def _over_lanes(emit: WgslEmitter, combiner: str, array: str, lanes: int) -> Value:
    code = emit.code
    total = code.variable("total", emit.scalar(-inf if combiner == "max" else 0, "float32"))
    with code.loop("lane", lanes) as lane:
        code.assign(
            total, combine(combiner, "float32", total, code.perform("element", "f32", code.index(lane), detail=array))
        )
    return code.current(total)


def _zeros(emit: WgslEmitter) -> Value:
    return emit.code.vector(*[hide(emit.code.literal(0, "f32"))] * 4).named("zero")
