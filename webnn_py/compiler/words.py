"""Pack the steps of an integer product's operands into words: constants at set-up, and others as they are computed."""

from collections.abc import Callable
from math import prod

from ..ir.graph import Graph
from ..ir.movement import pad_axis, reshape, resized, transpose, view
from ..ir.node import Constant, Extent, Node, Reshape, Take, View
from ..ir.pointwise import cast, copy
from ..ir.types import BITS, Shape
from .kernel import Pack, Words
from .quantised import Quantised, constant_behind, quantised, split_last, varying_axes

Store = Callable[[Node], Node]  # makes a new constant of one that is viewed in the order in which it is to lie
LayOut = Callable[[Node, Store], Node]  # gives a constant that order, and views the result in the old one


class Packer:
    """Packs one graph's operands. Products that have an operand in common share its words."""

    def __init__(self, graph: Graph, keeps_all: bool) -> None:
        """A constant whose own words will do is kept as it lies if a gather reads it too, or with `keeps_all`."""
        self._tables = {table for node in graph.nodes if isinstance(node, Take) for table in _steps_of(node.source)}
        self._keeps_all = keeps_all
        self._known: dict[tuple[Node, int, int, int, int], Node] = {}

    def words(self, operand: Node, side: Quantised, bits: int, unit: int, lay_out: LayOut) -> Node:
        """Pack the last axis, with `bits` for each step. `unit` counts the terms in a word of the right operand."""
        length = operand.shape[-1]
        if table := constant_behind(side.steps):
            if self._keeps(table) and _lies_in_words(side.steps, bits, unit):
                return reshape(Words("uint32", (table.size // unit,), (table,)), split_last(operand, unit)[:-1])
            return lay_out(_grouped(side, operand.rank - 1, length, bits, unit), _pack)
        if isinstance(operand, View) and _keeps_runs(operand) and (image := quantised(operand.source)):
            axis, _ = operand.moves[-1]
            if length % unit == 0 or axis not in varying_axes(image.zero):
                return _same_windows(operand, self._shared(operand.source, image, axis, length, bits, unit))
        return self._shared(operand, side, operand.rank - 1, length, bits, unit)

    def parameter(self, per_block: Node, lay_out: LayOut) -> Node:
        """Give constant scales or zero points the order of their words, unless that would repeat any."""
        constant = constant_behind(per_block)
        repacks = constant and constant.size >= per_block.size and not self._keeps_all
        return lay_out(per_block, copy) if repacks else per_block

    def _keeps(self, table: Constant) -> bool:
        return self._keeps_all or table in self._tables

    def _shared(self, tensor: Node, side: Quantised, axis: int, length: int, bits: int, unit: int) -> Node:
        if (key := (tensor, axis, length, bits, unit)) not in self._known:
            words = self._known[key] = _pack(_grouped(side, axis, length, bits, unit))
            words.live = _live_words(tensor, words.shape, axis)
        return self._known[key]


def in_order(order: list[int], x: Node, store: Store) -> Node:
    """Lay a constant out with its axes in an order, which leaves out only those of size 1 and that within a word."""
    shape = x.shape[: max(order) + 1]
    axes = order + list(range(len(shape), x.rank))
    stored = store(view(x, [x.shape[axis] for axis in axes], [(axis, 1) for axis in axes]))
    return view(stored, shape, [(order.index(axis), 1) if axis in order else (0, 0) for axis in range(len(shape))])


def in_fours(batch: list[int], columns: list[int], terms: list[int], x: Node, store: Store) -> Node:
    """Lay each four columns out together, term after term, which is how a vector reads them."""
    if not columns or x.shape[last := columns[-1]] % 4:
        return in_order(batch + terms + columns, x, store)
    split = reshape(x, resized(x.shape, last, x.shape[last] // 4, 4))
    order = [axis + (axis > last) for axis in batch + columns + terms]
    stored = in_order([*order, last + 1], split, store)
    return reshape(stored, (*stored.shape[:last], x.shape[last], *stored.shape[last + 2 :]))


def _steps_of(table: Node) -> list[Constant]:
    side = quantised(table)
    constant = constant_behind(side.steps) if side else None
    return [constant] if constant else []


def _lies_in_words(steps: Node, bits: int, unit: int) -> bool:
    """Tell whether a constant's own words will do."""
    whole = isinstance(steps.source if isinstance(steps, Reshape) else steps, Constant)
    return whole and BITS[steps.data_type] == bits == 32 // unit and steps.shape[-1] % unit == 0


def _keeps_runs(windows: View) -> bool:
    """Tell whether a view's last axis always reads one of the equal runs into which an axis of its source divides."""
    (axis, step), length = windows.moves[-1], windows.shape[-1]
    if step != 1 or 4 * windows.size < windows.source.size:
        return False
    offsets = [windows.source.shape[axis], windows.starts[axis], *(by for i, by in windows.moves[:-1] if i == axis)]
    return all(offset % length == 0 for offset in offsets)


def _same_windows(windows: View, words: Node) -> Node:
    """Slide over an image's words as a view did over its elements."""
    (axis, _), length = windows.moves[-1], windows.shape[-1]
    count = words.shape[axis] * length // windows.source.shape[axis]  # words in a run
    moves = [(i, step // length * count if i == axis else step) for i, step in windows.moves[:-1]]
    starts = resized(windows.starts, axis, windows.starts[axis] // length * count)
    return view(words, (*windows.shape[:-1], count), [*moves, (axis, 1)], starts)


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


def _live_words(tensor: Node, shape: Shape, packed: int) -> tuple[Extent, ...]:
    """Carry a tensor's live sizes over to its words, but for that of the packed axis."""
    extents = []
    for axis, size in enumerate(shape):
        old, new = prod(tensor.shape[axis + 1 :]), prod(shape[axis + 1 :])
        for period, unit, slot in tensor.live:
            if axis != packed and period == size * old and unit % old == 0:
                extents.append(Extent(size * new, unit // old * new, slot))
    return tuple(extents)
