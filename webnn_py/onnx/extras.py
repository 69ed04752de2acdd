"""The few operators that ONNX needs and WebNN lacks, written as those of an op set. They take any builder."""

from collections.abc import Sequence
from math import prod

from webnn_py import MLGraphBuilder as Builder
from webnn_py import MLOperand, core
from webnn_py.core import ANY, FLOATS, MLNumber, operator

_NIBBLES = core.Operand(("int4", "uint4"))
_QUANTIZED = core.Operand(("int32", "uint32", "int8", "uint8", "int4", "uint4"))


@operator(input=FLOATS)
def expm1(_: Builder, input: MLOperand, *, label: str = "") -> MLOperand:
    """Compute exp(input) - 1, precisely near zero."""
    return core.pointwise("expm1", input)


@operator(input=FLOATS)
def log1p(_: Builder, input: MLOperand, *, label: str = "") -> MLOperand:
    """Compute log(1 + input), precisely near zero."""
    return core.pointwise("log1p", input)


@operator(input=_NIBBLES, output=FLOATS)
def widen_nibbles(_: Builder, input: MLOperand, *, label: str = "") -> MLOperand:
    """Cast 4-bit integers to float32."""
    return core.cast(input, "float32")


@operator(input=_QUANTIZED, scale=FLOATS, zero_point=_QUANTIZED, output=FLOATS, widen=False)
def dequantize(
    builder: Builder,
    input: MLOperand,
    scale: MLOperand,
    *,
    zero_point: MLOperand | None = None,
    default_zero: int = 0,
    label: str = "",
) -> MLOperand:
    """Like dequantize_linear, but the zero point may be one number, or have padding after each row."""
    if zero_point is None:
        zero_point = core.scalar(default_zero, input.data_type, scale.shape)
    elif zero_point.rank:
        zero_point = core.narrow(zero_point, zero_point.rank - 1, 0, scale.shape[-1])
    return builder.dequantize_linear(input, scale, zero_point)


@operator(input=ANY.ranks(3, 5), output=ANY, widen=False)
def unfold(
    _: Builder,
    input: MLOperand,
    counts: Sequence[int],
    sizes: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    before: Sequence[int],
    after: Sequence[int],
    fill: MLNumber,
    *,
    label: str = "",
) -> MLOperand:
    """View [batch, channel, *image] as [batch, channel, *positions of a window, *elements of the window]."""
    moves = [(0, 1), (1, 1), *enumerate(strides, 2), *enumerate(dilations, 2)]
    return core.view(core.pad(input, [0, 0, *before], [0, 0, *after], fill), [*input.shape[:2], *counts, *sizes], moves)


@operator(input=ANY, positions=core.Operand(("int32",)), output=ANY, widen=False)
def pick(_: Builder, input: MLOperand, positions: MLOperand, *, label: str = "") -> MLOperand:
    """Gather by row-major position. One that is negative is clamped, which is less work than counting from the end."""
    return core.take(core.reshape(input, [prod(input.shape)]), positions, 0)
