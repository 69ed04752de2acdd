"""The values that ONNX allows an index, a length or a start. It refuses any other, where WebNN would clamp it."""

from typing import Literal, NamedTuple

import numpy as np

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
    def ends(self) -> tuple[Array, Array]:
        """The lowest and the highest value of each coordinate. An index may count from the end."""
        sizes = np.array(self.sizes)
        return (-sizes, sizes - 1) if self.kind == "index" else (np.zeros_like(sizes), sizes)

    def check(self, subject: str, array: Array) -> None:
        values, (lowest, highest) = array.reshape(-1, len(self.sizes)), self.ends
        outside = (values < lowest) | (values > highest)
        if outside.any():
            row, column = np.argwhere(outside)[0]
            bound = _BOUNDS[self.kind].format(self.sizes[column])
            raise OutOfRangeError(f"{subject} holds the {self.kind} {values[row, column]}, but {bound}")

    def fault(self, node: str) -> str:
        """Word the error for a value that only the device has seen."""
        bound = _BOUNDS[self.kind].format(" by ".join(map(str, self.sizes)))
        return f"node {node!r}: its {self.kind} is out of range: {bound}"
