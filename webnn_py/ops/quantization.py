"""Linear quantisation. One scale and zero point may cover the whole tensor, a channel or a block."""

from ..ir.movement import reshape
from ..ir.node import Node
from ..ir.pointwise import cast, clamp, pointwise
from ..ir.types import BITS, DataType, bounds
from .checks import check_shape
from .declare import OpSet, operator
from .limits import FLOATS, QUANTIZED


class QuantizationOps(OpSet):
    @operator(input=FLOATS, scale=FLOATS, zero_point=QUANTIZED, output=QUANTIZED)
    def quantize_linear(self, input: Node, scale: Node, zero_point: Node, *, label: str = "") -> Node:
        """Compute round_even(`input` / `scale`) + `zero_point`, saturated to the zero point's type.

        The scale and the zero point have one shape, of the input's rank. Each of their dimensions divides the input's,
        so that one pair covers the whole tensor, a channel or a block.
        """
        blocks, scale, zero = _in_blocks(input, scale, zero_point)
        low, high = bounds(zero.data_type)
        wide: DataType = "int64" if BITS[zero.data_type] == 32 else "int32"
        steps = cast(clamp(pointwise("round", blocks / scale), low - high, high - low), wide)  # NaN is no steps
        saturated = clamp(steps + cast(zero, wide), low, high)
        return reshape(cast(saturated, zero_point.data_type), input.shape)

    @operator(input=QUANTIZED, scale=FLOATS, zero_point=QUANTIZED, output=FLOATS)
    def dequantize_linear(self, input: Node, scale: Node, zero_point: Node, *, label: str = "") -> Node:
        """Compute (`input` - `zero_point`) * `scale`, in the scale's type.

        The scale and the zero point have one shape, of the input's rank. Each of their dimensions divides the input's,
        so that one pair covers the whole tensor, a channel or a block.
        """
        blocks, scale, zero = _in_blocks(input, scale, zero_point)
        return reshape(cast(_exact(blocks) - _exact(zero), "float32") * scale, input.shape)


def _exact(x: Node) -> Node:
    """Cast to a type that holds the sum or difference of two such integers."""
    return cast(x, "int64" if BITS[x.data_type] == 32 else "float32")


def _in_blocks(x: Node, scale: Node, zero_point: Node) -> tuple[Node, Node, Node]:
    """Split each axis into (block, element of the block), so that the parameters broadcast."""
    check_shape(zero_point, "zero_point", *scale.shape)
    if scale.rank != x.rank or any(size % count for size, count in zip(x.shape, scale.shape, strict=True)):
        raise TypeError(f"scale {list(scale.shape)} must have the rank of input {list(x.shape)} and divide it")
    blocks = [part for size, count in zip(x.shape, scale.shape, strict=True) for part in (count, size // count)]
    per_block = [part for count in scale.shape for part in (count, 1)]
    return reshape(x, blocks), reshape(scale, per_block), reshape(zero_point, per_block)
