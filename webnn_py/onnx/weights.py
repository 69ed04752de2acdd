"""A model's constants, and the two ways in which they reach a builder: copied into it, or shared through a context."""

from collections.abc import Callable
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from webnn_py import MLContext, MLGraphBuilder, MLOperand, MLTensor

from . import extras
from .types import Array, storage, stored

SMALL = 1024  # elements: a constant up to this size stays on the host too, where shape arithmetic may read it


class Weight:
    """An initializer, or the value of a Constant node."""

    def __init__(self, array: Array) -> None:
        self.dtype, self.shape = array.dtype, array.shape
        self._array: Array | Callable[[Weight], Array] = array  # or, once it is released, the way to get it back
        self._needed_on_host = array.size <= SMALL

    def read(self) -> Array:
        """Return the values for work on the host, which every later set of shapes is likely to repeat."""
        self._needed_on_host = True
        return self._values()

    def contents(self, as_nibbles: bool) -> tuple[Any, dict[str, Any]]:
        """Return the data and the descriptor of a WebNN constant. As nibbles, each byte is two uint4 values."""
        if as_nibbles:
            packed = np.ascontiguousarray(self._values()).data
            return packed, {"data_type": "uint4", "shape": [*self.shape[:-1], 2 * self.shape[-1]]}
        return stored(self._values()), {"data_type": storage(self.dtype), "shape": self.shape}

    def release(self, recover: "Callable[[Weight], Array]") -> None:
        """Drop the host's copy, unless the host computes with it. Other inputs may yet take a branch that does."""
        if not self._needed_on_host:
            self._array = recover

    def _values(self) -> Array:
        if callable(self._array):
            self._array = self._array(self)
        return self._array


class Placement(Protocol):
    def __call__(self, builder: MLGraphBuilder, weight: Weight, as_nibbles: bool, /) -> MLOperand: ...


def copied(builder: MLGraphBuilder, weight: Weight, as_nibbles: bool) -> MLOperand:
    """Give the builder its own copy of a weight."""
    data, descriptor = weight.contents(as_nibbles)
    return builder.constant(data, **descriptor)


class SharedWeights:
    """Uploads each weight once, for all the graphs of a model."""

    def __init__(self, context: MLContext) -> None:
        self._context = context
        self._tensors: WeakKeyDictionary[Weight, dict[bool, MLTensor]] = WeakKeyDictionary()

    def __call__(self, builder: MLGraphBuilder, weight: Weight, as_nibbles: bool) -> MLOperand:
        if all(size == 1 for size in weight.shape):  # the compiler treats a copied one as a number
            return copied(builder, weight, as_nibbles)
        if as_nibbles not in self._tensors.get(weight, ()):
            data, descriptor = weight.contents(as_nibbles)
            self._tensors.setdefault(weight, {})[as_nibbles] = self._context.create_constant_tensor(data, **descriptor)
        return builder.constant(self._tensors[weight][as_nibbles])

    def release_host_copies(self) -> None:
        for weight in self._tensors:
            weight.release(self._download)

    def release_tensors(self) -> None:
        """Once the last graph is built, free the weights of which it keeps only a repacked copy."""
        self._tensors.clear()

    def _download(self, weight: Weight) -> Array:
        """A constant tensor cannot be read, but a graph can copy it."""
        as_nibbles, tensor = next(iter(self._tensors[weight].items()))
        builder = MLGraphBuilder(self._context)
        constant = builder.constant(tensor)
        copy = extras.widen_nibbles(builder, constant) if "int4" in tensor.data_type else builder.identity(constant)
        values: Array = self._context.compute(builder.build({"copy": copy}), {})["copy"]
        return (values[..., ::2] + 16 * values[..., 1::2] if as_nibbles else values).astype(weight.dtype)
