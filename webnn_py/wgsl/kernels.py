"""The templates for everything but matrix products. Each decides what an invocation does; the emitter does the rest."""

from math import prod

from ..compiler.index import ZERO, Index, unflatten
from ..compiler.schedule import reduces_rows
from ..ir.node import Node
from ..ir.reductions import neutral
from ..ir.types import BITS
from . import expressions
from .code import Value
from .emit import Emitter


def map_kernel(emit: Emitter) -> None:
    """Each invocation computes a few neighbouring elements, which share loads and coordinates."""
    root = emit.root
    if emit.body.result.per_word > 1:
        return _pack(emit)
    width = next((size for size in reversed(root.shape) if size > 1), 1)
    counts = [count for count in range(emit.tuning.elements, 0, -1) if width % count == 0]
    count = next((count for count in counts if count % 4 == 0), counts[0])
    first = emit.launch_each(root.size // count) * count
    return emit.store(first, [emit.at(root, first + i) for i in range(count)])


def _pack(emit: Emitter) -> None:
    """Each invocation writes one whole word, since two that wrote parts of one would lose each other's."""
    code, root, storage = emit.code, emit.root, emit.body.result
    word = emit.launch_each(storage.words)
    parts = []
    for i in range(min(storage.per_word, root.size)):
        position = word * storage.per_word + i
        bits = f"{expressions.insert(root.data_type)} << {i * BITS[root.data_type]}u"
        if position.high >= root.size:
            bits = f"select(0u, {bits}, {code.named(position)} < {root.size}u)"
        parts.append(code.let("bits", bits, emit.at(root, position), code.here()))
    emit.store(word, [code.here(" | ".join(part.text for part in parts))])


def scatter_kernel(emit: Emitter) -> None:
    _, indices, updates = emit.root.sources
    height, width = emit.root.shape
    update, column = at = unflatten(emit.launch_each(updates.size), updates.shape)
    row = emit.clamped_index(emit.value(indices, (update,)), height)
    emit.store(row * width + column, [emit.value(updates, at)])


def scan_kernel(emit: Emitter) -> None:
    """Each invocation walks one line."""
    code, root, (axis,) = emit.code, emit.root, emit.root.attributes
    inner = prod(root.shape[axis + 1 :])
    outer, offset = divmod(emit.launch_each(root.size // root.shape[axis]), inner)
    total = code.variable("total", emit.memory.scalar(0, root.data_type).text)
    with code.loop("step", root.shape[axis]) as step:
        position = (outer * root.shape[axis] + step) * inner + offset
        term = emit.at(root.sources[0], position)
        code.line(f"{total} = {expressions.arithmetic('add', root.data_type).format(total, term)};")
        emit.store(position, [total])


def row_kernel(emit: Emitter) -> None:
    """Some lanes compute each reduction of a row in turn, and then the row of the result.

    A plain reduction has rows of one element. Softmax and the normalisations have two reductions and a whole row.
    """
    code, root, tuning = emit.code, emit.root, emit.tuning
    reductions = [node for node in emit.body.nodes if node.op == "reduce"]
    rows = reductions[0].size
    longest = max(reduction.sources[0].size for reduction in reductions) // rows
    along_memory = all(map(reduces_rows, reductions))
    lanes = 1
    while lanes < tuning.row_lanes and lanes * 4 < longest and (along_memory or rows * lanes < tuning.occupancy):
        lanes *= 2
    if lanes == 1:
        row, lane, stride = emit.launch_each(rows), ZERO, 0
    else:
        # Neighbouring invocations take whichever of the two is neighbouring in memory.
        height = tuning.workgroup_size // lanes if along_memory else 256 // lanes
        group, invocation = emit.launch(-(-rows // height), height * lanes)
        within, lane = divmod(invocation, lanes) if along_memory else divmod(invocation, height)[::-1]
        stride = 1 if along_memory else height
        # Every invocation must reach the barriers, so those past the end repeat the last row.
        row = code.bounded(code.let("row", "{}", code.clamped(group * height + within, rows)), rows)

    for node in reductions:
        total = _lane_total(emit, node, row, lane, lanes)
        if lanes > 1:
            total = _across_lanes(emit, node, total, lane, lanes, stride)
        emit.known[node] = total

    width = root.size // rows
    count = 4 if width % 4 == 0 else 1
    with code.loop("column", width // count, lane, lanes) as column:
        first = row * width + column * count
        emit.store(first, [emit.at(root, first + i) for i in range(count)])


def _lane_total(emit: Emitter, node: Node, row: Index, lane: Index, lanes: int) -> Value:
    code, (source,), (combiner, axes) = emit.code, node.sources, node.attributes
    at = list(unflatten(row, node.shape))
    count = 4 if source.shape[axes[-1]] % 4 == 0 else 1
    total = code.variable("total", emit.memory.scalar(neutral(combiner, node.data_type), node.data_type).text)
    with code.loop("term", source.size // node.size // count, lane, lanes) as term:
        for i in range(count):
            for axis, index in zip(axes, unflatten(term * count + i, [source.shape[a] for a in axes]), strict=True):
                at[axis] = index
            step = expressions.arithmetic(combiner, node.data_type).format(total, emit.value(source, tuple(at)))
            code.line(f"{total} = {step};")
    return total


def _across_lanes(emit: Emitter, node: Node, total: Value, lane: Index, lanes: int, stride: int) -> Value:
    """Combine the lanes' totals pairwise, and give every lane the result."""
    workspace = emit.share(expressions.wgsl_type(node.data_type), emit.invocations)
    code, own, mine = emit.code, f"{workspace}[invocation]", emit.code.named(lane)
    code.line(f"{own} = {total};")
    code.line("workgroupBarrier();")
    with code.block(f"for (var half = {lanes // 2}u; half > 0u; half >>= 1u)"):
        step = expressions.arithmetic(node.attributes[0], node.data_type).format(
            own, f"{workspace}[invocation + half * {stride}u]"
        )
        code.line(f"if ({mine} < half) {{ {own} = {step}; }}")
        code.line("workgroupBarrier();")
    code.line(f"{total} = {workspace}[invocation - {mine} * {stride}u];")
    return total
