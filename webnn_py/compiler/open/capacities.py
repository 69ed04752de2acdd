"""The capacity of each open size, and the input through which kernels learn its live value."""

from collections.abc import Hashable, Iterable, Sequence
from math import prod

from ...ir.expressions import Expression
from ...ir.graph import Graph
from ...ir.movement import scalar
from ...ir.node import Extent, LiveSizes, Mask, Node, View
from ...ir.simplify import describe
from ...ir.sizes import LARGEST_SIZE, Assumptions, Size, expression_of
from ...ir.types import Shape, ceil_div


class Capacities:
    """Nothing here compares a Size, which could add a condition that the sizes of this run do not meet."""

    def __init__(self, assumptions: Assumptions) -> None:
        self._assumptions = assumptions
        self._known: dict[Expression, tuple[Expression, int]] = {}
        self._slots: dict[Expression, int] = {}
        self._input = LiveSizes("int32", (LARGEST_SIZE,), (), LiveSizes.NAME)  # until the slots are counted

    @property
    def expressions(self) -> list[Expression]:
        """What each element of the input is to hold."""
        return [*self._slots, *[Expression.of(0)] * (self._input.size - len(self._slots))]

    def expression(self, size: int) -> Expression:
        """Spell a size so that those which are known to be equal are alike."""
        return self._looked_up(size)[0]

    def is_open(self, size: int) -> bool:
        return isinstance(size, Size) and not self.expression(size).is_constant

    def of(self, size: int) -> int:
        return self._looked_up(size)[1] if isinstance(size, Size) else size

    def of_shape(self, shape: Sequence[int]) -> Shape:
        return tuple(map(self.of, shape))

    def value(self, size: int, shape: Shape = ()) -> Node:
        """The live size, as int32 in every element."""
        if not self.is_open(size):
            return scalar(self.of(size), "int32", shape)
        return View("int32", shape, (self._input,), ((0, 0),) * len(shape), (self._slot(size),))

    def masked(self, x: Node, axis: int, size: int, fill: float) -> Node:
        """Put `fill` in place of the dead elements along an axis."""
        if not self.is_open(size):
            return x
        return Mask(x.data_type, x.shape, (x, self._input), axis, self._slot(size), fill)

    def extents(self, shape: Sequence[int], room: Shape) -> tuple[Extent, ...]:
        """Say where the elements of `shape` lie among those of its room."""
        axes = (axis for axis, size in enumerate(shape) if self.is_open(size) or self.of(size) < room[axis])
        return tuple(Extent(prod(room[axis:]), prod(room[axis + 1 :]), self._slot(shape[axis])) for axis in axes)

    def finished(self, outputs: Iterable[Node]) -> Graph:
        """Close the input, and merge the indices and masks that each layer has made for itself."""
        self._input.size = 4 * ceil_div(max(len(self._slots), 1), 4)
        self._input.shape = (self._input.size,)
        known: dict[Hashable, Node] = {}
        graph = Graph.of(outputs, self._input)
        return graph.rewritten(lambda node, _: known.setdefault((describe(node), node.live, node.sources), node))

    def _slot(self, size: int) -> int:
        return self._slots.setdefault(self.expression(size), len(self._slots))

    def _looked_up(self, size: int) -> tuple[Expression, int]:
        given = expression_of(size)
        if given not in self._known:
            low, high = map(int, self._assumptions.range_of(given))
            self._known[given] = Expression.of(high) if low == high else self._assumptions.resolved(given), high
        return self._known[given]
