"""Integer products. A product of two quantised operands is an exact sum of integers, with the scales after it.

A target with dot instructions gets a `Dot`, whose operands are packed into words: weights once, at set-up, and
activations by the kernel that quantises them. Any other sums whole floats, in parts so short that they cannot round.
"""

from collections.abc import Callable
from functools import partial, reduce
from operator import mul

from ..ir.graph import Graph
from ..ir.movement import narrow, reshape, scalar
from ..ir.node import Contract, Node, Scalar
from ..ir.pointwise import cast
from ..ir.reductions import roles
from ..ir.types import BITS, is_signed_integer
from .code import Value
from .emitter import Emitter
from .index import ZERO, Index
from .kernel import Dot
from .kernel_limits import LONGEST_PRODUCT
from .product import FEW, Product
from .quantised import Quantised, is_blockwise, moves_above, quantised, varying_axes, without_repeats
from .stages import as_reduction, reuses_nothing, summed_in_parts
from .words import Packer, in_fours, in_order

LEFT, RIGHT = 0, 1
BYTES = 0x01010101  # which repeats a number in each byte of a word

_BLOCKS = 32, 16  # terms that a kernel sums between scalings. A longer block is several of these.
_EXACT_FLOAT = 2**24  # float32 holds every integer up to this
_MOST_PADDING = 4 / 3  # of a sum that is filled up to whole words


def in_floats(node: Contract, shape: Callable[[Contract], Node] = lambda node: node) -> Node:
    """Compute a contraction without dot instructions. `shape` rewrites each float32 one that this takes."""
    if node.data_type == "float32":
        return shape(node)
    a, b = map(quantised, node.sources)
    if not (a and b):
        return as_reduction(node)

    def exact(part: Contract) -> Node:
        return cast(shape(part.with_sources(tuple(map(_whole_floats, part.sources)), "float32")), "int32")

    return summed_in_parts(node, _EXACT_FLOAT // (a.reach * b.reach), exact)


def _whole_floats(operand: Node) -> Node:
    """Convert below the views, of which a convolution's are far larger than its image."""
    moves, bottom = moves_above(operand)
    side = quantised(bottom)
    assert side
    floats = cast(side.steps, "float32")
    if bottom.op == "sub":
        floats -= cast(without_repeats(side.zero), "float32")
    for move in moves:
        floats = move.with_sources((floats, *move.sources[1:]), "float32")
    return floats


class Dots:
    """Rewrites one graph's products for a target with dot instructions."""

    def __init__(self, graph: Graph, on_gpu: bool = False) -> None:
        """A GPU has other kernels for few rows, which share the weights with these if they are left as they lie."""
        self._packer, self._on_gpu = Packer(graph, keeps_all=on_gpu), on_gpu

    def rewritten(self, node: Contract, shape: Callable[[Contract], Node]) -> Node:
        """`shape` rewrites the Dots, and the float32 contractions that remain."""

        def rewrite(part: Contract) -> Node:
            return self._with_dot(part, shape) or in_floats(part, shape)

        return summed_in_parts(node, LONGEST_PRODUCT, rewrite) if all(map(quantised, node.sources)) else rewrite(node)

    def _with_dot(self, node: Contract, shape: Callable[[Contract], Node]) -> Node | None:
        sides = {source: side for source in node.sources if (side := quantised(source))}
        if sides.keys() != set(node.sources):
            return None
        product = Product(node)
        if reuses_nothing(product) or (self._on_gpu and product.height < FEW):
            return None
        left, right = product.left, product.right
        if sides[left].bits < sides[right].bits:  # Only the right operand keeps to 4 bits.
            left, right = right, left
        a, b = sides[left], sides[right]
        block, length = _block_of(a.parameters + b.parameters, product.summed), left.shape[-1]
        padded = length + -length % (32 // b.bits)
        if block is None or (block and node.data_type == "int32") or padded > _MOST_PADDING * length:
            return None
        dot = self._dot(node, left, right, a, b, block)
        dot.live = node.live
        sums = cast(shape(dot), node.data_type)
        scales = [cast(without_repeats(side.scale), "float32") for side in (a, b) if side.scale and not block]
        if not scales:
            return sums
        factor = reduce(mul, scales)
        return sums * reshape(factor, factor.shape[: node.rank])

    def _dot(self, node: Contract, left: Node, right: Node, a: Quantised, b: Quantised, block: int) -> Dot:
        batch, rows, columns, _ = roles(left.shape, right.shape, node.depth)
        terms, unit = list(range(node.rank, left.rank)), 32 // b.bits
        of_left, of_right = partial(in_order, batch + rows + terms), partial(in_fours, batch, columns, terms)
        if self._on_gpu:  # whose neighbouring invocations take neighbouring columns
            of_right = partial(in_order, batch + terms + columns)
        words = self._packer.words(left, a, 8, unit, of_left), self._packer.words(right, b, b.bits, unit, of_right)

        def per_block(parameter: Node | None, like: Node) -> Node:
            length = block or like.shape[-1]
            each = narrow(parameter or scalar(1, "float32", like.shape), terms[-1], 0, like.shape[-1] // length, length)
            return self._packer.parameter(each, of_right) if block and like is right else each

        zeros = per_block(a.zero, left), per_block(b.zero, right)
        scales = (per_block(a.scale, left), per_block(b.scale, right)) if block else ()
        return Dot("float32" if block else "int32", node.shape, (*words, *zeros, *scales), node.depth, block)


def _block_of(parameters: list[Node], summed: list[int]) -> int | None:
    """Count the terms that have all parameters in common: 0 for a whole sum, and None if they are too few."""
    if all(varying_axes(each).isdisjoint(summed) for each in parameters):
        return 0
    return next((size for size in _BLOCKS if all(is_blockwise(each, size) for each in parameters)), None)


class DotOperands:
    """What a kernel reads of one matrix of a Dot. Terms are counted in the left operand's words."""

    def __init__(self, emit: Emitter, product: Product, matrix: Index) -> None:
        node = product.node
        assert isinstance(node, Dot)
        self.product, self._emit, self._matrix, self._node = product, emit, matrix, node
        self.scaled = node.block > 0
        self.words = node.block // 4 or product.terms  # of a block. A sum that is not in blocks is one.
        self.blocks = product.terms // self.words
        self.group = 8 // BITS[node.zeros[RIGHT].data_type]  # left words for each right one

    def is_signed(self, side: int) -> bool:
        """4-bit steps on the right are made unsigned."""
        return is_signed_integer(self._node.zeros[side].data_type) and not (side == RIGHT and self.group == 2)

    def has_zero(self, side: int, value: int) -> bool:
        """Tell whether all zero points of a side's bytes are known to be this."""
        zero = self._node.zeros[side]
        return isinstance(zero, Scalar) and zero.value == value

    def word(self, side: int, line: Index, word: Index) -> Value:
        packed = self._element(self._node.sources[side], side, line, word, self.group if side == RIGHT else 1)
        return packed ^ 0x88888888 if self._is_moved(side) else packed

    def zero(self, side: int, line: Index, block: Index) -> Value:
        zero = self._element(self._node.zeros[side], side, line, block * self.words, self.words).bitcast("i32")
        return zero + 8 if self._is_moved(side) else zero

    def scale(self, side: int, line: Index, block: Index) -> Value:
        return self._element(self._node.scales[side], side, line, block * self.words, self.words)

    def _is_moved(self, side: int) -> bool:
        return side == RIGHT and self._node.zeros[side].data_type == "int4"

    def _element(self, node: Node, side: int, line: Index, word: Index, words_for_each: int) -> Value:
        row, column = (line, ZERO) if side == LEFT else (ZERO, line)
        *outer, last = self.product.coordinates(self._matrix, row, column, word)
        return self._emit.value(node, (*outer, divmod(last, words_for_each)[0]))
