"""The calls for each core op."""

from collections.abc import Sequence

import numpy as np

from ..ir.node import Node
from ..ir.pointwise import POINTWISE
from .contraction import contract
from .packing import Array, numpy_type
from .pointwise import assign, lower_pointwise
from .reduction import reduce, scan
from .refs import Ref, existing, filled
from .tape import Tape


def lower(tape: Tape, node: Node, sources: Sequence[Ref]) -> Ref:
    """Record the calls that compute a node, and return where its values will be."""
    if node.op in POINTWISE or node.op == "clip":
        return lower_pointwise(tape, node, sources)
    dtype = numpy_type(node.data_type)
    match node.op, sources, node.attributes:
        case "scalar", _, (value,):
            return filled(value, dtype, node.shape)
        case "iota", _, _:
            return existing(np.arange(node.size, dtype=dtype))
        case "reshape", (x,), _:
            return tape.reshape(x, node.shape)
        case "view", (x,), (moves, starts):
            strides = tuple(step and step * x.strides[axis] for axis, step in moves)
            return x.box(starts, x.shape)._replace(shape=node.shape, strides=strides)
        case "contract", (a, b), (depth,):
            return contract(tape, a, b, depth)
        case "reduce", (x,), (combiner, axes):
            return reduce(tape, combiner, x, axes)
        case "pad", (x,), (before, value):
            return _pad(tape, x, before, filled(value, dtype, node.shape))

    out = tape.new(node.shape, dtype)
    match node.op, sources, node.attributes:
        case "concat", parts, (axis,):
            start = 0
            for part in parts:
                assign(tape, part, out.cut([axis], [slice(start, start + part.shape[axis])]))
                start += part.shape[axis]
        case "take", (x, indices), (axis,):
            tape.call(np.take, tape.dense(x), indices, axis, out, "clip")
        case "scatter", _, _:
            tape.call(scatter, *sources, out)
        case "scan", (x,), (axis,):
            tape.call(scan, x, axis, out)
        case _:
            raise NotImplementedError(f"{node.op} is not a core op")
    return out


def scatter(x: Array, indices: Array, updates: Array, out: Array) -> None:
    np.copyto(out, x)
    out[np.clip(indices, 0, len(x) - 1)] = updates


def _pad(tape: Tape, x: Ref, before: Sequence[int], fill: Ref) -> Ref:
    """Fill the borders axis by axis, and copy `x` into what is left."""
    same_axes = [size > 1 for size in x.shape] == [size > 1 for size in fill.shape]
    inside = out = tape.new(fill.shape, x.dtype, x.in_memory_order() if same_axes else None)
    for axis in out.in_memory_order():
        kept = slice(before[axis], before[axis] + x.shape[axis])
        for border in (slice(0, kept.start), slice(kept.stop, out.shape[axis])):
            if border.start < border.stop:
                part = inside.cut([axis], [border])
                assign(tape, fill._replace(shape=part.shape), part)
        inside = inside.cut([axis], [kept])
    assign(tape, x, inside)
    return out
