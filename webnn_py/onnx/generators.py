"""The operators that make a tensor from a few numbers, for when those follow an open size. Else the host runs them."""

from collections.abc import Callable

import numpy as np

from webnn_py.api.tracing import Size

from .tensor import Tensor
from .types import STORAGE, Array


def _filled(shape: Tensor, value: Array | None = None) -> Tensor | None:
    fill, sizes = shape.target.constant(np.zeros((), "float32") if value is None else value.reshape(())), shape.numbers
    if fill.dtype.name not in STORAGE or not any(isinstance(size, Size) for size in sizes) or min(sizes) < 0:
        return None
    return fill.expand(*sizes) if all(sizes) else fill.emptied(*sizes)


def _counted(start: Tensor, limit: Tensor, delta: Tensor) -> Tensor | None:
    numbers = [x.numbers[0] for x in (start, limit, delta)]
    if start.dtype.name not in ("int32", "int64", "float32") or any(isinstance(x, float) and x % 1 for x in numbers):
        return None
    first, end, step = (int(x) if isinstance(x, float) else x for x in numbers)
    if not step or not all(-(2**24) < x < 2**24 for x in (first, end)):  # within which any of those types is exact
        return None
    count = max(-((first - end) // step), 0)
    return start.target.counted(count, first, step, start.dtype) if count else start.emptied(0)


# Each returns None where the sizes have to be pinned after all.
OPEN_GENERATORS: dict[str, Callable[..., Tensor | None]] = {"ConstantOfShape": _filled, "Range": _counted}
