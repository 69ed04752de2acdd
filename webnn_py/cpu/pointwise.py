"""Pointwise ops on NumPy."""

from collections.abc import Callable, Sequence

import numpy as np

from ..ir.node import Node
from ..ir.pointwise import COMPARISONS
from ..ir.types import BITS, is_float
from . import special
from .packing import Array
from .tape import Ref, Tape


def lower_pointwise(tape: Tape, node: Node, sources: Sequence[Ref], out: Ref) -> None:
    from_float = is_float(node.sources[-1].data_type)
    if node.op in COMPARISONS:
        out = out._replace(dtype=np.dtype(bool))
    if node.op in _WITH_SCRATCH:
        tape.call(_WITH_SCRATCH[node.op], *sources, out, *(tape.new(out.shape, out.dtype) for _ in range(2)))
    elif node.op == "cast" and from_float and not is_float(node.data_type):
        tape.call(saturate, *sources, out)
    elif node.op == "cast":
        tape.call(np.copyto, out, *sources, "unsafe")
    else:
        tape.call(
            _FUNCTIONS[node.op] if from_float else _INTEGER.get(node.op, _FUNCTIONS[node.op]), *sources, out
        )
    if node.op == "cast" and BITS[node.data_type] == 4:
        if from_float:
            tape.call(np.clip, out, *((-8, 7) if node.data_type == "int4" else (0, 15)), out)
        tape.call(np.left_shift, out, 4, out)
        tape.call(np.right_shift, out, 4, out)


def copy(x: Array, out: Array) -> None:
    np.copyto(out, x)


def select(condition: Array, if_true: Array, if_false: Array, out: Array) -> None:
    np.copyto(out, np.where(condition, if_true, if_false))


def maximum(a: Array, b: Array, out: Array) -> None:
    np.maximum(a, b, out=out)


def minimum(a: Array, b: Array, out: Array) -> None:
    np.minimum(a, b, out=out)


def saturate(x: Array, out: Array) -> None:
    """Convert floats to integers. C leaves NaN and values out of range undefined."""
    limits, x = np.iinfo(out.dtype), x.astype(np.float32, copy=False)
    above = x >= np.float32(limits.max)
    np.copyto(out, np.where(above | np.isnan(x), 0, np.maximum(x, np.float32(limits.min))), "unsafe")
    np.copyto(out, limits.max, where=above)


def divide_integers(a: Array, b: Array, out: Array) -> None:
    """Round towards zero, where NumPy rounds down."""
    np.floor_divide(a - np.fmod(a, b), b, out=out)


def power_integers(a: Array, b: Array, out: Array) -> None:
    """Truncate a negative power, where NumPy raises."""
    negative = b < 0
    np.power(a, np.where(negative, b & 1, b), out=out)
    np.copyto(out, 0, where=negative & (np.abs(a) != 1))


_FUNCTIONS: dict[str, Callable[..., object]] = {
    **{
        op: getattr(np, op)
        for op in ["equal", "less", "less_equal", "abs", "add", "floor", "ceil", "sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tan", "tanh"]
    },
    "neg": np.negative,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "round": np.rint,
    "max": maximum,
    "min": minimum,
    "copy": copy,
    "select": select,
}
_INTEGER: dict[str, Callable[..., object]] = {"div": divide_integers, "pow": power_integers}
_WITH_SCRATCH = {"erf": special.erf, "gelu": special.gelu}
