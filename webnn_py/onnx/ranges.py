"""The values that ONNX allows an index, a length or a start. It refuses any other, where WebNN would clamp it."""

from typing import Literal, NamedTuple

import numpy as np

from webnn_py.api.tracing import Sizes, size_at

from .types import Array

Kind = Literal["index", "length", "start"]

_BOUNDS = {
    "index": "what it indexes has {} entries",
    "length": "what it measures has {} entries",
    "start": "the last start that fits is {}",
}


class OutOfRangeError(ValueError):
    """A fault of a run's inputs, and not a want of support."""


class Range(NamedTuple):
    sizes: tuple[int, ...]  # of the axis, or of one for each coordinate in turn
    kind: Kind

    @property
    def ends(self) -> tuple[list[int], list[int]]:
        """The lowest and the highest value of each coordinate. An index may count from the end."""
        if self.kind == "index":
            return [-size for size in self.sizes], [size - 1 for size in self.sizes]
        return [0] * len(self.sizes), list(self.sizes)

    def at(self, sizes: Sizes) -> "Range":
        """Give the range in one run."""
        return Range(tuple(size_at(size, sizes) for size in self.sizes), self.kind)

    def admits(self, *values: int) -> bool:
        """Tell whether these would suit every coordinate. An open size stays open."""
        return all(low <= value <= high for low, high in zip(*self.ends, strict=True) for value in values)

    def check(self, subject: str, array: Array) -> None:
        if not array.size or self.admits(int(array.min()), int(array.max())):
            return
        values, (lowest, highest) = array.reshape(-1, len(self.sizes)), np.array(self.ends, np.int64)
        outside = (values < lowest) | (values > highest)
        if outside.any():
            row, column = np.argwhere(outside)[0]
            bound = _BOUNDS[self.kind].format(int(self.sizes[column]))
            raise OutOfRangeError(f"{subject} holds the {self.kind} {values[row, column]}, but {bound}")

    def fault(self, node: str) -> str:
        """Word the error for a value that only the device has seen."""
        bound = _BOUNDS[self.kind].format(" by ".join(map(str, self.sizes)))
        return f"node {node!r}: its {self.kind} is out of range: {bound}"
