"""The calls for each core op."""

from collections.abc import Sequence

import numpy as np

from ..ir.node import (
    Concat,
    Contract,
    Iota,
    Mask,
    Node,
    Overwrite,
    Pad,
    Pointwise,
    Reduce,
    Reshape,
    Scalar,
    Scan,
    Scatter,
    Take,
    View,
)
from .contraction import contract
from .packing import Array, numpy_type
from .pointwise import assign, lower_pointwise
from .reduction import reduce, scan
from .refs import Ref, existing, filled
from .tape import Tape


def lower(tape: Tape, node: Node, sources: Sequence[Ref]) -> Ref:
    """Record the calls that compute a node, and return where its values will be."""
    dtype = numpy_type(node.data_type)
    match node, sources:
        case Pointwise(), _:
            return lower_pointwise(tape, node, sources)
        case Scalar(), _:
            return filled(node.value, dtype, node.shape)
        case Iota(), _:
            return existing(np.arange(node.size, dtype=dtype))
        case Reshape(), (x,):
            return tape.reshape(x, node.shape)
        case View(), (x,):
            strides = tuple(step and step * x.strides[axis] for axis, step in node.moves)
            return x.box(node.starts, x.shape)._replace(shape=node.shape, strides=strides)
        case Contract(), (a, b):
            return contract(tape, a, b, node.depth)
        case Reduce(), (x,):
            return reduce(tape, node.combiner, x, node.axes)
        case Pad(), (x,):
            return _pad(tape, x, node.before, filled(node.fill, dtype, node.shape))
        case Mask(), (x, sizes):
            masked = tape.new(node.shape, dtype, x.in_memory_order())
            tape.call(mask, x, node.axis, sizes, node.slot, node.fill, masked)
            return masked
        case Overwrite(), (state, _, _):
            tape.call(overwrite, *sources)
            return state

    out = tape.new(node.shape, dtype)
    match node, sources:
        case Concat(), parts:
            start = 0
            for part in parts:
                assign(tape, part, out.cut([node.axis], [slice(start, start + part.shape[node.axis])]))
                start += part.shape[node.axis]
        case Take(), (x, indices):
            tape.call(np.take, tape.dense(x), indices, node.axis, out, "clip")
        case Scatter(), _:
            tape.call(scatter, *sources, out)
        case Scan(), (x,):
            tape.call(scan, x, node.axis, out)
        case _:
            raise AssertionError(f"{node} is not a core op")
    return out


def scatter(x: Array, indices: Array, updates: Array, out: Array) -> None:
    np.copyto(out, x)
    overwrite(out, indices, updates)


def overwrite(x: Array, indices: Array, updates: Array) -> None:
    x[np.clip(indices, 0, len(x) - 1)] = updates


def mask(x: Array, axis: int, sizes: Array, slot: int, fill: float, out: Array) -> None:
    x, out, size = x.swapaxes(0, axis), out.swapaxes(0, axis), sizes[slot]
    out[:size], out[size:] = x[:size], fill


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
