"""Arrays to and from a tensor's bytes. NumPy holds a 4-bit value in 8 bits; a tensor packs two, low one first."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..ir.types import BITS, DataType, Shape

Array = NDArray[Any]


def numpy_type(data_type: DataType) -> np.dtype[Any]:
    return np.dtype(data_type[:-1] + "8" if BITS[data_type] == 4 else data_type)


def from_packed(data: Any, data_type: DataType, shape: Shape) -> Array:
    """View a buffer as an array. Only a 4-bit type is copied."""
    array = np.frombuffer(data, numpy_type(data_type))
    if BITS[data_type] == 4:
        array = (np.stack([array << 4, array], axis=1) >> 4).ravel()[: prod(shape)]
    return array.reshape(shape)


def to_packed(array: Array, data_type: DataType) -> Array:
    """Return the bytes of an array, as uint8."""
    data = array.ravel().view(np.uint8)
    if BITS[data_type] == 4:
        packed = data[::2] & 15
        packed[: data.size // 2] |= data[1::2] << 4
        return packed
    return data
