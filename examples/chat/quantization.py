"""Put a checkpoint on a context, with its matrices rounded to 4 bits."""

from typing import NamedTuple

import numpy as np

from webnn_py import MLContext, MLTensor

from ..common import Array, Weights

BLOCK = 32
_LEVELS = 15


class Quantized(NamedTuple):
    """The arguments of `dequantize_linear` for a matrix [outputs, inputs], with a scale for each block of a row."""

    steps: MLTensor
    scales: MLTensor
    zero_points: MLTensor


def quantize(matrix: Array) -> tuple[Array, Array, Array]:
    """Spread sixteen levels over the range of each block. One of them is exactly zero."""
    blocks = matrix.astype(np.float32).reshape(len(matrix), -1, BLOCK)
    low, high = blocks.min(axis=2, keepdims=True, initial=0), blocks.max(axis=2, keepdims=True, initial=0)
    scales = np.where(high > low, (high - low) / _LEVELS, np.float32(1))
    zero_points = np.floor(0.5 - low / scales)
    steps = (np.floor(blocks / scales + 0.5) + zero_points).clip(0, _LEVELS)
    return steps.astype(np.uint8).reshape(matrix.shape), scales[..., 0], zero_points[..., 0].astype(np.uint8)


def upload(context: MLContext, weights: Weights) -> dict[str, MLTensor | Quantized]:
    """Make constant tensors, which any number of graphs can share."""
    constant = context.create_constant_tensor
    tensors: dict[str, MLTensor | Quantized] = {}
    for name, array in weights.items():
        if array.ndim == 1:
            tensors[name] = constant(array.astype(np.float32))
        elif array.shape[1] % BLOCK:
            raise ValueError(f"the rows of {name} have {array.shape[1]} weights, which is no multiple of {BLOCK}")
        else:
            steps, scales, zero_points = quantize(array)
            tensors[name] = Quantized(
                constant(steps, data_type="uint4"), constant(scales), constant(zero_points, data_type="uint4")
            )
    return tensors
