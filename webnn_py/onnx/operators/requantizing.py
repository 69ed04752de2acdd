"""onnxruntime's operators from steps to steps, which its static quantiser writes. Each computes in float32."""

from collections.abc import Callable

from webnn_py import MLGraphBuilder as Builder

from ..tensor import Tensor, concat
from .activations import leaky_relu, softmax
from .declare import Flag, Ints, maps
from .pooling import averaged
from .quantization import dequantize, matmul_integer, quantize
from .windows import AutoPad, fitted, slides

Zero = Tensor | None


def _binary(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    def mapping(
        a: Tensor,
        a_scale: Tensor,
        a_zero: Zero,
        b: Tensor,
        b_scale: Tensor,
        b_zero: Zero,
        scale: Tensor,
        zero: Zero = None,
        /,
    ) -> Tensor:
        return _like(a, function(dequantize(a, a_scale, a_zero), dequantize(b, b_scale, b_zero)), scale, zero)

    return mapping


maps("com.microsoft.QLinearAdd")(_binary(Tensor.__add__))
maps("com.microsoft.QLinearMul")(_binary(Tensor.__mul__))


@maps("com.microsoft.QLinearSigmoid")
def sigmoid(x: Tensor, x_scale: Tensor, x_zero: Zero, scale: Tensor, zero: Zero = None, /) -> Tensor:
    return _like(x, dequantize(x, x_scale, x_zero).apply(Builder.sigmoid), scale, zero)


@maps("com.microsoft.QLinearLeakyRelu")
def leaky(
    x: Tensor, x_scale: Tensor, x_zero: Zero, scale: Tensor, zero: Zero = None, /, *, alpha: float = 0.01
) -> Tensor:
    return _like(x, leaky_relu(dequantize(x, x_scale, x_zero), alpha=alpha), scale, zero)


@maps("com.microsoft.QLinearSoftmax")
def normalized(
    x: Tensor, x_scale: Tensor, x_zero: Zero, scale: Tensor, zero: Tensor, /, *, opset: int, axis: int = -1
) -> Tensor:
    """onnxruntime multiplies by the whole part of 1 / scale. `opset` is that of the Softmax which this replaces."""
    rows = dequantize(x, x_scale, x_zero)
    rows = rows if opset >= 13 else rows.reshape(*x.shape[: x.axis(axis)], -1)
    steps = softmax(rows, axis=x.axis(axis)) * (1 / scale.reshape()).apply(Builder.floor)
    return quantize(steps.reshape(*x.shape), scale.constant(1), zero)


@maps("com.microsoft.QLinearWhere")
def choice(
    condition: Tensor,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    /,
) -> Tensor:
    return quantize(condition.where(dequantize(a, a_scale, a_zero), dequantize(b, b_scale, b_zero)), scale, zero)


@maps("com.microsoft.QLinearGlobalAveragePool")
def average(
    x: Tensor, x_scale: Tensor, x_zero: Tensor, scale: Tensor, zero: Tensor, /, *, channels_last: Flag = 0
) -> Tensor:
    image = range(2 - channels_last, x.rank - channels_last)
    return quantize(dequantize(x, x_scale, x_zero).reduce(Builder.reduce_mean, image), scale, zero)


@maps("com.microsoft.QLinearAveragePool")
def pool(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Zero,
    scale: Tensor,
    zero: Zero = None,
    /,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: Flag = 0,
    channels_last: Flag = 0,
    count_include_pad: Flag = 0,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    channels = -1 if channels_last else 1
    images = dequantize(x, x_scale, x_zero).move_axis(channels, 1)
    window = fitted(slides(kernel_shape, strides, None, pads), images.shape[2:], auto_pad, ceil_mode)
    window = [slide._replace(after=slide.after + slide.overhang, overhang=0) for slide in window]  # all is padding here
    return _like(x, averaged(images, window, count_include_pad).move_axis(1, channels), scale, zero)


@maps("com.microsoft.QLinearConcat")
def concatenate(scale: Tensor, zero: Tensor, /, *parts: Tensor, axis: int) -> Tensor:
    triples = zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    return quantize(concat([dequantize(*triple) for triple in triples], axis), scale, zero)


@maps("com.microsoft.QGemm")
def gemm(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    bias: Tensor | None = None,
    scale: Tensor | None = None,
    zero: Zero = None,
    /,
    *,
    alpha: float = 1.0,
    transA: Flag = 0,
    transB: Flag = 0,
) -> Tensor:
    """Without a scale of its own, the result is float32."""
    sums = matmul_integer(a.transpose(1, 0) if transA else a, b.transpose(1, 0) if transB else b, a_zero, b_zero)
    result = (sums + bias if bias else sums).cast("float32") * (alpha * a_scale * b_scale)
    return _like(a, result, scale, zero) if scale else result


def _like(steps: Tensor, x: Tensor, scale: Tensor, zero: Zero) -> Tensor:
    """Quantise to the type of the zero point or, without one, to that of `steps`."""
    return quantize(x, scale, zero or steps.constant(0))
