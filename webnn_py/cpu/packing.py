"""Arrays to and from a tensor's bytes. NumPy holds a 4-bit value in 8 bits; a tensor packs two, low one first."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..ir.types import BITS, DataType, Shape, byte_length

Array = NDArray[Any]


def numpy_type(data_type: DataType) -> np.dtype[Any]:
    return np.dtype(data_type[:-1] + "8" if BITS[data_type] == 4 else data_type)


def from_packed(data: Any, data_type: DataType, shape: Shape) -> Array:
    """View a buffer as an array. Only a 4-bit type is copied."""
    array = np.frombuffer(data, numpy_type(data_type))
    if BITS[data_type] == 4:
        packed, array = array, np.empty(prod(shape), array.dtype)
        unpack_nibbles(packed, array)
    return array.reshape(shape)


def to_packed(array: Array, data_type: DataType) -> Array:
    """Return the bytes of an array, as uint8."""
    data = array.ravel().view(np.uint8)
    if BITS[data_type] == 4:
        packed = np.empty(byte_length(data_type, data.size), np.uint8)
        pack_nibbles(data, packed)
        return packed
    return data


def unpack_nibbles(packed: Array, out: Array) -> None:
    """Give each 4-bit value a byte. Both vectors are int8 or both are uint8."""
    np.multiply(packed, 16, out=out[::2])
    out[1::2] = packed[: out.size // 2]
    out >>= 4


def pack_nibbles(x: Array, out: Array) -> None:
    """Undo `unpack_nibbles`."""
    np.bitwise_and(x[::2], 15, out=out)
    out[: x.size // 2] |= x[1::2] << 4
