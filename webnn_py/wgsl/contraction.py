"""A product's strategy on a GPU: whether it is tiled, with which tile, in how many parts, and its weights' layout."""

from math import prod

from ..compiler.limits import LONGEST_UNROLLED
from ..compiler.product import FEW, Product
from ..compiler.stages import as_reduction, reuses_nothing, split_sum
from ..ir.graph import ordered
from ..ir.movement import reshape, transpose, view
from ..ir.node import Constant, Contract, Node, Reshape, View
from ..ir.pointwise import cast, copy
from ..ir.reductions import contract, roles
from ..ir.types import ceil_div
from .tuning import Tile, Tuning

_SHORTEST_PART = 64  # terms of a sum that is split only to keep the device busy
_LARGEST_REPACKED = 2**27  # bytes; a weight is held twice while it is repacked


def shaped(node: Contract, tuning: Tuning) -> Node:
    product = Product(node)
    if reuses_nothing(product):
        return as_reduction(node)
    a, b = node.sources
    batch, rows, columns, summed = roles(a.shape, b.shape, node.depth)
    repacked = contract(_repacked(a, batch + summed + rows), _repacked(b, batch + summed + columns), node.depth)
    idle = tuning.occupancy // _invocations(product, choose_tile(product, tuning))
    return split_sum(repacked, min(idle, product.terms // _SHORTEST_PART, LONGEST_UNROLLED))


def choose_tile(product: Product, tuning: Tuning) -> Tile:
    """Take the largest tile that keeps the device busy and is not mostly padding, and trim it to fit."""
    suited = (
        tile
        for tile in tuning.tiles
        if tuning.occupancy <= _invocations(product, tile) <= 1.25 * product.node.size / (tile.rows * tile.columns)
    )
    tile = tuning.skinny if product.height < FEW else next(suited, tuning.tiles[-1])
    if tile.depth:
        return tile
    rows = ceil_div(product.height, ceil_div(product.height, tile.rows))
    rows = next((even for even in range(tile.rows, tile.rows // 2, -1) if product.height % even == 0), rows)
    columns = min(tile.columns, ceil_div(product.width, 4) * 4)
    needed = ceil_div(product.width, columns)
    return Tile(rows, columns, 1, min(tile.across, 1 << (needed - 1).bit_length()))


def grid(product: Product, tile: Tile) -> tuple[int, int, int]:
    """Count the workgroups along the stack, the columns and the rows."""
    across, down = tile.columns * tile.across, tile.rows * tile.down
    return product.stack, ceil_div(product.width, across), ceil_div(product.height, down)


def _invocations(product: Product, tile: Tile) -> int:
    return prod(grid(product, tile)) * tile.down * tile.across


def _repacked(operand: Node, order: list[int]) -> Node:
    """Store a constant with its own axes last. That does not depend on the other operand, so graphs can share it."""
    leaf = operand
    while isinstance(leaf, View | Reshape) or (leaf.op == "cast" and leaf.source.data_type == "float16"):
        leaf = leaf.source
    if not isinstance(leaf, Constant) or operand.size > leaf.size or leaf.byte_length > _LARGEST_REPACKED:
        return operand
    narrowest: Node = leaf  # the same views without the cast, so that float16 stays float16
    for node in ordered([operand])[1:]:
        if isinstance(node, View):
            narrowest = view(narrowest, node.shape, node.moves, node.starts)
        elif isinstance(node, Reshape):
            narrowest = reshape(narrowest, node.shape)
    packed = _reordered(narrowest, order)
    if not isinstance(packed, View):
        return operand
    moves = [(order.index(axis), 1) if axis in order else (0, 0) for axis in range(operand.rank)]
    return view(cast(copy(packed), "float32"), operand.shape, moves)


def _reordered(x: Node, order: list[int]) -> Node:
    """Transpose, with the axes of size 1 gone from both sides, so that the result does not depend on them."""
    axes = sorted(order)
    squeezed = view(x, [x.shape[axis] for axis in axes], [(axis, 1) for axis in axes])
    return transpose(squeezed, [axes.index(axis) for axis in order])
