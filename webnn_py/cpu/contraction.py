"""Matrix products and convolutions on NumPy."""

from math import prod

import numpy as np

from ..ir.node import Node
from ..ir.reductions import roles
from .tape import Ref, Tape


def contract(tape: Tape, node: Node, a: Ref, b: Ref) -> Ref:
    """Lay both operands out as stacks of matrices, which for a convolution copies out its windows."""
    batch, rows, columns, summed = roles(*node.sources, *node.attributes)
    if rows and (not columns or rows[-1] > columns[-1]):  # the result's last axis should be a column
        a, b, rows, columns = b, a, columns, rows
    stack, height, width = (prod(node.shape[axis] for axis in axes) for axes in (batch, rows, columns))
    larger = max(a, b, key=lambda operand: (operand.block.memory is not None, operand.size))
    summed.sort(key=lambda axis: -abs(larger.strides[axis]))
    depth = prod(a.shape[axis] for axis in summed)
    out = tape.new([node.shape[axis] for axis in batch + rows + columns], np.float32)
    tape.call(
        np.matmul,
        _matrices(tape, a, [batch, rows, summed], (stack, height, depth)),
        _matrices(tape, b, [batch, summed, columns], (stack, depth, width)),
        tape.reshape(out, (stack, height, width)),
    )
    strides = dict(zip(batch + rows + columns, out.strides, strict=True))
    return out._replace(shape=node.shape, strides=tuple(strides.get(axis, 0) for axis in range(node.rank)))


def _matrices(tape: Tape, x: Ref, groups: list[list[int]], shape: tuple[int, int, int]) -> Ref:
    ordered = x.transposed([axis for group in groups for axis in group])
    view = ordered.reshaped(shape)
    if view is not None and any(
        view.strides[i] == 1 and view.strides[j] >= shape[i] for i, j in [(1, 2), (2, 1)]
    ):
        return view
    return tape.reshape(tape.dense(ordered), shape)
