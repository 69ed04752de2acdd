"""WebNN has no empty tensors. But a result that is empty too, or that depends on nothing else, is known."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from webnn_py import NotSupportedError

from . import host
from .checks import only_if
from .graph import OnnxNode
from .tensor import Tensor
from .types import Array

Inputs = list[Tensor | None]

_STAND_IN = 12  # a size that the usual strides and blocks divide
_REFUSAL = "one of its inputs is empty but its result is not, and WebNN has no empty tensors"


def results(
    node: OnnxNode, inputs: Inputs, data: list[Tensor], translate: Callable[[Inputs], list[Tensor]]
) -> list[Array]:
    """Work out the results of a node that has an empty tensor among its `data`."""
    if node.op in host.SHAPE_ARITHMETIC:
        return _evaluated(node, inputs, data)
    if host.can_evaluate(node):
        with suppress(ValueError):  # ONNX's reference often fails on an empty tensor
            return _evaluated(node, inputs, data)
    try:
        with only_if(data[0].constant(False, bool)):
            once, twice = [
                translate([_grown(x, n * _STAND_IN) if x and x in data else x for x in inputs]) for n in (1, 2)
            ]
    except (TypeError, ValueError) as error:
        raise NotSupportedError(f"an input is empty, and with a size of {_STAND_IN} in place of 0: {error}") from None
    return [_extrapolated(*pair) for pair in zip(once, twice, strict=True)]


def _evaluated(node: OnnxNode, inputs: Inputs, data: list[Tensor]) -> list[Array]:
    """Zeros stand in for the values that the host does not have, which an empty result does not depend on."""
    zeros = {x: x.constant(np.broadcast_to(np.zeros((), x.dtype), x.shape)) for x in data if x.size and not x.at_hand}
    arrays = host.evaluate(node, [None if x is None else zeros.get(x, x).known for x in inputs])
    if zeros and any(array.size for array in arrays):
        raise NotSupportedError(_REFUSAL)
    return arrays


def _grown(x: Tensor, size: int) -> Tensor:
    return x if x.size else x.constant(0).expand(*(each or size for each in x.shape))


def _extrapolated(once: Tensor, twice: Tensor) -> Array:
    """Follow a result's shape back to where the stand-ins' axes are empty. Neither result is ever computed."""
    shape = [2 * first - second for first, second in zip(once.shape, twice.shape, strict=True)]
    if min(shape, default=1) != 0:
        raise NotSupportedError(_REFUSAL)
    return np.empty(shape, once.dtype)
