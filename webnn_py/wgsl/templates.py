"""The templates for everything but matrix products. Each decides what an invocation does; the emitter does the rest."""

from math import prod

from ..compiler import arithmetic
from ..compiler.code import Value
from ..compiler.index import ZERO, Index, unflatten
from ..compiler.kernel import Body, Dot, Pack, Stored
from ..compiler.liveness import Live
from ..compiler.routine import Written
from ..compiler.schedule import reduces_rows
from ..compiler.work import instructions
from ..ir.graph import ordered
from ..ir.node import Reduce, Scan
from ..ir.types import ceil_div
from .attention import attention_kernel
from .dots import dot_kernel
from .emitter import WgslEmitter
from .matmul import matmul_kernel
from .shader import Shader
from .tuning import Tuning

# For one element of a kernel, and for all those of a map's invocation. Mesa's time to compile a shader grows far
# faster than its length.
MOST_INSTRUCTIONS = 3000


def write(body: Body, window_bytes: int, tuning: Tuning) -> Written[Shader]:
    emit = WgslEmitter(body, window_bytes, tuning)
    (dot_kernel if any(isinstance(node, Dot) for node in body.nodes) else _TEMPLATES[body.template])(emit)
    return emit.finish()


def _map_kernel(emit: WgslEmitter) -> None:
    """Each invocation computes a few neighbouring elements, which share loads and coordinates."""
    root, result = emit.root, emit.body.result
    if result.per_word > 1:  # Two invocations that wrote parts of one word would lose each other's.
        word = emit.launch_each(result.words)
        emit.only_live(Live.of_result(emit).taking(result.per_word), word)
        return emit.store(word, [emit.packed_word(word)])
    width = next((size for size in reversed(root.shape) if size > 1), 1)
    each = sum(map(instructions, emit.body.nodes)) * (root.source.shape[-1] if isinstance(root, Pack) else 1)
    affordable = max(MOST_INSTRUCTIONS // each, 1)
    counts = [count for count in range(min(emit.tuning.elements, affordable), 0, -1) if width % count == 0]
    count = next((count for count in counts if count % 4 == 0), counts[0])
    first = emit.launch_each(root.size // count) * count
    emit.only_live(Live.of_result(emit), first, count)
    return emit.store(first, [emit.at(root, first + i) for i in range(count)])


def _scatter_kernel(emit: WgslEmitter) -> None:
    _, indices, updates = emit.root.sources
    height, width = emit.root.shape
    position = emit.launch_each(updates.size)
    emit.only_live(Live(emit, emit.body.live, updates.size), position)
    update, column = at = unflatten(position, updates.shape)
    row = emit.chosen(emit.value(indices, (update,)), height)
    emit.store(row * width + column, [emit.value(updates, at)])


def _scan_kernel(emit: WgslEmitter) -> None:
    """Each invocation walks one line."""
    code, root = emit.code, emit.root
    assert isinstance(root, Scan)
    length, inner = root.shape[root.axis], prod(root.shape[root.axis + 1 :])
    outer, offset = divmod(emit.launch_each(root.size // length), inner)
    total = code.variable("total", emit.scalar(0, root.data_type))
    with code.loop("step", length) as step:
        position = (outer * length + step) * inner + offset
        code.assign(total, arithmetic.combine("add", root.data_type, total, emit.at(root.source, position)))
        emit.store(position, [total])


def _row_kernel(emit: WgslEmitter) -> None:
    """Some lanes compute each reduction of a row in turn, and then the row of the result.

    A plain reduction has rows of one element. Softmax and the normalisations have two reductions and a whole row.
    """
    code, root, tuning = emit.code, emit.root, emit.tuning
    reductions = [node for node in emit.body.nodes if isinstance(node, Reduce)]
    rows = reductions[0].size
    longest = max(reduction.source.size for reduction in reductions) // rows
    along_memory = all(map(reduces_rows, reductions))
    lanes = 1
    while (
        lanes < tuning.row_lanes
        and lanes * max(map(_at_a_time, reductions)) < longest
        and (along_memory or rows * lanes < tuning.occupancy)
    ):
        lanes *= 2
    width = root.size // rows
    live = Live.of_result(emit).taking(width)
    if lanes == 1:
        row, lane, invocation, stride = emit.launch_each(rows), ZERO, ZERO, 0
        emit.only_live(live, row)
    else:
        # Neighbouring invocations take whichever of the two is neighbouring in memory.
        height = tuning.workgroup_size // lanes if along_memory else tuning.largest_workgroup // lanes
        group, invocation = emit.launch(ceil_div(rows, height), height * lanes)
        emit.only_live(live, group * height, height)
        within, lane = divmod(invocation, lanes) if along_memory else divmod(invocation, height)[::-1]
        stride = 1 if along_memory else height
        # Every invocation must reach the barriers, so those past the end repeat the last row.
        row = code.bounded(code.index(code.clamped(group * height + within, rows)).named("row"), rows)

    for nodes in emit.body.passes():
        for node, total in zip(nodes, _lane_totals(emit, nodes, row, lane, lanes), strict=True):
            emit.known[node] = _across_lanes(emit, node, total, invocation, lane, lanes, stride) if lanes > 1 else total

    count = 4 if width % 4 == 0 else 1
    with code.loop("column", width // count, lane, lanes) as column:
        first = row * width + column * count
        emit.store(first, [emit.at(root, first + i) for i in range(count)])


def _at_a_time(node: Reduce) -> int:
    """Count the terms that a lane takes together: a quad of words of the narrowest buffer, if that fits."""
    per_word = max((each.per_word for each in ordered([node]) if isinstance(each, Stored)), default=1)
    return next(count for count in (4 * per_word, per_word, 4, 1) if node.source.shape[node.axes[-1]] % count == 0)


def _lane_totals(emit: WgslEmitter, nodes: list[Reduce], row: Index, lane: Index, lanes: int) -> list[Value]:
    code, node = emit.code, nodes[0]
    count, totals = _at_a_time(node), [code.variable("total", emit.neutral(node)) for _ in nodes]
    with code.loop("term", node.source.size // node.size // count, lane, lanes) as term:
        for i in range(count):
            emit.add_terms(nodes, totals, row, term * count + i)
    return list(map(code.current, totals))


def _across_lanes(
    emit: WgslEmitter, node: Reduce, total: Value, invocation: Index, lane: Index, lanes: int, stride: int
) -> Value:
    """Combine the lanes' totals pairwise, and give every lane the result."""
    code, workspace = emit.code, emit.share(total.kind, 1, emit.invocations)

    def read(at: Value) -> Value:
        return code.perform("element", total.kind, at, detail=workspace)

    own = code.index(invocation)
    emit.put(workspace, invocation, total)
    emit.barrier()
    with code.loop("round", lanes.bit_length() - 1) as turn:
        half = (code.literal(lanes // 2, "u32") >> code.index(turn)).named("half")
        with code.branch(code.index(lane) < half):
            pair = read(own), read(own + half * stride)
            emit.put(workspace, invocation, arithmetic.combine(node.combiner, node.data_type, *pair))
        emit.barrier()
    return read(code.index(invocation + lane * -stride)).named("total")


_TEMPLATES = {
    "map": _map_kernel,
    "row": _row_kernel,
    "matmul": matmul_kernel,
    "attention": attention_kernel,
    "scan": _scan_kernel,
    "scatter": _scatter_kernel,
}
