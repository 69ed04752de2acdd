"""Pointwise ops. A result keeps its operand's memory order, and takes its place if nothing reads that later."""

from collections.abc import Callable, Sequence
from functools import wraps

import numpy as np

from ..ir.node import Node, Pointwise
from ..ir.pointwise import COMPARISONS, HEADROOM, LARGEST_SHRUNK
from ..ir.types import BITS, is_float
from . import special
from .packing import Array, numpy_type
from .refs import Ref, merged_axes, slabs
from .tape import Tape

_SLAB = 2**16  # elements that a function of many passes takes at once, so that its temporaries stay in cache
_SHORT_ROW = 32  # elements up to which NumPy spends longer on reaching a row than on copying it


def lower_pointwise(tape: Tape, node: Pointwise, sources: Sequence[Ref]) -> Ref:
    whole = [x for x in sources if all(s or n == 1 for n, s in zip(x.shape, x.strides, strict=True))]
    order = whole[0].in_memory_order() if whole else [axis for axis, size in enumerate(node.shape) if size > 1]
    result = tape.new(node.shape, numpy_type(node.data_type), order)
    # NumPy answers with scalars, not arrays, unless there is an axis.
    *operands, out = (x.transposed(order) if order else tape.reshape(x, [1]) for x in (*sources, result))
    from_float = is_float(node.sources[-1].data_type)
    if node.op == "cast":
        _cast(tape, node, from_float, operands[0], out)
        return result
    if node.op in COMPARISONS:
        tape.call(_FUNCTIONS[node.op], *operands, out._replace(dtype=np.dtype(bool)))
        return result
    tape.call((_FUNCTIONS if from_float else _FOR_INTEGERS)[node.op], *operands, out)
    tape.allow_in_place(result, sources)
    return result


def assign(tape: Tape, x: Ref, out: Ref) -> None:
    """Copy `x` into an array of the same type and shape."""
    order = out.in_memory_order()
    x, out = x.transposed(order), out.transposed(order)
    axes = merged_axes(out, x)
    if len(axes) > 2 and axes[-1][1:] == (1, 1) and axes[-1][0] <= _SHORT_ROW:
        shape, out_strides, strides = zip(*axes, strict=True)
        row = np.dtype(f"V{shape[-1] * x.dtype.itemsize}")
        x, out = x._replace(shape=shape, strides=strides), out._replace(shape=shape, strides=out_strides)
        tape.call(copy_rows, x, out, row)
    else:
        tape.call(np.copyto, out, x)


def _cast(tape: Tape, node: Node, from_float: bool, x: Ref, out: Ref) -> None:
    if from_float and not is_float(node.data_type):
        tape.call(saturate, x, out)
    else:
        tape.call(np.copyto, out, x, "unsafe")
    if BITS[node.data_type] == 4:
        if from_float:
            tape.call(np.clip, out, *((-8, 7) if node.data_type == "int4" else (0, 15)), out)
        tape.call(np.left_shift, out, 4, out)
        tape.call(np.right_shift, out, 4, out)


def in_slabs(function: Callable[..., None]) -> Callable[..., None]:
    """Keep the temporaries of a function small, by giving it a part of its arrays at a time."""

    @wraps(function)
    def sliced(*arrays: Array) -> None:
        if arrays[0].size <= _SLAB:
            return function(*arrays)
        for slab in slabs(arrays[0].shape, _SLAB):
            function(*(array[slab] for array in arrays))
        return None

    return sliced


def copy(x: Array, out: Array) -> None:
    np.copyto(out, x)


def copy_rows(x: Array, out: Array, row: np.dtype[np.void]) -> None:
    """Copy each row as one element, which saves NumPy's overhead for a row."""
    np.copyto(out.view(row), x.view(row))


def maximum(a: Array, b: Array, out: Array) -> None:
    np.maximum(a, b, out=out)


def minimum(a: Array, b: Array, out: Array) -> None:
    np.minimum(a, b, out=out)


@in_slabs
def select(condition: Array, if_true: Array, if_false: Array, out: Array) -> None:
    """Choose by arithmetic on the bits. np.where branches, and is slow on a condition with no pattern."""
    bits = np.dtype(f"u{out.itemsize}")
    change = if_true.view(bits) ^ if_false.view(bits)
    change *= condition != 0
    np.bitwise_xor(if_false.view(bits), change, out=out.view(bits))


@in_slabs
def mean(plain: Array, shrunk: Array, count: Array, out: Array) -> None:
    fits = np.isfinite(plain)
    if fits.all():
        np.divide(plain, count, out=out)
    else:
        quotient = shrunk / count
        restored = quotient.clip(-LARGEST_SHRUNK, LARGEST_SHRUNK) * HEADROOM + quotient
        np.copyto(out, np.where(fits, plain / count, restored))


@in_slabs
def saturate(x: Array, out: Array) -> None:
    """Convert floats to integers. C leaves NaN and values out of range undefined."""
    limits, x = np.iinfo(out.dtype), x.astype(np.float32, copy=False)
    above = x >= np.float32(limits.max)
    np.copyto(out, np.where(above | np.isnan(x), 0, np.maximum(x, np.float32(limits.min))), "unsafe")
    np.copyto(out, limits.max, where=above)


@in_slabs
def divide_integers(a: Array, b: Array, out: Array) -> None:
    """Round towards zero, where NumPy rounds down."""
    np.floor_divide(a - np.fmod(a, b), b, out=out)


@in_slabs
def power_integers(a: Array, b: Array, out: Array) -> None:
    """Truncate a negative power, where NumPy raises."""
    negative = b < 0
    vanishes = negative & (np.abs(a) != 1)
    np.power(a, np.where(negative, b & 1, b), out=out)
    np.copyto(out, 0, where=vanishes)


_SAME_NAME = "equal less less_equal abs add floor ceil sqrt exp expm1 log log1p sin cos tan tanh"
_FUNCTIONS: dict[str, Callable[..., object]] = {
    **{op: getattr(np, op) for op in _SAME_NAME.split()},
    "neg": np.negative,
    "sub": np.subtract,
    "mul": np.multiply,
    "term": np.multiply,
    "div": np.divide,
    "ratio": np.divide,
    "pow": np.power,
    "round": np.rint,
    "max": maximum,
    "min": minimum,
    "clamp": np.ndarray.clip,
    "copy": copy,
    "select": select,
    "mean": mean,
    "erf": in_slabs(special.erf),
    "gelu": in_slabs(special.gelu),
}
_FOR_INTEGERS = _FUNCTIONS | {"div": divide_integers, "pow": power_integers}
