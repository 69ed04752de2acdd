"""The templates for matrix products and convolutions.

An invocation keeps a block of sums in registers. It gets its operands from the emitter, so windows, padding and
dequantisation happen in the loads, and it hands each sum back to the emitter for the ops that follow.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from ..compiler.arithmetic import kind_of
from ..compiler.code import Value
from ..compiler.functions import hide
from ..compiler.index import Index, flatten, unflatten
from ..compiler.liveness import Live
from ..compiler.product import Product
from ..ir.node import Contract, Node
from ..ir.types import ceil_div
from .contraction import choose_tile, grid
from .emitter import WgslEmitter
from .tuning import Tile

_BLOCK = 32  # terms, of which quantised weights usually have a multiple for each scale

Fetch = Callable[[Index, Index], Value]  # an operand's element, by its row or column and its term
Sums = list[list[Value]]  # for each row, a vec4 for each four columns


class Share(NamedTuple):
    """Which matrix and which tile of it a workgroup has, and the number of the invocation within that."""

    matrix: Index
    across: Index
    down: Index
    invocation: Index
    live_columns: Live


def launch_tiles(emit: WgslEmitter, product: Product, tile: Tile) -> Share:
    workgroups = grid(product, tile)
    group, invocation = emit.launch(prod(workgroups), tile.down * tile.across)
    matrix, across, down = unflatten(group, workgroups)
    live = Live.of_result(emit)
    live_columns = product.live_along(live, product.columns)
    emit.only_live(product.live_along(live, product.batch), matrix)
    emit.only_live(product.live_along(live, product.rows).taking(tile.down * tile.rows), down)
    emit.only_live(live_columns.taking(tile.across * tile.columns), across)
    return Share(matrix, across, down, invocation, live_columns)


def matmul_kernel(emit: WgslEmitter) -> None:
    product = Product(next(node for node in emit.body.nodes if isinstance(node, Contract)))
    tile = choose_tile(product, emit.tuning)
    matrix, across, down, invocation, live_columns = launch_tiles(emit, product, tile)
    # From a literal zero, compilers would turn a b + a c into a (b + c), which is not the same for an infinity.
    zero = emit.code.vector(*[hide(emit.code.literal(0, "f32"))] * 4).named("zero")
    sums = [[emit.code.variable("sum", zero) for _ in range(tile.columns // 4)] for _ in range(tile.rows)]

    def left(row: Index, term: Index) -> Value:
        return emit.value(product.left, product.coordinates(matrix, row=row, term=term))

    def right(column: Index, term: Index) -> Value:
        return emit.value(product.right, product.coordinates(matrix, column=column, term=term))

    if tile.depth:
        y, x = divmod(invocation, tile.across)
        top, edge = down * (tile.down * tile.rows), across * (tile.across * tile.columns)
        with emit.code.loop("stage", ceil_div(product.terms, tile.depth)) as stage:
            first = stage * tile.depth
            staged_left = staged(emit, product, product.left, left, tile, top, tile.down * tile.rows, first, invocation)
            staged_right = staged(
                emit, product, product.right, right, tile, edge, tile.across * tile.columns, first, invocation
            )
            emit.barrier()
            for quad in range(tile.depth // 4):
                terms = [Index(quad * 4 + i) for i in range(4)]
                _accumulate(emit, sums, staged_left, staged_right, y * tile.rows, x * 4, tile.across * 4, terms)
            emit.barrier()
        # An invocation's quads of columns are a workgroup's width apart, so that neighbours read neighbours.
        finish(
            emit,
            product,
            sums,
            matrix,
            top + y * tile.rows,
            across * (tile.across * tile.columns // 4) + x,
            tile.across,
        )
    else:
        block = emit.only_below(across * tile.across + invocation, ceil_div(product.width, tile.columns))
        emit.only_live(live_columns.taking(tile.columns), block)
        inner = product.sizes(product.summed)[-1] if product.summed else 1
        if inner % _BLOCK == 0 and product.layout(product.right, product.summed[-1:]).per_word > 2:
            inner = _BLOCK  # so that a block's scale is loaded outside the inner loop
        unrolled = next(count for count in (4, 3, 2, 1) if inner % count == 0)
        with (
            emit.code.loop("outer", product.terms // inner) as outer,
            emit.code.loop("step", inner // unrolled) as step,
        ):
            terms = [outer * inner + step * unrolled + i for i in range(unrolled)]
            _accumulate(emit, sums, left, right, down * tile.rows, block * tile.columns, 4, terms)
        finish(emit, product, sums, matrix, down * tile.rows, block * (tile.columns // 4), 1)


def _accumulate(
    emit: WgslEmitter,
    sums: Sums,
    left: Fetch,
    right: Fetch,
    row: Index,
    column: Index,
    spacing: int,
    terms: Sequence[Index],
) -> None:
    code = emit.code
    quads = [
        [
            code.vector(*[right(column + (j * spacing + i), term) for i in range(4)]).named("quad")
            for j in range(len(sums[0]))
        ]
        for term in terms
    ]
    for i, totals in enumerate(sums):
        for term, factors in zip(terms, quads, strict=True):
            factor = left(row + i, term)
            for total, quad in zip(totals, factors, strict=True):
                code.assign(total, factor.apply("fma", quad, total))


def staged(
    emit: WgslEmitter,
    product: Product,
    operand: Node,
    fetch: Fetch,
    tile: Tile,
    start: Index,
    span: int,
    first: Index,
    invocation: Index,
) -> Fetch:
    """Have the workgroup copy `span` lines of an operand, for one stage of terms, and return a way to read the copy.

    The copy is in quads that run the way the operand does in memory.
    """
    code, along_terms = emit.code, product.runs_along_terms(operand)
    height, width = (span, tile.depth // 4) if along_terms else (tile.depth, span // 4)
    pitch = width + along_terms  # an odd pitch spreads the lines over the memory's banks
    kind = kind_of(operand.data_type)
    name = emit.share(kind, 4, height * pitch)
    for turn in range(0, height * width, emit.invocations):
        with code.where_below(invocation + turn, height * width) as item:
            major, minor = divmod(item, width)
            values = []
            for i in range(4):
                line, term = (major, minor * 4 + i) if along_terms else (minor * 4 + i, major)
                value = fetch(start + line, first + term)
                if (first + term).high >= product.terms:
                    value = (code.index(first + term) < product.terms).choose(value, 0)
                values.append(value)
            emit.put(name, major * pitch + minor, code.vector(*values))

    def read(line: Index, term: Index) -> Value:
        major, (minor, lane) = (line, divmod(term, 4)) if along_terms else (term, divmod(line, 4))
        quad = code.compute("element", kind, code.index(major * pitch + minor), detail=name, lanes=4, here=True)
        return quad.named("staged").lane(lane.constant)

    return read


def finish(
    emit: WgslEmitter, product: Product, sums: Sums, matrix: Index, top: Index, first_quad: Index, spacing: int
) -> None:
    """Apply the ops that follow the product, and store. A loop keeps their code from being repeated for every sum."""
    code, node, per_row = emit.code, product.node, len(sums[0])
    kind = kind_of(node.data_type)
    block = code.variable("block", code.perform("array", kind, *[total for totals in sums for total in totals]))

    def result(row: Index, column: Index, total: Value) -> tuple[Index, Value]:
        position = flatten(product.coordinates(matrix, row, column)[: node.rank], node.shape)
        # Hidden, or Mesa would start the sum from a bias that follows it, and round every term at the bias's size.
        emit.known[node] = (hide(total) if kind == "f32" else total).named("sum")
        return position, emit.at(emit.root, position)

    with (
        code.loop("row", len(sums)) as i,
        code.loop("quad", per_row) as j,
        code.where_below(top + i, product.height) as row,
        code.where_below(first_quad + j * spacing, ceil_div(product.width, 4)) as quad,
    ):
        totals = code.perform("pick", kind, block, code.index(i * per_row + j)).named("totals")
        if _neighbours(product):
            results = [result(row, quad * 4 + k, totals.lane(k)) for k in range(4)]
            emit.store(results[0][0], [value for _, value in results])
        else:
            with code.loop("lane", 4) as lane, code.where_below(quad * 4 + lane, product.width) as column:
                position, value = result(row, column, code.compute("pick", kind, totals, code.index(lane), lanes=1))
                emit.store(position, [value])


def _neighbours(product: Product) -> bool:
    """Tell whether each four columns are neighbours in the result."""
    others = max(product.batch + product.rows, default=-1)
    return product.extent([axis for axis in product.columns if axis > others]) % 4 == 0
