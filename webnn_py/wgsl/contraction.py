"""A product's strategy on a GPU: whether it is tiled, with which tile, in how many parts, and its weights' layout."""

from math import prod

from ..compiler.kernel import Dot
from ..compiler.kernel_limits import LONGEST_PRODUCT, LONGEST_UNROLLED
from ..compiler.product import FEW, Product
from ..compiler.stages import as_reduction, reuses_nothing, split_sum
from ..ir.graph import Graph, ordered
from ..ir.movement import reshape, transpose, view
from ..ir.node import Constant, Contract, Node, Pointwise, Reshape, Take, View
from ..ir.pointwise import cast, copy, term
from ..ir.reductions import roles
from ..ir.types import BITS, ceil_div
from .tuning import Tile, Tuning

_SHORTEST_PART = 64  # terms of a sum that is split only to keep the device busy
_MOST_SCORES = 2**21
_DEEPEST_WEIGHT = 10  # nodes from a product's operand down to the tensors that it is widened from
_LARGEST_REPACKED = 2**27  # bytes; a weight is held twice while it is repacked


def fuses_attention(scores: Node) -> bool:
    """Between a few queries and scores too large to hold, two tiled products are faster than the one kernel."""
    return scores.shape[-2:-1] < (FEW,) or scores.size > _MOST_SCORES


def gathered_tables(graph: Graph) -> set[Node]:
    """Find the constants that a gather reads as they lie, so that to repack one would be to hold it twice."""
    return {_behind(node.source) for node in graph.nodes if isinstance(node, Take)}


def shaped(node: Contract, tuning: Tuning, tables: set[Node]) -> Node:
    if isinstance(node, Dot):
        return node
    product = Product(node)
    if reuses_nothing(product):
        return as_reduction(node)
    batch, rows, columns, summed = roles(node.source.shape, node.sources[1].shape, node.depth)
    a, b = (
        source if _behind(source) in tables else _repacked(_flushing(source), batch + summed + own)
        for source, own in zip(node.sources, (rows, columns), strict=True)
    )
    repacked = node.with_sources((a, b))
    product = Product(repacked)
    one_row = product.height == 1 and product.terms <= LONGEST_PRODUCT
    if one_row and _is_read_as_given(product.right) and product.runs_along_terms(product.right):
        return as_reduction(repacked)  # whose lanes read neighbouring words, and add up within the one kernel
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


def _behind(operand: Node) -> Node:
    while isinstance(operand, View | Reshape) or (operand.op == "cast" and operand.source.data_type == "float16"):
        operand = operand.source
    return operand


def _leaves(node: Node, depth: int = _DEEPEST_WEIGHT) -> list[Node]:
    """List the tensors that a node only reindexes and combines element by element, or nothing if it does more."""
    if not node.sources:
        return [node]
    if not depth or not isinstance(node, View | Reshape | Pointwise):
        return []
    found = [_leaves(source, depth - 1) for source in node.sources]
    return [leaf for leaves in found for leaf in leaves] if all(found) else []


def _is_read_as_given(operand: Node) -> bool:
    return bool(_leaves(operand)) and _behind(operand).op != "copy"


def _flushing(operand: Node) -> Node:
    """Scale quantised weights as their sums are computed: care for subnormals would take most of the time."""
    if isinstance(operand, View | Reshape):
        source = _flushing(operand.source)
        return operand if source is operand.source else operand.with_sources((source,))
    integers = _leaves(operand.source) if operand.op == "mul" else []
    return term(*operand.sources) if integers and all(BITS[each.data_type] <= 8 for each in integers) else operand


def _repacked(operand: Node, order: list[int]) -> Node:
    """Store a constant with its own axes last. That does not depend on the other operand, so graphs can share it."""
    leaf = _behind(operand)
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
