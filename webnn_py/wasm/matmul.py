"""The template for matrix products and convolutions, and a product's strategy on a CPU."""

from functools import cache
from typing import NamedTuple

from ..compiler.code import Value
from ..compiler.index import ZERO, Index, flatten, unflatten
from ..compiler.kernel import Dot, Stored
from ..compiler.layout import Probe, locate
from ..compiler.liveness import Live
from ..compiler.product import Product
from ..ir.node import Contract, Node, Reshape, View
from ..ir.types import ceil_div
from .dots import DOT_STRIP, Factors, dot_block, dot_row
from .emitter import WasmEmitter
from .multiply import (
    PANEL,
    ROW_BLOCK,
    STRIP,
    Fetch,
    Finish,
    Operands,
    Stretch,
    multiply_block,
    multiply_row,
    multiply_row_of_windows,
    multiply_windows,
)

_PACKED_FLOATS = 2**16  # that a task packs, so that they stay in the second-level cache
_PACKED_FOR_A_STRIP = 2**12  # Few rows cost little to read again, so their blocks keep to the first level.
_WIDEST_BLOCK = 128  # panels
_ENOUGH_TASKS = 8  # for a few threads to end together
_SMALLEST_TASK = 2**20  # multiplications
_FEWEST_STRIPS = 16  # that make it worth packing the same panels again
_ROW_TASK = 2**16  # multiplications, where there is one row
_DOT_ROW_TASK = 2**18  # of integers, which are quicker
_WIDEST_ROW_TASK = 256  # vectors
_MOST_WINDOW_ROWS = 2 * STRIP  # More of them repay a packed copy.


def matmul_kernel(emit: WasmEmitter) -> None:
    product = _ordered_product(next(node for node in emit.body.nodes if isinstance(node, Contract)))
    node, in_windows = product.node, _reads_windows(product)
    grid = _choose_grid(product, in_windows)
    counts = product.stack, ceil_div(grid.across.total, grid.across.most), ceil_div(grid.down.total, grid.down.most)
    matrix, across, down = unflatten(emit.launch(counts[0] * counts[1] * counts[2]), counts)
    strips, columns = Stretch(down * grid.down.most, *grid.down), Stretch(across * grid.across.most, *grid.across)

    def finish(row: Index, column: Index, total: Value) -> None:
        position = flatten(product.coordinates(matrix, row, column)[: node.rank], node.shape)
        emit.known[node] = total
        emit.store(position, emit.at(emit.root, position))

    with product.live_along(Live.of_result(emit), product.batch).where(matrix):
        match isinstance(node, Dot), product.height:
            case True, 1:
                dot_row(Factors(emit, product, matrix), columns, finish)
            case True, _:
                dot_block(Factors(emit, product, matrix), strips, columns, finish)
            case False, 1 if in_windows:
                multiply_row_of_windows(emit, _operands_of(emit, product, matrix), columns, finish)
            case False, _ if in_windows:
                multiply_windows(emit, _operands_of(emit, product, matrix), strips, columns, finish)
            case False, 1:
                multiply_row(emit, _operands_of(emit, product, matrix), columns, finish)
            case _:
                multiply_block(emit, _operands_of(emit, product, matrix), strips, columns, finish)


def _ordered_product(node: Contract) -> Product:
    """Sum in the order in which the left operand lies in memory, or the right one if there is only one row."""
    product = Product(node)
    leader = product.left if product.height > 1 else product.right
    if len(product.summed) > 1 and not isinstance(node, Dot):
        strides = {axis: product.layout(leader, [axis]).stride or 0 for axis in product.summed}
        product.summed.sort(key=lambda axis: -abs(strides[axis]))
    return product


def _reads_windows(product: Product) -> bool:
    """Tell whether there are few rows, and each vector on the right is a load or two that the next term's overlaps."""
    if isinstance(product.node, Dot) or product.height > _MOST_WINDOW_ROWS or not (product.summed and product.columns):
        return False
    step, per_word = product.layout(product.right, product.columns[-1:])
    line = product.extent(product.columns[-1:])
    whole_vectors = line % 4 == 0 or line == product.width > 4
    slides = step in (1, 2) and product.runs_along_terms(product.right)
    return _is_stored(product.right) and per_word == 1 and whole_vectors and slides


def _operands_of(emit: WasmEmitter, product: Product, matrix: Index) -> Operands:
    def left(row: Index, term: Index) -> Value:
        return emit.value(product.left, product.coordinates(matrix, row=row, term=term))

    def right(column: Index, term: Index) -> Value:
        return emit.value(product.right, product.coordinates(matrix, column=column, term=term))

    plain, per_word = left_is_plain(product, product.left), per_word_along_terms(product, product.right)
    rows, columns = (product.live_along(Live.of_result(emit), axes) for axes in (product.rows, product.columns))
    terms = product.sizes(product.summed) or [1]
    read_left = (plain and _along_rows(emit, product, matrix)) or left
    return Operands(read_left, right, product.height, product.width, terms, plain, per_word, rows, columns)


def _along_rows(emit: WasmEmitter, product: Product, matrix: Index) -> Fetch | None:
    """Read a stored left operand whose terms are evenly spaced in every row, or return None if they are not.

    Finding each row only once saves much of the time that a kernel takes to write.
    """
    probe, stride = Probe(product.left), product.layout(product.left, product.summed).stride or 0
    any_matrix, any_row, any_term = map(probe.counter, (product.stack, product.height, product.terms))
    _, first = locate(product.left, product.coordinates(any_matrix, any_row))
    _, later = locate(product.left, product.coordinates(any_matrix, any_row, term=any_term))
    if later != first + any_term * stride:
        return None
    start_of = cache(lambda row: locate(product.left, product.coordinates(matrix, row)))

    def left(row: Index, term: Index) -> Value:
        stored, start = start_of(row)
        return emit.load(stored, start + term * stride)

    return left


def left_is_plain(product: Product, left: Node) -> bool:
    return _is_stored(left) and product.layout(left, product.summed).stride is not None


def _is_stored(operand: Node) -> bool:
    while isinstance(operand, (View, Reshape)):
        operand = operand.source
    return isinstance(operand, Stored)


def per_word_along_terms(product: Product, right: Node) -> int:
    stride, per_word = product.layout(right, product.summed)
    return per_word if stride == 1 else 0


def multiply_all(emit: WasmEmitter, operands: Operands, finish: Finish) -> None:
    """Compute a whole product within one task."""
    if operands.height == 1:
        vectors = ceil_div(operands.width, 4)
        return multiply_row(emit, operands, Stretch(ZERO, vectors, vectors), finish)
    strips = ceil_div(operands.height, STRIP)
    most, total = _even(ceil_div(operands.width, 4 * PANEL), _panels_that_fit(operands.terms, strips))
    with emit.code.loop("block", ceil_div(total, most)) as block:
        return multiply_block(emit, operands, Stretch(ZERO, strips, strips), Stretch(block * most, most, total), finish)


class _Share(NamedTuple):
    most: int  # that one task takes
    total: int


class _Grid(NamedTuple):
    down: _Share  # strips
    across: _Share  # panels, or with one row vectors


def _choose_grid(product: Product, in_windows: bool) -> _Grid:
    in_words = isinstance(product.node, Dot)
    if product.height == 1 and in_words:
        most = ceil_div(_DOT_ROW_TASK, 16 * product.terms)
        return _Grid(_Share(1, 1), _even(ceil_div(product.width, 4), most))
    if product.height == 1 and in_windows:
        most = ceil_div(_ROW_TASK, 4 * ROW_BLOCK * product.terms)
        return _Grid(_Share(1, 1), _even(ceil_div(product.width, 4 * ROW_BLOCK), most))
    if product.height == 1:
        vectors = ceil_div(product.width, 4)
        along_terms = product.runs_along_terms(product.right)
        most = max(8, _ROW_TASK // (4 * product.terms)) if along_terms else _WIDEST_ROW_TASK
        return _Grid(_Share(1, 1), _even(vectors, most))
    strips, panels = ceil_div(product.height, DOT_STRIP if in_words else STRIP), ceil_div(product.width, 4 * PANEL)
    down, across = _Share(strips, strips), _even(panels, _panels_that_fit(product.terms, strips))
    wanted = min(_ENOUGH_TASKS, product.node.size * product.terms // _SMALLEST_TASK)
    while product.stack * ceil_div(strips, down.most) * ceil_div(panels, across.most) < wanted:
        if across.most > (8 if in_words else 4) or (down.most < 2 * _FEWEST_STRIPS and across.most > 1):
            across = _even(panels, ceil_div(across.most, 2))
        elif down.most >= 2 * _FEWEST_STRIPS:
            down = _even(strips, ceil_div(down.most, 2))
        else:
            break
    return _Grid(down, across)


def _panels_that_fit(terms: int, strips: int) -> int:
    floats = min(_PACKED_FLOATS, _PACKED_FOR_A_STRIP * strips)
    return max(1, min(_WIDEST_BLOCK, floats // (terms * PANEL * 4)))


def _even(total: int, most: int) -> _Share:
    return _Share(ceil_div(total, ceil_div(total, most)), total)
