"""Reductions and running sums."""

from collections.abc import Sequence

import numpy as np

from .packing import Array
from .refs import Ref, slabs
from .tape import Tape

_COMBINERS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
# NumPy adds pairwise only along a contiguous axis. Elsewhere a float32 sum longer than this drifts.
_SERIAL_SUM = 4096
_SMALL_WINDOW = 16
_SHORT_ROW = 512  # up to which a sum needs no pairing to be accurate
_SCAN_SLAB = 2**14  # elements that a long running sum holds in float64 at once


def reduce(tape: Tape, combiner: str, x: Ref, axes: Sequence[int]) -> Ref:
    order = x.in_memory_order()
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    result = tape.new(shape, x.dtype, [axis for axis in order if axis not in axes])
    x, out = x.transposed(order), result.transposed(order)
    axes = tuple(place for place, axis in enumerate(order) if axis in axes)
    function, count = _COMBINERS[combiner], x.size // out.size
    float_sum = combiner == "add" and x.dtype.kind == "f"
    along_rows = x.contiguous and axes[0] == len(order) - len(axes)

    pairwise = float_sum and along_rows and count > _SMALL_WINDOW
    if count <= _SMALL_WINDOW < out.size:  # NumPy's own inner loop would run along the window
        total, *others = (x.cut(axes, place) for place in slabs([x.shape[axis] for axis in axes], 1))
        for other in others:
            tape.call(binary, function, total, other, out)
            total = out
    elif float_sum and not pairwise and count > _SERIAL_SUM:
        total = tape.new(out.shape, np.float64)
        tape.call(function.reduce, x, axes, np.float64, total, True)
        tape.call(np.copyto, out, total, "same_kind")
    elif pairwise and count <= _SHORT_ROW:
        tape.call(sum_rows, tape.reshape(x, [out.size, count]), tape.reshape(out, [out.size]))
    else:
        tape.call(function.reduce, x, axes, out.dtype, out, True)
    return result


def binary(function: np.ufunc, a: Array, b: Array, out: Array) -> None:
    function(a, b, out=out)


def sum_rows(x: Array, out: Array) -> None:
    """einsum has vector loops, and less overhead for a row than np.add.reduce."""
    np.einsum("ij->i", x, out=out)


def scan(x: Array, axis: int, out: Array) -> None:
    if x.dtype.kind != "f" or x.shape[axis] <= _SERIAL_SUM:
        np.cumsum(x, axis, out.dtype, out)
        return
    x, out = x.swapaxes(0, axis), out.swapaxes(0, axis)
    carried = np.zeros(x.shape[1:])
    for (part,) in slabs([len(x)], _SCAN_SLAB // carried.size):
        sums = np.cumsum(x[part], 0, np.float64)
        sums += carried
        out[part], carried = sums, sums[-1]
