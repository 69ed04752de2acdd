"""A contraction seen as a stack of matrix products, and the choice of its tile."""

from collections.abc import Sequence
from math import prod

from ..ir.node import Node
from ..ir.pointwise import POINTWISE
from ..ir.reductions import roles
from .index import ZERO, Coordinates, Index, unflatten
from .tuning import Tile, Tuning

_FEW = 8  # rows or columns, below which a tile would be mostly padding


class Product:
    """`left` varies along the rows and `right` along the columns, which neighbouring invocations share out."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.left, self.right = node.sources
        self.batch, self.rows, self.columns, self.summed = roles(self.left, self.right, node.attributes[0])
        height, width = self.extent(self.rows), self.extent(self.columns)
        # Columns should hold the result's last axis, so that stores are neighbours too, unless that is very short.
        if height > width if min(height, width) < _FEW else self.rows[-1] > self.columns[-1]:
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
        while operand.op in POINTWISE or operand.op in ("view", "pad", "reshape"):
            source = operand.sources[0]
            if operand.op == "view":
                axis, step = operand.attributes[0][axis]
                if step != 1:
                    return False
            elif operand.op == "reshape":
                if prod(operand.shape[axis + 1 :]) > 1 or source.size == 1:
                    return False
                axis = max(i for i, size in enumerate(source.shape) if size > 1)
            operand = source
        return prod(operand.shape[axis + 1 :]) == 1

    def tile(self, tuning: Tuning) -> Tile:
        """Take the largest tile that keeps the device busy and is not mostly padding, and trim it to fit."""
        suited = (
            tile
            for tile in tuning.tiles
            if self.invocations(tile) >= tuning.occupancy
            and self.invocations(tile) * tile.rows * tile.columns <= 1.25 * self.node.size
        )
        tile = tuning.skinny if self.height < _FEW else next(suited, tuning.tiles[-1])
        if tile.depth:
            return tile
        rows = -(-self.height // -(-self.height // tile.rows))
        rows = next((even for even in range(tile.rows, tile.rows // 2, -1) if self.height % even == 0), rows)
        columns = min(tile.columns, -(-self.width // 4) * 4)
        needed = -(-self.width // columns)
        return Tile(rows, columns, 1, min(tile.across, 1 << (needed - 1).bit_length()))

    def grid(self, tile: Tile) -> tuple[int, int, int]:
        """Count the workgroups along the stack, the columns and the rows."""
        return self.stack, -(-self.width // (tile.columns * tile.across)), -(-self.height // (tile.rows * tile.down))

    def invocations(self, tile: Tile) -> int:
        return prod(self.grid(tile)) * tile.down * tile.across
