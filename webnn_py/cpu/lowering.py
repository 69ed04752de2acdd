"""The NumPy calls for each core op."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from ..ir.movement import resized
from ..ir.node import Node
from ..ir.pointwise import POINTWISE
from .contraction import contract
from .packing import Array, numpy_type
from .pointwise import lower_pointwise
from .tape import Ref, Tape, existing

_COMBINERS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def lower(tape: Tape, node: Node, sources: Sequence[Ref]) -> Ref:
    """Record the calls that compute a node, and return where its values will be."""
    dtype = numpy_type(node.data_type)
    if node.op == "scalar":
        return existing(np.array(node.attributes[0], dtype))._replace(
            shape=node.shape, strides=(0,) * node.rank
        )
    if node.op == "iota":
        return existing(np.arange(node.size, dtype=dtype))
    x = sources[0]
    if node.op == "reshape":
        return tape.reshape(x, node.shape)
    if node.op == "view":
        moves, starts = node.attributes
        strides = tuple(step and step * x.strides[axis] for axis, step in moves)
        return x.box(starts, x.shape)._replace(shape=node.shape, strides=strides)
    if node.op == "contract":
        return contract(tape, node, *sources)

    out = tape.new(node.shape, dtype)
    match node.op, node.attributes:
        case op, _ if op in POINTWISE:
            lower_pointwise(tape, node, sources, out)
        case "pad", (before, value):
            tape.call(np.copyto, out, dtype.type(value))
            tape.call(np.copyto, out.box(before, x.shape), x)
        case "concat", (axis,):
            for part, start in zip(
                sources, accumulate((s.shape[axis] for s in sources), initial=0), strict=False
            ):
                tape.call(np.copyto, out.box(resized((0,) * node.rank, axis, start), part.shape), part)
        case "take", (axis,):
            tape.call(np.take, tape.dense(x), sources[1], axis, out, "clip")
        case "scatter", _:
            tape.call(scatter, *sources, out)
        case "reduce", (combiner, axes):
            _reduce(tape, _COMBINERS[combiner], x, axes, out)
        case "scan", (axis,):
            tape.call(scan, x, axis, out)
        case _:
            raise NotImplementedError(f"{node.op} is not a core op")
    return out


def scatter(x: Array, indices: Array, updates: Array, out: Array) -> None:
    np.copyto(out, x)
    out[np.clip(indices, 0, len(x) - 1)] = updates


def scan(x: Array, axis: int, out: Array) -> None:
    if x.dtype.kind == "f" and x.shape[axis] > _SERIAL_SUM:
        np.copyto(out, np.cumsum(x, axis, np.float64), "same_kind")
    else:
        np.cumsum(x, axis, out.dtype, out)


# NumPy adds pairwise only along a contiguous axis. Elsewhere a float32 sum longer than this drifts.
_SERIAL_SUM = 4096
_SMALL_WINDOW = 16


def _reduce(tape: Tape, combiner: np.ufunc, x: Ref, axes: tuple[int, ...], out: Ref) -> None:
    count = x.size // out.size
    if count <= _SMALL_WINDOW < out.size:  # NumPy's own inner loop would run along the window
        window = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
        total, *others = (x.box(position, out.shape) for position in np.ndindex(*window))
        for other in others:
            tape.call(binary, combiner, total, other, out)
            total = out
        return
    pairwise = x.contiguous and all(size == 1 for size in out.shape[axes[0] :])
    drifts = combiner is np.add and x.dtype.kind == "f" and count > _SERIAL_SUM and not pairwise
    tape.call(combiner.reduce, x, axes, np.float64 if drifts else out.dtype, out, True)


def binary(function: np.ufunc, a: Array, b: Array, out: Array) -> None:
    function(a, b, out=out)
