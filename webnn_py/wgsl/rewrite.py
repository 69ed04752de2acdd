"""Rewrites that bring a graph within what the templates do well, and within an invocation's budget of iterations."""

from math import prod

from ..ir.graph import Graph, ordered, rewrite
from ..ir.movement import broadcast, concat, narrow, pad_axis, reshape, resized, transpose, view
from ..ir.node import Node
from ..ir.pointwise import broadcast_shape, cast, copy
from ..ir.reductions import contract, neutral, reduce, roles, scan
from .plan import Target
from .product import Product
from .tuning import LONGEST_LOOP, LONGEST_PRODUCT, LONGEST_UNROLLED, TUNINGS, Tuning

_SHORTEST_PART = 64  # terms of a sum that is split only to keep the device busy


def prepare(graph: Graph, target: Target) -> Graph:
    tuning = TUNINGS[target.tuning]

    def rule(node: Node) -> Node:
        match node.op:
            case "contract":
                return _contraction(node, tuning)
            case "reduce":
                return _reduction(node)
            case "scan":
                return _scan(node)
            case "concat":  # two windows for the result, and for each part if it is large
                spare = target.max_storage_buffers - 2
                return _concatenation(
                    node, max(2, min(6, spare // 2 if node.size * 8 > target.window_bytes else spare))
                )
        return node

    return rewrite(graph, rule)


def _contraction(node: Node, tuning: Tuning) -> Node:
    (a, b), (depth,), product = node.sources, node.attributes, Product(node)
    if product.height == 1 and (product.width == 1 or (product.stack > 1 and product.terms <= LONGEST_UNROLLED * 3)):
        # A depthwise convolution, or dot products: no operand is reused across a tile.
        shape = broadcast_shape(a.shape, b.shape)
        terms = Node("product", "float32", shape, (broadcast(a, shape), broadcast(b, shape)))
        return reshape(_reduction(reduce("add", terms, range(node.rank, len(shape)))), node.shape)
    batch, rows, columns, summed = roles(a, b, depth)
    return _split_sum(
        contract(_repacked(a, batch + summed + rows), _repacked(b, batch + summed + columns), depth), tuning
    )


def _repacked(operand: Node, order: list[int]) -> Node:
    """Store a constant with its own axes last. That does not depend on the other operand, so graphs can share it."""
    leaf = operand
    while leaf.op in ("view", "reshape") or (leaf.op == "cast" and leaf.sources[0].data_type == "float16"):
        leaf = leaf.sources[0]
    if leaf.op != "constant" or operand.size > leaf.size:
        return operand
    narrowest = leaf  # the same views without the cast, so that float16 stays float16
    for node in ordered([operand])[1:]:
        if node.op == "view":
            narrowest = view(narrowest, node.shape, *node.attributes)
        elif node.op == "reshape":
            narrowest = reshape(narrowest, node.shape)
    packed = _reordered(narrowest, order)
    if packed.op != "view":
        return operand
    moves = [(order.index(axis), 1) if axis in order else (0, 0) for axis in range(operand.rank)]
    return view(cast(copy(packed), "float32"), operand.shape, moves)


def _reordered(x: Node, order: list[int]) -> Node:
    """Transpose, with the axes of size 1 gone from both sides, so that the result does not depend on them."""
    axes = sorted(order)
    return transpose(_squeezed(x, axes), [axes.index(axis) for axis in order])


def _squeezed(x: Node, axes: list[int]) -> Node:
    return view(x, [x.shape[axis] for axis in axes], [(axis, 1) for axis in axes])


def _split_sum(node: Node, tuning: Tuning) -> Node:
    """Turn a long sum into a stack of shorter ones, and add their results."""
    product = Product(node)
    idle = tuning.occupancy // product.invocations(product.tile(tuning))
    axis = max(product.summed, key=lambda axis: product.left.shape[axis], default=-1)
    size = product.left.shape[axis]
    wanted = min(idle, product.terms // _SHORTEST_PART, LONGEST_UNROLLED)
    parts = next((count for count in range(wanted, 1, -1) if size % (count * 4) == 0), 1)
    if product.terms > LONGEST_PRODUCT * parts:
        parts = min(size, -(-product.terms // LONGEST_LOOP))
    if parts == 1:
        return node
    order = [axis, *range(axis), *range(axis + 1, product.left.rank + 1)]
    a, b = (transpose(_in_parts(source, axis, parts, 0), order) for source in node.sources)
    partial = contract(a, b, node.attributes[0])
    if Product(partial).terms > LONGEST_PRODUCT:
        partial = _split_sum(partial, tuning)
    return reshape(_reduction(reduce("add", partial, [0])), node.shape)


def _in_parts(x: Node, axis: int, parts: int, fill: float) -> Node:
    """Split an axis into (part, element of the part), padded to fit."""
    length = -(-x.shape[axis] // parts)
    return reshape(pad_axis(x, axis, 0, parts * length - x.shape[axis], fill), resized(x.shape, axis, parts, length))


def _reduction(node: Node) -> Node:
    """Reduce in stages, which also keeps a long float sum accurate."""
    if node.op != "reduce" or (count := node.sources[0].size // node.size) <= LONGEST_LOOP:
        return node
    (source,), (combiner, axes) = node.sources, node.attributes
    kept = [axis for axis in range(source.rank) if axis not in axes]
    lines = reshape(transpose(source, [*kept, *axes]), [node.size, count])
    parts = _in_parts(lines, 1, -(-count // (LONGEST_LOOP // 4)), neutral(combiner, node.data_type))
    return reshape(_reduction(reduce(combiner, reduce(combiner, parts, [2]), [1])), node.shape)


def _scan(node: Node) -> Node:
    """Scan within blocks, then add to each the total of those before it."""
    (source,), (axis,) = node.sources, node.attributes
    size = source.shape[axis]
    if size <= LONGEST_LOOP:
        return node
    count = -(-size // (LONGEST_LOOP // 16))
    blocks = scan(_in_parts(source, axis, count, 0), axis + 1)
    totals = narrow(narrow(blocks, axis + 1, blocks.shape[axis + 1] - 1, 1), axis, 0, count - 1)
    whole = blocks + pad_axis(_scan(scan(totals, axis)), axis, 1, 0)
    return narrow(reshape(whole, resized(source.shape, axis, prod(whole.shape[axis : axis + 2]))), axis, 0, size)


def _concatenation(node: Node, widest: int) -> Node:
    parts, (axis,) = list(node.sources), node.attributes
    while len(parts) > widest:
        parts = [concat(parts[start : start + widest], axis) for start in range(0, len(parts), widest)]
    return concat(parts, axis)
