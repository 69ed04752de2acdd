"""Turn what a caller passes into a tensor's packed bytes, and those back into arrays.

NumPy is imported only when an array is really at hand, since a page loads it only for the NumPy backend.
"""

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING, Any

from ..host.data import Bytes, PageBytes
from ..ir.types import BITS, DataType, Descriptor, Shape, bounds, is_float
from ..ops import arguments
from ..ops.limits import STORABLE, check_size

if TYPE_CHECKING:
    from numpy.typing import NDArray

_RAW = (bytes, bytearray, memoryview, PageBytes)


def describe(data_type: object, shape: object) -> Descriptor:
    """Check a caller's type and shape."""
    descriptor = Descriptor(
        arguments.one_of(data_type, "data_type", STORABLE.data_types),
        arguments.sequence(shape, "shape", arguments.unsigned),
    )
    check_size(*descriptor, "the tensor")
    return descriptor


def constant_data(data: Any, data_type: object, shape: Sequence[int] | None) -> tuple[Descriptor, Bytes]:
    """Pack a constant. An array can supply its own type and shape."""
    if isinstance(data, _RAW):
        if data_type is None or shape is None:
            raise TypeError("raw bytes need data_type and shape")
    else:
        array = _as_array(data)
        if data_type is None and isinstance(data, list | tuple | range | int | float) and not hasattr(data, "dtype"):
            raise TypeError(f"the data is a Python {type(data).__name__}, which is no WebNN type: give data_type")
        if data_type is None and array.dtype.name not in BITS:
            raise TypeError(
                f"the data is {array.dtype.name}, which is no WebNN type: pass an array of {', '.join(list(BITS)[:8])}"
            )
        data_type, shape = data_type or array.dtype.name, array.shape if shape is None else shape
    descriptor = describe(data_type, shape)
    if isinstance(data, PageBytes):
        _check_view(data.view, descriptor.data_type)
    return descriptor, pack(data, descriptor)


def pack(data: Any, descriptor: Descriptor) -> Bytes:
    """Return the bytes of a tensor's worth of data, which may share memory with it."""
    if not isinstance(data, _RAW):
        return _pack_array(data, descriptor)
    raw = data if isinstance(data, PageBytes) else _flat(memoryview(data))
    if len(raw) != descriptor.byte_length:
        raise TypeError(f"the data has {len(raw)} bytes, but {descriptor} takes {descriptor.byte_length}")
    return raw


def shape_of(data: Any) -> Shape:
    """Give the shape of an array or a list."""
    if isinstance(data, _RAW):
        raise TypeError("raw bytes have no shape, which a named dimension needs: pass an array")
    return _as_array(data).shape


def _flat(view: memoryview) -> memoryview:
    return view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())


def unpack(data: Bytes, descriptor: Descriptor) -> "NDArray[Any]":
    """Return an array over freshly read bytes. A 4-bit type comes as one 8-bit element a value."""
    from ..cpu.packing import from_packed

    own = data.array.to_memoryview() if isinstance(data, PageBytes) else data
    return from_packed(own, descriptor.data_type, descriptor.shape)


def destination(target: Any, descriptor: Descriptor) -> Bytes:
    """Check a buffer that is to receive a tensor's bytes."""
    if not isinstance(target, PageBytes):
        if hasattr(target, "dtype") and (target.dtype.name != descriptor.data_type or not target.dtype.isnative):
            raise TypeError(f"output_data is {target.dtype}, but the tensor is {descriptor.data_type}")
        view = memoryview(target)
        if view.readonly or not view.c_contiguous:
            raise TypeError("output_data must be writable and C-contiguous")
        target = view.cast("B")
    if len(target) < descriptor.byte_length:
        raise TypeError(f"output_data has {len(target)} bytes, but {descriptor} takes {descriptor.byte_length}")
    checked: Bytes = target
    return checked


def copy_into(target: Bytes, data: Bytes) -> None:
    if not isinstance(target, PageBytes):
        target[: len(data)] = bytes(data) if isinstance(data, PageBytes) else data
    elif isinstance(data, PageBytes) and len(target) >= len(data):
        target.array.set(data.array)
    else:
        raise TypeError("output_data was detached or shrunk during the read")


def _check_view(view: str, data_type: DataType) -> None:
    own = {"int64": "BigInt64", "uint64": "BigUint64"}.get(data_type, data_type.capitalize()) + "Array"
    allowed = {"Uint8Array", own if BITS[data_type] > 4 else "Uint8Array"}
    if data_type == "float16":
        allowed.add("Uint16Array")
    if view and view not in allowed:
        raise TypeError(f"the data is a {view}, but {data_type} needs a buffer or a {' or '.join(sorted(allowed))}")


def _as_array(data: Any) -> "NDArray[Any]":
    import numpy as np

    if hasattr(data, "data_type"):  # NumPy would read a tensor back, and block an `_async` call to do so.
        raise TypeError(f"the data must be numbers or bytes, not {data!r}")
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise TypeError(f"the data is not a rectangular array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"the data must be numbers or bytes, not {type(data).__name__} of {array.dtype}")
    return array


def _pack_array(data: Any, descriptor: Descriptor) -> memoryview:
    import numpy as np

    from ..cpu.packing import numpy_type, to_packed

    array, (data_type, shape) = _as_array(data), descriptor
    wanted = numpy_type(data_type)
    if array.shape not in (shape, (prod(shape),)):
        raise TypeError(f"the data has shape {list(array.shape)}, but the tensor is {descriptor}")
    if hasattr(data, "dtype") and array.dtype.name != wanted.name:
        raise TypeError(f"the data is {array.dtype.name}, but the tensor is {data_type}: use .astype('{wanted}')")
    if not is_float(data_type) and (array.dtype.name != wanted.name or BITS[data_type] == 4):
        if not hasattr(data, "dtype"):  # NumPy makes floats of a list that mixes small and huge integers
            array = np.array(data, dtype=object)
        low, high = bounds(data_type)
        if array.min() < low or array.max() > high or np.any(array % 1 != 0):
            raise TypeError(f"{data_type} holds integers from {low} to {high}, and the data has other values")
    with np.errstate(over="ignore"):
        return to_packed(np.ascontiguousarray(array, wanted), data_type).data
