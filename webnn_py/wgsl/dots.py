"""The sums of an integer product, on `dot4I8Packed`.

That takes signed bytes. 4-bit steps fit those even when they are centred. Any other zero point comes off a block's sum:
sum (a - y)(b - z) = sum a b - y sum b - z sum a + n y z.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from ..compiler.code import Kind, Value
from ..compiler.index import Index
from ..compiler.integers import BYTES, LEFT, RIGHT, DotOperands
from ..compiler.kernel import Dot
from ..compiler.product import Product
from ..ir.node import Node
from ..ir.types import ceil_div
from .contraction import choose_tile
from .emitter import WgslEmitter
from .matmul import Fetch, Share, Sums, finish, launch_tiles, staged
from .tuning import Tile


def dot_kernel(emit: WgslEmitter) -> None:
    """The tiles are those of a float product, with words for terms."""
    node = next(node for node in emit.body.nodes if isinstance(node, Dot))
    product = Product(node)
    tile = choose_tile(product, emit.tuning)
    if node.block and tile.depth:  # Each stage is a block. Two sets of sums leave no room for a large tile.
        tile = emit.tuning.tiles[-1]._replace(depth=min(emit.tuning.tiles[-1].depth, node.block // 4))
    (_in_stages if tile.depth else _in_registers)(emit, product, tile, launch_tiles(emit, product, tile))


def _in_stages(emit: WgslEmitter, product: Product, tile: Tile, share: Share) -> None:
    (y, x), height, width = divmod(share.invocation, tile.across), tile.down * tile.rows, tile.across * tile.columns
    top, first_quad = share.down * height + y * tile.rows, share.across * (width // 4) + x
    sums = _DotSums(emit, product, share.matrix, tile, top, first_quad, tile.across)

    def shared(operand: Node, fetch: Fetch, start: Index, span: int, first: Index) -> Fetch:
        read = staged(emit, product, operand, fetch, tile, start, span, first, share.invocation)
        return lambda line, term: read(line + start * -1, term)

    with (
        emit.code.loop("block", sums.blocks) as block,
        sums.block(block) as add,
        emit.code.loop("stage", ceil_div(sums.words, tile.depth)) as stage,
    ):
        first = block * sums.words + stage * tile.depth
        left = shared(product.left, sums.left, share.down * height, height, first)
        right = shared(product.right, sums.right, share.across * width, width, first)
        emit.barrier()
        add(left, right, [Index(term) for term in range(tile.depth)])
        emit.barrier()
    finish(emit, product, sums.totals, share.matrix, top, first_quad, tile.across)


def _in_registers(emit: WgslEmitter, product: Product, tile: Tile, share: Share) -> None:
    item = emit.only_below(share.across * tile.across + share.invocation, ceil_div(product.width, tile.columns))
    emit.only_live(share.live_columns.taking(tile.columns), item)
    top, first_quad = share.down * tile.rows, item * (tile.columns // 4)
    sums = _DotSums(emit, product, share.matrix, tile, top, first_quad, 1)
    inner = sums.words if sums.scaled else (product.sizes(product.summed) or [1])[-1]
    unrolled = next(count for count in (4, 2, 1) if inner % count == 0)
    with (
        emit.code.loop("block", sums.blocks) as block,
        sums.block(block) as add,
        emit.code.loop("outer", sums.words // inner) as outer,
        emit.code.loop("step", inner // unrolled) as step,
    ):
        first = block * sums.words + outer * inner + step * unrolled
        add(sums.left, sums.right, [first + i for i in range(unrolled)])
    finish(emit, product, sums.totals, share.matrix, top, first_quad, 1)


class _DotSums(DotOperands):
    """An invocation's sums, for some rows and some quads of columns, which are `spacing` apart."""

    def __init__(
        self,
        emit: WgslEmitter,
        product: Product,
        matrix: Index,
        tile: Tile,
        top: Index,
        first_quad: Index,
        spacing: int,
    ) -> None:
        super().__init__(emit, product, matrix)
        self._code, self._rows = emit.code, [top + i for i in range(tile.rows)]
        self._quads = [[(first_quad + j * spacing) * 4 + k for k in range(4)] for j in range(tile.columns // 4)]
        self.totals = self._zeros("f32" if self.scaled else "i32")

    def left(self, row: Index, term: Index) -> Value:
        return self._signed(LEFT, self.word(LEFT, row, term))

    def right(self, column: Index, term: Index) -> Value:
        word = self.word(RIGHT, column, term)
        if self.group == 1:
            return self._signed(RIGHT, word)
        steps = (word >> self._code.index(divmod(term, 2)[1] * 4)) & 15 * BYTES
        zero = self.zero(RIGHT, column, divmod(term, self.words)[0]).bitcast("u32")
        return (steps + (128 - zero) * BYTES) ^ 128 * BYTES

    @contextmanager
    def block(self, number: Index) -> Iterator[Callable[[Fetch, Fetch, Sequence[Index]], None]]:
        """Give a function that adds some terms of one block, and afterwards add the block to the totals."""
        code, totals = self._code, self.totals
        exact = self._zeros("i32") if self.scaled else totals
        of_rows = [self._variable("i32", 1) for _ in self._rows if self._is_off_centre(RIGHT)]
        of_quads = [self._variable("i32", 4) for _ in self._quads if self._is_off_centre(LEFT)]

        def dots(left: Value, rights: list[Value]) -> Value:
            return code.vector(*[left.apply("dot4I8Packed", right, kind="i32") for right in rights])

        def add(left: Fetch, right: Fetch, terms: Sequence[Index]) -> None:
            for term in terms:
                lefts = [left(row, term) for row in self._rows]
                rights = [[right(column, term) for column in quad] for quad in self._quads]
                for line, factor in zip(exact, lefts, strict=True):
                    for total, quad in zip(line, rights, strict=True):
                        code.assign(total, total + dots(factor, quad))
                for total, factor in zip(of_rows, lefts, strict=False):
                    code.assign(total, total + factor.apply("dot4I8Packed", BYTES, kind="i32"))
                for total, quad in zip(of_quads, rights, strict=False):
                    code.assign(total, total + dots(code.literal(BYTES, "u32"), quad))

        yield add
        for j, quad in enumerate(self._quads):
            for i, row in enumerate(self._rows):
                total = exact[i][j]
                if of_rows:
                    zeros = code.vector(*[self._signed_zero(RIGHT, column, number) for column in quad])
                    total = total - zeros * of_rows[i]
                if of_quads:
                    centred = of_quads[j] - zeros * (4 * self.words) if of_rows else of_quads[j]
                    total = total - centred * self._signed_zero(LEFT, row, number)
                if self.scaled:
                    scales = code.vector(*[self.scale(RIGHT, column, number) for column in quad])
                    total = total.convert("f32").apply("fma", scales * self.scale(LEFT, row, number), totals[i][j])
                if total is not totals[i][j]:
                    code.assign(totals[i][j], total)

    def _zeros(self, kind: Kind) -> Sums:
        return [[self._variable(kind, 4) for _ in self._quads] for _ in self._rows]

    def _variable(self, kind: Kind, lanes: int) -> Value:
        zero = self._code.literal(0, kind)
        return self._code.variable("sum", self._code.vector(*[zero] * 4) if lanes > 1 else zero)

    def _signed(self, side: int, word: Value) -> Value:
        return word if self.is_signed(side) else word ^ 128 * BYTES

    def _signed_zero(self, side: int, line: Index, block: Index) -> Value:
        return self.zero(side, line, block) if self.is_signed(side) else self.zero(side, line, block) - 128

    def _is_off_centre(self, side: int) -> bool:
        return not (side == RIGHT and self.group == 2) and not self.has_zero(side, 0 if self.is_signed(side) else 128)
