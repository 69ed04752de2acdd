"""Rewrites that break long work into stages, each within what one kernel may do."""

from collections.abc import Callable
from math import prod

from ..ir.movement import concat, narrow, pad_axis, reshape, resized, transpose
from ..ir.node import Concat, Contract, Node, Reduce, Scan
from ..ir.pointwise import term
from ..ir.reductions import neutral, reduce, scan
from ..ir.types import ceil_div
from .kernel import unpacked_bytes
from .kernel_limits import LONGEST_LOOP, LONGEST_PRODUCT, LONGEST_UNROLLED, Limits
from .product import Product

_WIDEST_CONCAT = 6  # Each element of a concat costs a load from every part.


def in_stages(node: Node, limits: Limits) -> Node:
    """Rewrite any node but a contraction, which is for the target to shape."""
    if isinstance(node, Reduce):
        return _reduction(node)
    if isinstance(node, Scan):
        return _scan(node)
    return _concatenation(node, limits) if isinstance(node, Concat) else node


def reuses_nothing(product: Product) -> bool:
    """Tell whether a contraction is a depthwise convolution or dot products, which gain nothing from tiles."""
    return product.height == 1 and (product.width == 1 or (product.stack > 1 and product.terms <= LONGEST_UNROLLED * 3))


def as_reduction(node: Contract) -> Node:
    a, b = node.sources
    terms = term(a, b) if node.data_type == "float32" else a * b
    return reshape(_reduction(reduce("add", terms, range(node.rank, terms.rank))), node.shape)


def split_sum(node: Node, wanted: int = 1) -> Node:
    """Turn a long sum into a stack of shorter ones, and add their results. `wanted` asks for more parts than needed."""
    assert isinstance(node, Contract)
    product = Product(node)
    axis = max(product.summed, key=lambda axis: product.left.shape[axis], default=-1)
    size = product.left.shape[axis]
    parts = next((count for count in range(wanted, 1, -1) if size % (count * 4) == 0), 1)
    if product.terms > LONGEST_PRODUCT * parts:
        parts = min(size, ceil_div(product.terms, LONGEST_LOOP))
    return node if parts == 1 else _stacked(node, axis, parts, split_sum)


def summed_in_parts(node: Contract, longest: int, rewrite: Callable[[Contract], Node]) -> Node:
    """Add up sums of at most `longest` terms, which `rewrite` computes. Parts are even if they can be."""
    shape = node.source.shape
    if (terms := prod(shape[node.rank :])) <= longest:
        return rewrite(node)
    axis = max(range(node.rank, len(shape)), key=shape.__getitem__)
    least = min(shape[axis], ceil_div(terms, longest))
    parts = next((count for count in range(least, 2 * least) if shape[axis] % count == 0), least)
    return _stacked(node, axis, parts, lambda stack: summed_in_parts(stack, longest, rewrite))


def _stacked(node: Contract, axis: int, parts: int, rewrite: Callable[[Contract], Node]) -> Node:
    order = [axis, *range(axis), *range(axis + 1, node.source.rank + 1)]
    a, b = (transpose(_in_parts(source, axis, parts, 0), order) for source in node.sources)
    stack = Contract(node.data_type, (parts, *node.shape), (a, b), node.depth)
    stack.live = node.live  # which repeats for each part
    return reshape(_reduction(reduce("add", rewrite(stack), [0])), node.shape)


def _in_parts(x: Node, axis: int, parts: int, fill: float) -> Node:
    """Split an axis into (part, element of the part), padded to fit."""
    length = ceil_div(x.shape[axis], parts)
    return reshape(pad_axis(x, axis, 0, parts * length - x.shape[axis], fill), resized(x.shape, axis, parts, length))


def _reduction(node: Node) -> Node:
    """Reduce in stages, which also keeps a long float sum accurate."""
    if not isinstance(node, Reduce) or (count := node.source.size // node.size) <= LONGEST_LOOP:
        return node
    kept = [axis for axis in range(node.rank) if axis not in node.axes]
    lines = reshape(transpose(node.source, [*kept, *node.axes]), [node.size, count])
    parts = _in_parts(lines, 1, ceil_div(count, LONGEST_LOOP // 4), neutral(node.combiner, node.data_type))
    return reshape(_reduction(reduce(node.combiner, reduce(node.combiner, parts, [2]), [1])), node.shape)


def _scan(node: Node) -> Node:
    """Scan within blocks, then add to each the total of those before it."""
    if not isinstance(node, Scan) or (size := node.shape[node.axis]) <= LONGEST_LOOP:
        return node
    axis, count = node.axis, ceil_div(size, LONGEST_LOOP // 16)
    blocks = scan(_in_parts(node.source, axis, count, 0), axis + 1)
    totals = narrow(narrow(blocks, axis + 1, blocks.shape[axis + 1] - 1, 1), axis, 0, count - 1)
    whole = blocks + pad_axis(_scan(scan(totals, axis)), axis, 1, 0)
    return narrow(reshape(whole, resized(node.shape, axis, prod(whole.shape[axis : axis + 2]))), axis, 0, size)


def _concatenation(node: Concat, limits: Limits) -> Node:
    """Join a few parts at a time. The result, and each part, may need more than one binding."""
    windows = ceil_div(2 * unpacked_bytes(node), limits.window_bytes)
    widest = max(2, min(_WIDEST_CONCAT, (limits.bindings - 2) // min(windows, 2)))
    if len(node.sources) <= widest:
        return node
    parts = list(node.sources)
    while len(parts) > widest:
        parts = [concat(parts[start : start + widest], node.axis) for start in range(0, len(parts), widest)]
    return concat(parts, node.axis)
