"""Data types, and how a Python number becomes a value of one."""

import math
import struct
from typing import Any, Literal, NamedTuple, Protocol

DataType = Literal["float32", "float16", "int32", "uint32", "int64", "uint64", "int8", "uint8", "int4", "uint4"]
Shape = tuple[int, ...]

BITS: dict[DataType, int] = {
    "float32": 32,
    "float16": 16,
    "int32": 32,
    "uint32": 32,
    "int64": 64,
    "uint64": 64,
    "int8": 8,
    "uint8": 8,
    "int4": 4,
    "uint4": 4,
}
_FLOAT_FORMATS = {"float32": "<f", "float16": "<e"}


class Array(Protocol):
    """An array or a NumPy scalar, for annotations that cannot import NumPy."""

    def __array__(self) -> Any: ...


class Descriptor(NamedTuple):
    """A tensor's type and shape. At the edge of a graph with named dimensions, it has those of `MLOperand`."""

    data_type: DataType
    shape: Shape

    def __str__(self) -> str:
        return f"{self.data_type} {'of open rank' if self.shape is None else list(self.shape)}"

    @property
    def byte_length(self) -> int:
        return byte_length(self.data_type, math.prod(self.shape))


def is_float(data_type: DataType) -> bool:
    return data_type in _FLOAT_FORMATS


def is_signed_integer(data_type: DataType) -> bool:
    return data_type.startswith("int")


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def byte_length(data_type: DataType, count: int) -> int:
    """Return the size of `count` packed elements."""
    return (count * BITS[data_type] + 7) // 8


def bounds(data_type: DataType) -> tuple[float, float]:
    """Return the lowest and the highest value of the type."""
    if is_float(data_type):
        return -math.inf, math.inf
    span = 1 << BITS[data_type]
    return (-span // 2, span // 2 - 1) if is_signed_integer(data_type) else (0, span - 1)


def cast_number(value: float, data_type: DataType) -> float:
    """Round to the nearest float, or truncate and saturate to an integer, with NaN as 0."""
    if is_float(data_type):
        try:
            return from_bytes(struct.pack(_FLOAT_FORMATS[data_type], float(value)), data_type)
        except OverflowError:
            return math.inf if value > 0 else -math.inf
    low, high = bounds(data_type)
    return 0 if value != value else int(min(max(value, low), high))


def from_bytes(data: bytes, data_type: DataType) -> float:
    """Decode one element."""
    if is_float(data_type):
        return float(struct.unpack(_FLOAT_FORMATS[data_type], data)[0])
    value = int.from_bytes(data, "little") % (1 << BITS[data_type])
    return value - (1 << BITS[data_type]) if value > bounds(data_type)[1] else value
