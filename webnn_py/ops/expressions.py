"""What Python's operators mean on operands: NumPy's meaning as builder calls, or else a refusal."""

import operator
from collections.abc import Callable, Sequence
from math import inf
from numbers import Integral, Real
from typing import Any

from ..errors import blamed
from ..ir.types import DataType, bounds, cast_number, is_float

# Each builder method, with the name of NumPy's function for it, and the operator on nodes if there is one.
_OPERATIONS: dict[str, tuple[str, Callable[..., Any] | None]] = {
    "add": ("add", operator.add),
    "sub": ("subtract", operator.sub),
    "mul": ("multiply", operator.mul),
    "div": ("divide", operator.truediv),
    "pow": ("power", None),
    "matmul": ("matmul", None),
    "neg": ("negative", operator.neg),
    "abs": ("absolute", operator.abs),
    "equal": ("equal", None),
    "not_equal": ("not_equal", None),
    "lesser": ("less", operator.lt),
    "lesser_or_equal": ("less_equal", operator.le),
    "greater": ("greater", operator.gt),
    "greater_or_equal": ("greater_equal", operator.ge),
    "logical_and": ("bitwise_and", None),
    "logical_or": ("bitwise_or", None),
    "logical_xor": ("bitwise_xor", None),
    "logical_not": ("invert", None),
}
BY_UFUNC = {ufunc: name for name, (ufunc, _) in _OPERATIONS.items()}
IN_CORE = {name: on_nodes for name, (_, on_nodes) in _OPERATIONS.items() if on_nodes}


def is_data(value: Any) -> bool:
    """Whether it is a number, a NumPy scalar or an array. Telling needs no import of NumPy."""
    return isinstance(value, Real) or (hasattr(type(value), "dtype") and hasattr(type(value), "ndim"))


def call(builder: Any, name: str, values: Sequence[Any]) -> Any:
    """Call a builder's method, with a constant of the operand's type for the number or array beside it."""
    data_type = next(x.data_type for x in values if hasattr(x, "data_type"))
    try:
        _check_meaning(name, values, data_type)
        operands = [x if hasattr(x, "data_type") else _constant(builder, x, data_type) for x in values]
    except TypeError as error:
        raise blamed(error, name) from None
    return _matmul(builder, *operands) if name == "matmul" else getattr(builder, name)(*operands)


def _check_meaning(name: str, operands: Sequence[Any], data_type: DataType) -> None:
    """Refuse what the builder would compute, but not as NumPy does."""
    if any(isinstance(x, list | tuple) for x in operands):
        raise TypeError("a list has no data type: make it an array, or call constant()")
    if name == "div" and not is_float(data_type):
        raise TypeError(f"/ needs floats, not {data_type}: cast() first, or call div(), which truncates")
    if name == "pow" and not is_float(data_type) and is_data(operands[1]) and _any(operands[1] < 0):
        raise TypeError(f"a negative power of {data_type} is a fraction: cast() first")
    if name.startswith("logical") and any(is_data(x) and _any((x != 0) & (x != 1)) for x in operands):
        raise TypeError("&, | and ^ combine truth values, not bits, so they take only 0 and 1")


def _any(truths: Any) -> bool:
    return truths if isinstance(truths, bool) else bool(truths.any())


def _constant(builder: Any, value: Any, data_type: DataType) -> Any:
    if getattr(value, "ndim", 0):
        return builder.constant(value, data_type=data_type)
    return builder.constant(data_type, _held(value.item() if hasattr(value, "item") else value, data_type))


def _held(value: Any, data_type: DataType) -> float:
    """Check that the type holds a number. A float may round, but not to zero or infinity."""
    if not isinstance(value, Real):
        raise TypeError(f"{value!r} is not a real number")
    number: float = int(value) if isinstance(value, Integral) else float(value)
    held = cast_number(number, data_type)
    if is_float(data_type):
        if abs(held) in (0, inf) and held != number:
            raise TypeError(f"{data_type} cannot hold {value}, which would become {held}")
    elif held != number:
        low, high = bounds(data_type)
        raise TypeError(f"{data_type} holds integers from {low} to {high}, not {value}: cast() the operand first")
    return held


def _matmul(builder: Any, a: Any, b: Any) -> Any:
    """A vector is a row on the left and a column on the right, and that axis is left out of the result."""
    left = builder.unsqueeze(a, [0]) if a.rank == 1 else a
    right = builder.unsqueeze(b, [1]) if b.rank == 1 else b
    product = builder.matmul(left, right)
    if left is a and right is b:
        return product
    if product.rank is None:
        raise blamed(TypeError("a vector cannot be multiplied with an operand whose rank is open"), "matmul")
    added = [axis for axis, vector in enumerate((a, b), product.rank - 2) if vector.rank == 1]
    return builder.squeeze(product, axes=added)
