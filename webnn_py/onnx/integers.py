"""The operators behind ONNX's integer products, written as those of an op set. They take any builder."""

from webnn_py import MLGraphBuilder as Builder
from webnn_py import MLOperand, core
from webnn_py.core import FLOATS, operator

_INT32 = core.Operand(("int32",))


@operator(a=_INT32, b=_INT32, output=_INT32)
def matmul(_: Builder, a: MLOperand, b: MLOperand, *, label: str = "") -> MLOperand:
    """Multiply stacks of int32 matrices, exactly."""
    return core.matmul(a, b)


@operator(windows=_INT32, filter=_INT32, output=_INT32)
def convolve(_: Builder, windows: MLOperand, filter: MLOperand, groups: int, *, label: str = "") -> MLOperand:
    """Multiply what `extras.unfold` gives by [output channel, input channel, *elements of the window], exactly."""
    outputs, inputs, *taps = filter.shape
    batch, positions = windows.shape[0], windows.shape[2 : filter.rank]
    # Both become [batch, group, output, *positions; *taps, input].
    moves = [(0, 1), (1, inputs), (0, 0), *((axis, 1) for axis in range(2, windows.rank)), (1, 1)]
    windows = core.view(windows, [batch, groups, 1, *positions, *taps, inputs], moves)
    filter = core.transpose(filter, [0, *range(2, filter.rank), 1])
    filter = core.reshape(filter, [1, groups, outputs // groups, *[1] * len(taps), *taps, inputs])
    return core.reshape(core.contract(windows, filter, len(taps) + 1), [batch, outputs, *positions])


@operator(input=FLOATS.rank(2))
def in_eight_bits(_: Builder, input: MLOperand, block_size: int, *, label: str = "") -> MLOperand:
    """Round each block of each row to 127 even steps on either side of zero."""
    rows, length = input.shape
    blocks = core.reshape(input, [rows, length // block_size, block_size])
    scale = core.reduce("max", abs(blocks), [2]) / 127
    steps = core.cast(core.pointwise("round", blocks / scale), "int8")  # In a block of zeros, NaN casts to 0.
    return core.reshape(core.cast(steps, "float32") * scale, input.shape)
