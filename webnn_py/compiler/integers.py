"""Integer products. A product of two quantised operands is an exact sum of integers, with the scales after it.

A target with dot instructions gets a `Dot`, whose operands are packed into words: weights once, at set-up, and
activations by the kernel that quantises them. Any other sums whole floats, in parts so short that they cannot round.
"""

from collections.abc import Callable
from math import prod

from ..ir.graph import Graph
from ..ir.movement import narrow, pad_axis, reshape, resized, scalar, transpose, view
from ..ir.node import Constant, Contract, Extent, Node, Reshape, Take, View
from ..ir.pointwise import cast, copy
from ..ir.reductions import roles
from ..ir.types import BITS, Shape
from .kernel import Dot, Pack, Words
from .kernel_limits import LONGEST_PRODUCT
from .product import Product
from .quantised import (
    Quantised,
    constant_behind,
    is_blockwise,
    moves_above,
    quantised,
    split_last,
    varying_axes,
    without_repeats,
)
from .stages import as_reduction, reuses_nothing, summed_in_parts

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
    """Rewrites one graph's products. Those that have an operand in common share its words."""

    def __init__(self, graph: Graph) -> None:
        self._tables = {table for node in graph.nodes if isinstance(node, Take) for table in _steps_of(node.source)}
        self._words: dict[tuple[Node, int, int, int], Node] = {}

    def rewritten(self, node: Contract, shape: Callable[[Contract], Node]) -> Node:
        """`shape` rewrites the float32 contractions that remain."""

        def rewrite(part: Contract) -> Node:
            return self._as_dot(part) or in_floats(part, shape)

        return summed_in_parts(node, LONGEST_PRODUCT, rewrite) if all(map(quantised, node.sources)) else rewrite(node)

    def _as_dot(self, node: Contract) -> Node | None:
        if not all(sides := [quantised(source) for source in node.sources]):
            return None
        found = {source: side for source, side in zip(node.sources, sides, strict=True) if side}
        product = Product(node)
        if reuses_nothing(product):
            return None
        left, right = product.left, product.right
        if _bits(found[left]) < _bits(found[right]):  # Only the right operand keeps to 4 bits.
            left, right = right, left
        a, b, summed = found[left], found[right], set(product.summed)
        block = 0
        if any(summed & varying_axes(each) for each in a.parameters + b.parameters):
            suited = (size for size in _BLOCKS if all(is_blockwise(each, size) for each in a.parameters + b.parameters))
            if not (block := next(suited, 0)) or node.data_type == "int32":
                return None
        per_word, length = 32 // _bits(b), left.shape[-1]
        if length + -length % per_word > _MOST_PADDING * length:
            return None
        batch, rows, columns, _ = roles(left.shape, right.shape, node.depth)
        terms = list(range(node.rank, left.rank))
        words = (
            self._operand(left, a, 8, per_word, lambda x: _stored(x, batch + rows + terms)),
            self._operand(right, b, _bits(b), per_word, lambda x: _in_fours(x, batch, columns, terms)),
        )
        if block:
            zeros_and_scales = [(a.zero, b.zero), [side.scale or _ones(side) for side in (a, b)]]
            parameters = [
                each
                for of_left, of_right in zeros_and_scales
                for each in (_per_block(of_left, block), _repacked(_per_block(of_right, block), batch, columns, terms))
            ]
            dot = Dot("float32", node.shape, (*words, *parameters), node.depth, block)
            dot.live = node.live
            return dot
        dot = Dot("int32", node.shape, (*words, *(narrow(x.zero, left.rank - 1, 0, 1) for x in (a, b))), node.depth, 0)
        dot.live = node.live
        scales = [cast(without_repeats(side.scale), "float32") for side in (a, b) if side.scale]
        if not scales:
            return cast(dot, node.data_type)
        factor = scales[0] * scales[1] if len(scales) == 2 else scales[0]
        return cast(dot, "float32") * reshape(factor, factor.shape[: node.rank])

    def _operand(self, operand: Node, side: Quantised, bits: int, unit: int, lay_out: Callable[[Node], Node]) -> Node:
        """Pack the last axis into words. `unit` is the number of terms in a word of the right operand."""
        last = operand.rank - 1
        if table := constant_behind(side.steps):
            if table in self._tables and _lies_in_words(side.steps, bits, unit):
                return reshape(Words("uint32", (table.size // unit,), (table,)), split_last(operand, unit)[:-1])
            return lay_out(_grouped(side, last, operand.shape[-1], bits, unit))
        if isinstance(operand, View) and _keeps_runs(operand) and (image := quantised(operand.source)):
            axis, length = operand.moves[last][0], operand.shape[-1]
            if length % unit == 0 or axis not in varying_axes(image.zero):
                words = self._shared(operand.source, image, axis, length, bits, unit)
                count = words.shape[axis] * length // operand.source.shape[axis]
                moves = [(i, step // length * count if i == axis else step) for i, step in operand.moves[:-1]]
                starts = resized(operand.starts, axis, operand.starts[axis] // length * count)
                return view(words, (*operand.shape[:-1], count), [*moves, (axis, 1)], starts)
        return self._shared(operand, side, last, operand.shape[-1], bits, unit)

    def _shared(self, tensor: Node, side: Quantised, axis: int, length: int, bits: int, unit: int) -> Node:
        if (key := (tensor, axis, length, bits * unit)) not in self._words:
            words = self._words[key] = _pack(_grouped(side, axis, length, bits, unit))
            words.live = _live_words(tensor, words.shape, axis)
        return self._words[key]


def _bits(side: Quantised) -> int:
    return BITS[side.steps.data_type]


def _ones(side: Quantised) -> Node:
    return scalar(1, "float32", side.steps.shape)


def _steps_of(table: Node) -> list[Constant]:
    side = quantised(table)
    constant = constant_behind(side.steps) if side else None
    return [constant] if constant else []


def _lies_in_words(steps: Node, bits: int, unit: int) -> bool:
    """Tell whether a constant's own words will do. To repack one that a gather reads would be to hold it twice."""
    whole = isinstance(steps.source if isinstance(steps, Reshape) else steps, Constant)
    return whole and BITS[steps.data_type] == bits == 32 // unit and steps.shape[-1] % unit == 0


def _keeps_runs(windows: View) -> bool:
    """Tell whether a view's last axis always reads one of the equal runs into which an axis of its source divides."""
    (axis, step), length = windows.moves[-1], windows.shape[-1]
    if step != 1 or 4 * windows.size < windows.source.size:
        return False
    offsets = [windows.source.shape[axis], windows.starts[axis], *(by for i, by in windows.moves[:-1] if i == axis)]
    return all(offset % length == 0 for offset in offsets)


def _grouped(side: Quantised, axis: int, length: int, bits: int, unit: int) -> Node:
    """Put the steps of each word on a new last axis. Each run of `length` along `axis` is filled up to whole units.

    Bytes that meet 4-bit steps come as a word of even terms and then one of odd terms, as those are unpacked.
    """
    shape, runs = side.steps.shape, side.steps.shape[axis] // length
    steps = reshape(side.steps, resized(shape, axis, runs, length))
    if spare := -length % unit:
        unscaled = Quantised(steps, reshape(side.zero, steps.shape), None)
        filled = unscaled.moved(pad_axis(steps, axis + 1, 0, spare))
        assert filled
        steps = filled.steps
    if BITS[steps.data_type] < bits:
        steps = cast(steps, "int8")
    units, per_word = steps.shape[axis + 1] * runs // unit, 32 // bits
    steps = reshape(steps, resized(shape, axis, units, per_word, unit // per_word))
    steps = transpose(steps, [*range(axis + 1), *range(axis + 2, steps.rank), axis + 1])
    return reshape(steps, (*resized(shape, axis, units * unit // per_word), per_word))


def _pack(steps: Node) -> Node:
    return Pack("uint32", steps.shape[:-1], (steps,))


def _stored(x: Node, order: list[int], store: Callable[[Node], Node] = _pack) -> Node:
    """Have `store` make a constant with its axes in another order, and view that in the old one."""
    shape = x.shape[: max(order) + 1]
    axes = order + list(range(len(shape), x.rank))
    stored = store(view(x, [x.shape[axis] for axis in axes], [(axis, 1) for axis in axes]))
    return view(stored, shape, [(order.index(axis), 1) if axis in order else (0, 0) for axis in range(len(shape))])


def _in_fours(
    x: Node, batch: list[int], columns: list[int], terms: list[int], store: Callable[[Node], Node] = _pack
) -> Node:
    """Store each four columns together, term after term, which is how a vector reads them."""
    if not columns or x.shape[last := columns[-1]] % 4:
        return _stored(x, batch + terms + columns, store)
    split = reshape(x, resized(x.shape, last, x.shape[last] // 4, 4))
    order = [axis + (axis > last) for axis in batch + columns + terms]
    stored = _stored(split, [*order, last + 1], store)
    return reshape(stored, (*stored.shape[:last], x.shape[last], *stored.shape[last + 2 :]))


def _per_block(parameter: Node, block: int) -> Node:
    return narrow(parameter, parameter.rank - 1, 0, parameter.shape[-1] // block, block)


def _repacked(parameter: Node, batch: list[int], columns: list[int], terms: list[int]) -> Node:
    constant = constant_behind(parameter)
    return (
        _in_fours(parameter, batch, columns, terms, copy) if constant and constant.size >= parameter.size else parameter
    )


def _live_words(tensor: Node, shape: Shape, packed: int) -> tuple[Extent, ...]:
    """Carry a tensor's live sizes over to its words, but for that of the packed axis."""
    extents = []
    for axis, size in enumerate(shape):
        old, new = prod(tensor.shape[axis + 1 :]), prod(shape[axis + 1 :])
        for period, unit, slot in tensor.live:
            if axis != packed and period == size * old and unit % old == 0:
                extents.append(Extent(size * new, unit // old * new, slot))
    return tuple(extents)
