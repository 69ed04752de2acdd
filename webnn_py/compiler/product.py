"""A contraction seen as a stack of matrix products."""

from collections.abc import Sequence
from math import prod

from ..ir.node import Contract, Node, Pad, Pointwise, Reshape, View
from ..ir.reductions import roles
from .index import ZERO, Coordinates, Index, unflatten

FEW = 8  # rows or columns, below which a tile would be mostly padding


class Product:
    """`left` varies along the rows and `right` along the columns, which neighbouring invocations share out."""

    def __init__(self, node: Contract) -> None:
        self.node = node
        self.left, self.right = node.sources
        self.batch, self.rows, self.columns, self.summed = roles(self.left.shape, self.right.shape, node.depth)
        height, width = self.extent(self.rows), self.extent(self.columns)
        # Columns should hold the result's last axis, so that stores are neighbours too, unless that is very short.
        if height > width if min(height, width) < FEW else self.rows[-1] > self.columns[-1]:
            self.left, self.right, self.rows, self.columns = self.right, self.left, self.columns, self.rows
        self.stack, self.height, self.width, self.terms = map(
            self.extent, (self.batch, self.rows, self.columns, self.summed)
        )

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

    def runs_along_terms(self, operand: Node) -> bool:
        """Guess whether an operand's neighbours in memory are terms of one sum."""
        axis = self.summed[-1] if self.summed else 0
        while isinstance(operand, Pointwise | View | Pad | Reshape):
            source = operand.sources[0]
            if isinstance(operand, View):
                axis, step = operand.moves[axis]
                if step != 1:
                    return False
            elif isinstance(operand, Reshape):
                if prod(operand.shape[axis + 1 :]) > 1 or source.size == 1:
                    return False
                axis = max(i for i, size in enumerate(source.shape) if size > 1)
            operand = source
        return prod(operand.shape[axis + 1 :]) == 1
