"""The values that ONNX allows an index or a length. It refuses any other, where WebNN would clamp it."""

from typing import NamedTuple

import numpy as np

from .types import Array


class Limit(NamedTuple):
    sizes: tuple[int, ...]  # of the axis, or of one for each coordinate in turn
    of_lengths: bool = False

    def check(self, subject: str, array: Array) -> None:
        values, sizes = array.reshape(-1, len(self.sizes)), np.array(self.sizes)
        inside = (values >= 0) & (values <= sizes) if self.of_lengths else (values >= -sizes) & (values < sizes)
        if not inside.all():
            row, column = np.argwhere(~inside)[0]
            noun, verb = ("length", "measures") if self.of_lengths else ("index", "indexes")
            raise ValueError(
                f"{subject} holds the {noun} {values[row, column]}, but what it {verb} has {sizes[column]} entries"
            )
