"""ONNX's element types, which NumPy's stand for here, and the WebNN type that holds each."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from webnn_py import NotSupportedError

Array = NDArray[Any]
DType = np.dtype[Any]

_SAME = ("float32", "float16", "int32", "uint32", "int64", "uint64", "int8", "uint8", "int4", "uint4")
STORAGE: dict[str, Any] = {name: name for name in _SAME} | {"bool": "uint8", "bfloat16": "float32"}


def dtype_of(element_type: int) -> DType:
    """Return the type that ONNX gives this number."""
    try:
        return helper.tensor_dtype_to_np_dtype(element_type)
    except (KeyError, TypeError):
        raise NotSupportedError(f"ONNX has no element type {element_type}") from None


UINT4 = dtype_of(TensorProto.UINT4)


@cache
def storage(dtype: DType) -> Any:
    """Name the WebNN type that holds every value of this type."""
    if dtype.name not in STORAGE:
        raise NotSupportedError(f"WebNN has no type for {'strings' if dtype.kind in 'OSU' else dtype.name}")
    return STORAGE[dtype.name]


def stored(array: Array) -> Array:
    """Convert an array to what WebNN takes for it, where a 4-bit value fills an 8-bit element."""
    name = storage(array.dtype)
    return array.astype({"int4": "int8", "uint4": "uint8"}.get(name, name), copy=False)


def is_float(dtype: DType) -> bool:
    return "float" in dtype.name
