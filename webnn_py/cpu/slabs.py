"""Widen quantised weights only where they are used, and a slab at a time.

NumPy computes each node whole. So a gather from a dequantised table moves below the dequantisation, and a product
with one becomes several, each with a slab of it.
"""

from collections.abc import Callable
from functools import partial
from math import prod

from ..ir.graph import Graph
from ..ir.movement import concat, narrow, reshape, resized, scalar, take, view
from ..ir.node import Contract, Node, Pointwise, Reshape, Scalar, Take, View
from ..ir.reductions import contract, roles
from ..ir.types import BITS

_SLAB = 2**18  # elements, which then stay in the cache between the passes over them
_DEEPEST = 12  # nodes between a table and its use

Pick = Callable[[Node, int], Node]  # takes some elements along an axis


def in_slabs(graph: Graph) -> Graph:
    def rule(node: Node, _: Node) -> Node:
        if isinstance(node, Take) and node.size < node.source.size and _widens(node.source):
            return _gather(node)
        return _product(node) if isinstance(node, Contract) else node

    return graph.rewritten(rule)


def _gather(node: Take) -> Node:
    table, indices = node.sources
    flat = reshape(indices, [indices.size])
    return reshape(_picked(table, node.axis, lambda x, axis: take(x, flat, axis), flat.size), node.shape)


def _product(node: Contract) -> Node:
    a, b = node.sources
    _, rows, columns, _ = roles(a.shape, b.shape, node.depth)
    table, own = (a, rows) if a.size > b.size else (b, columns)
    if table.size <= 2 * _SLAB or not own or not _widens(table):
        return node
    axis = max(own, key=lambda axis: table.shape[axis])
    length = table.shape[axis]
    most = max(_SLAB * length // table.size // 2 * 2, 16)  # even, for weights that come two to a byte
    parts = []
    for start in range(0, length, most):
        size = min(most, length - start)
        slab = _picked(table, axis, partial(narrow, start=start, size=size), size)
        parts.append(contract(slab, b, node.depth) if table is a else contract(a, slab, node.depth))
    return concat(parts, axis)


def _widens(node: Node, depth: int = _DEEPEST) -> bool:
    """Tell whether a node is a narrower tensor, widened element by element."""
    if not depth or not isinstance(node, Pointwise | Reshape | View):
        return False
    if node.op == "cast" and BITS[node.source.data_type] < BITS[node.data_type]:
        return True
    return _widens(node.source, depth - 1)


def _picked(node: Node, axis: int, pick: Pick, size: int, depth: int = _DEEPEST) -> Node:
    """Return `pick(node, axis)`, which leaves that axis with `size` elements, with the picking done first."""
    shape = resized(node.shape, axis, size)
    if isinstance(node, Scalar):
        return scalar(node.value, node.data_type, shape)
    if not depth:
        return pick(node, axis)
    if isinstance(node, Pointwise):
        sources = tuple(_picked(source, axis, pick, size, depth - 1) for source in node.sources)
        return Pointwise(node.data_type, shape, sources, node.function)
    if isinstance(node, View):
        moved, step = node.moves[axis]
        if not step:
            return view(node.source, shape, node.moves, node.starts)
        alone = sum(other == moved and bool(by) for other, by in node.moves) == 1
        if step == 1 and alone and node.shape[axis] == node.source.shape[moved]:
            return view(_picked(node.source, moved, pick, size, depth - 1), shape, node.moves, node.starts)
    if isinstance(node, Reshape):
        source, outer = node.source, prod(node.shape[:axis])
        for same, length in enumerate(source.shape):
            if length == node.shape[axis] and prod(source.shape[:same]) == outer:
                return reshape(_picked(source, same, pick, size, depth - 1), shape)
    return pick(node, axis)
