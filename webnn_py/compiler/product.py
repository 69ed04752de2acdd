"""A contraction seen as a stack of matrix products."""

from collections.abc import Sequence
from math import prod

from ..ir.node import Contract, Extent, Node
from ..ir.reductions import roles
from .index import ZERO, Coordinates, Index, unflatten
from .kernel import Dot
from .layout import Layout, Probe
from .liveness import Live

FEW = 8  # rows or columns, below which a tile would be mostly padding


class Product:
    """`left` varies along the rows and `right` along the columns, which neighbouring invocations or lanes share out."""

    def __init__(self, node: Contract) -> None:
        self.node = node
        self.left, self.right = node.sources[:2]
        self.batch, self.rows, self.columns, self.summed = roles(self.left.shape, self.right.shape, node.depth)
        if not isinstance(node, Dot) and self._is_better_transposed():
            self.left, self.right, self.rows, self.columns = self.right, self.left, self.columns, self.rows
        self.stack, self.height, self.width, self.terms = map(
            self.extent, (self.batch, self.rows, self.columns, self.summed)
        )

    def _is_better_transposed(self) -> bool:
        """Columns should hold the result's last axis, so that stores are neighbours too, unless a side is short."""
        height, width = self.extent(self.rows), self.extent(self.columns)
        if min(height, width) < FEW:
            return height > width
        return self.rows[-1] > self.columns[-1]

    def sizes(self, axes: Sequence[int]) -> list[int]:
        return [max(self.left.shape[axis], self.right.shape[axis]) for axis in axes]

    def extent(self, axes: Sequence[int]) -> int:
        return prod(self.sizes(axes))

    def coordinates(self, matrix: Index, row: Index = ZERO, column: Index = ZERO, term: Index = ZERO) -> Coordinates:
        """Place matrix indices on the contraction's own axes."""
        at = [ZERO] * self.left.rank
        for axes, position in (self.batch, matrix), (self.rows, row), (self.columns, column), (self.summed, term):
            for axis, index in zip(axes, unflatten(position, self.sizes(axes)), strict=True):
                at[axis] = index
        return tuple(at)

    def live_along(self, result: Live, axes: Sequence[int]) -> Live:
        """Find the live matrices, rows or columns, given the live elements of the result."""
        extents = []
        for place, axis in enumerate(axes):
            size, inner = self.node.shape[axis], prod(self.node.shape[axis + 1 :])
            after = self.extent(axes[place + 1 :])
            for period, unit, slot in result.extents:
                if period == size * inner and unit % inner == 0:
                    extents.append(Extent(size * after, unit // inner * after, slot))
        return Live(result.emit, tuple(extents), self.extent(axes))

    def layout(self, operand: Node, axes: Sequence[int]) -> Layout:
        """Find how an operand lies in memory along some axes, taken together."""
        probe, at = Probe(operand), [ZERO] * operand.rank
        for axis, index in zip(axes, unflatten(probe.counter(self.extent(axes)), self.sizes(axes)), strict=True):
            at[axis] = index
        return probe.layout(tuple(at))

    def runs_along_terms(self, operand: Node) -> bool:
        """Tell whether an operand's neighbours in memory are terms of one sum."""
        return self.layout(operand, self.summed[-1:]).stride == 1
