"""Refuse a result that is too large for WebNN, before the host has allocated anything for it."""

from collections.abc import Sequence
from math import prod

from webnn_py import NotSupportedError

from .host import GENERATORS
from .types import DType

LARGEST_BYTES = 2**31 - 1  # every context's max_tensor_byte_length

# A few numbers can give these a result of any size, for which the host would hold values or positions.
GROWING = GENERATORS | {"Col2Im", "DFT", "Expand", "EyeLike", "OneHot", "Pad", "Resize", "STFT", "Tile", "Where"}
# Where a size is open, these hold nothing on the host, and the builder's own limit is enough.
GROWING_ON_DEVICE = {"Expand", "Pad", "Resize", "Tile", "Where"}


def check_size(dtype: DType, shape: Sequence[int]) -> None:
    if (size := prod(shape) * dtype.itemsize) > LARGEST_BYTES:
        raise NotSupportedError(f"{dtype} {list(shape)} takes {size} bytes, but a tensor may have {LARGEST_BYTES}")
