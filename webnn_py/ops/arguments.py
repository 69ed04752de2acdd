"""Check a Python argument against its annotation, as WebIDL does for a JavaScript one."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Protocol, Union, get_args, get_origin

from ..ir.node import Node
from ..ir.sizes import Size
from ..ir.types import Array, DataType
from .operand import MLOperand

# In an operator's signature `int` is WebIDL's unsigned long and `float` its finite double. These are the others.
Signed = Annotated[int, "long"]
MLNumber = Annotated[float, "MLNumber"]

Converter = Callable[[Any, str], Any]

_LARGEST_UNSIGNED = 2**32 - 1


class NumpyDataType(Protocol):
    """A `numpy.dtype`."""

    @property
    def isnative(self) -> bool: ...


DataTypeLike = DataType | NumpyDataType | type[Array]  # "float32", an array's dtype, or np.float32


class BigInt(int):
    """A JavaScript bigint. WebNN accepts one only for 64-bit types, where Python's own int suits any."""


def converter(annotation: Any) -> Converter:
    """Return a function of (value, name) that gives the value in its plain Python form, or raises TypeError."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation in _SIMPLE:
        return _SIMPLE[annotation]
    if origin is Literal:
        return lambda value, name: one_of(value, name, arguments)
    if origin is Sequence:
        item = converter(arguments[0])
        return partial(sequence, item=item)
    if origin in (Union, UnionType):
        first, *others = [converter(choice) for choice in arguments if choice is not NoneType]

        def either(value: Any, name: str) -> Any:
            if value is None and NoneType in arguments:
                return None
            return (others[0] if others and _is_sequence(value) else first)(value, name)

        return either
    raise NotImplementedError(f"an operator cannot take an argument of type {annotation}")


def is_numpy_type(value: Any) -> bool:
    """Whoever holds one has imported NumPy already."""
    if isinstance(value, str) or not (numpy := sys.modules.get("numpy")):
        return False
    return issubclass(value, numpy.generic) if isinstance(value, type) else isinstance(value, numpy.dtype)


def one_of(value: Any, name: str, choices: Sequence[str]) -> Any:
    if is_numpy_type(value):
        value = sys.modules["numpy"].dtype(value).name
    if not isinstance(value, str) or value not in choices:
        raise TypeError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    return value


def sequence(value: Any, name: str, item: Converter) -> tuple[Any, ...]:
    if item is unsigned and type(value) is list and set(map(type, value)) == {int}:  # as most shapes and axes are
        if min(value) >= 0 and max(value) <= _LARGEST_UNSIGNED:
            return tuple(value)
    elif not _is_sequence(value):
        raise TypeError(f"{name} must be a sequence, not {value!r}")
    return tuple(item(element, f"{name}[{index}]") for index, element in enumerate(value))


def unsigned(value: Any, name: str) -> int:
    return _integer(value, name, 0, _LARGEST_UNSIGNED)


def number(value: Any, name: str) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if isinstance(value, Integral):
        return value if isinstance(value, BigInt) else int(value)
    return float(value)


def instance(kind: type, description: str) -> Converter:
    def check(value: Any, name: str) -> Any:
        if not isinstance(value, kind):
            raise TypeError(f"{name} must be {description}, not {type(value).__name__}")
        return value

    return check


def _integer(value: Any, name: str, low: int, high: int) -> int:
    if type(value) is int and low <= value <= high:  # nearly always, and far quicker than asking an abstract class
        return value
    if isinstance(value, Size) and low <= value <= high:
        return value
    if not isinstance(value, Integral) or not low <= int(value) <= high:
        raise TypeError(f"{name} must be an integer from {low} to {high}, not {value!r}")
    return int(value)


def _finite(value: Any, name: str) -> float:
    result = number(value, name)
    if not abs(result) < 2**1024:
        raise TypeError(f"{name} must be finite, not {value!r}")
    return float(result)


def _is_sequence(value: Any) -> bool:
    if type(value) in (list, tuple):
        return True
    indexable = hasattr(value, "__getitem__") and hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0
    return indexable and not isinstance(value, str | Mapping)


boolean = instance(bool, "True or False")
text = instance(str, "a string")
operand = instance(MLOperand, "an MLOperand")

_SIMPLE: dict[Any, Converter] = {
    int: unsigned,
    Signed: lambda value, name: _integer(value, name, -(2**31), 2**31 - 1),
    float: _finite,
    MLNumber: number,
    DataTypeLike: lambda value, name: one_of(value, name, get_args(DataType)),
    bool: boolean,
    str: text,
    MLOperand: operand,
    Node: operand,  # as the standard operators say, which get the operand's node
}
