"""What onnxruntime's optimiser makes of several nodes, taken apart again."""

from collections.abc import Iterable, Iterator
from typing import Literal

from webnn_py import MLGraphBuilder as Builder
from webnn_py import NotSupportedError

from ..tensor import Tensor, stack
from .activations import named
from .attention import multi_head_attention
from .convolution import conv
from .declare import Flag, Floats, Ints, maps
from .indexing import gather
from .matrices import gemm, product
from .normalization import layer_normalization
from .quantization import matmul_integer, quantize_dynamically
from .shapes import split
from .windows import AutoPad


@maps("com.microsoft.FusedConv")
def fused_conv(
    x: Tensor,
    filter: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    /,
    *,
    activation: str = "",
    activation_params: Floats = (),
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    window = {"dilations": dilations, "kernel_shape": kernel_shape, "pads": pads, "strides": strides}
    result, parameters = conv(x, filter, bias, auto_pad=auto_pad, group=group, **window), iter(activation_params)
    result = result + residual if residual else result
    return named(activation, parameters, parameters)(result) if activation else result


@maps("com.microsoft.FusedGemm")
def fused_gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    /,
    *,
    activation: str,
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: Flag = 0,
    transB: Flag = 0,
) -> Tensor:
    given = (iter([] if value is None else [value]) for value in (activation_alpha, activation_beta))
    return named(activation, *given)(gemm(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB))


@maps("com.microsoft.FusedMatMul")
def fused_matmul(
    a: Tensor,
    b: Tensor,
    /,
    *,
    alpha: float = 1.0,
    transA: Flag = 0,
    transB: Flag = 0,
    transBatchA: Flag = 0,
    transBatchB: Flag = 0,
) -> Tensor:
    def arranged(x: Tensor, rows_come_first: int, transposed: int) -> Tensor:
        x = x.move_axis(0, -2) if rows_come_first else x
        return x.move_axis(-1, -2) if transposed and x.rank > 1 else x

    result = product(arranged(a, transBatchA, transA), arranged(b, transBatchB, transB))
    return result if alpha == 1 else result.apply(Builder.linear, alpha=alpha)


@maps("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(
    a: Tensor,
    b: Tensor,
    a_scale: Tensor,
    b_scale: Tensor,
    a_zero: Tensor | None = None,
    b_zero: Tensor | None = None,
    bias: Tensor | None = None,
    /,
) -> Tensor:
    result = matmul_integer(a, b, a_zero, b_zero).cast("float32") * (a_scale.cast("float32") * b_scale.cast("float32"))
    return (result + bias.cast("float32") if bias else result).cast(a_scale.dtype)


@maps("com.microsoft.DynamicQuantizeMatMul")
def quantize_and_matmul(
    a: Tensor, b: Tensor, b_scale: Tensor, b_zero: Tensor | None = None, bias: Tensor | None = None, /
) -> Tensor:
    steps, scale, zero = quantize_dynamically(a)
    return matmul_integer_to_float(steps, b, scale, b_scale, zero, b_zero, bias)


@maps("com.microsoft.Attention", widen=True, takes_empty=True)
def projected_attention(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    padding: Tensor | None = None,
    past: Tensor | None = None,
    score_bias: Tensor | None = None,
    /,
    *,
    num_heads: int,
    do_rotary: Literal[0] = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: Literal[0] = 0,
    qkv_hidden_sizes: Ints | None = None,
    scale: float = 0.0,
    unidirectional: Flag = 0,
) -> Iterator[Tensor]:
    del do_rotary, past_present_share_buffer
    parts = split(x @ weight + bias if bias else x @ weight, qkv_hidden_sizes, axis=2, outputs=3)
    return _attended(parts, padding, past, score_bias, num_heads, mask_filter_value, scale, unidirectional)


@maps("com.microsoft.QAttention", takes_empty=True)
def quantized_attention(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    x_scale: Tensor,
    weight_scale: Tensor,
    padding: Tensor | None = None,
    x_zero: Tensor | None = None,
    weight_zero: Tensor | None = None,
    past: Tensor | None = None,
    /,
    *,
    num_heads: int,
    do_rotary: Literal[0] = 0,
    mask_filter_value: float = -10000.0,
    past_present_share_buffer: Literal[0] = 0,
    scale: float = 0.0,
    unidirectional: Flag = 0,
) -> Iterator[Tensor]:
    del do_rotary, past_present_share_buffer
    parts = matmul_integer_to_float(x, weight, x_scale, weight_scale, x_zero, weight_zero, bias).chunks(3, 2)
    return _attended(parts, padding, past, None, num_heads, mask_filter_value, scale, unidirectional)


def _attended(
    projections: Iterable[Tensor],
    padding: Tensor | None,
    past: Tensor | None,
    score_bias: Tensor | None,
    num_heads: int,
    mask_filter_value: float,
    scale: float,
    unidirectional: Flag,
) -> Iterator[Tensor]:
    """Attend with a cache that holds keys and values in one tensor."""
    if padding and padding.rank > 3:
        raise NotSupportedError("its mask has four axes")
    query, key, value = projections
    cache = [half.resplit(0) for half in past.chunks(2, 0)] if past and past.size else []
    mixed, *present = multi_head_attention(
        *(query, key, value, None, padding, score_bias),
        *cache,
        num_heads=num_heads,
        mask_filter_value=mask_filter_value,
        scale=scale,
        unidirectional=unidirectional,
    )
    yield mixed
    yield stack(present, 0)


@maps("com.microsoft.EmbedLayerNormalization")
def embed_and_normalize(
    tokens: Tensor,
    segments: Tensor | None,
    token_table: Tensor,
    position_table: Tensor,
    segment_table: Tensor | None,
    scale: Tensor,
    shift: Tensor,
    mask: Tensor | None = None,
    positions: Tensor | None = None,
    /,
    *,
    epsilon: float = 1e-12,
    mask_index_type: Flag = 1,
) -> Iterator[Tensor]:
    del mask_index_type  # it says whether anything reads the second output
    total = gather(token_table, tokens) + gather(position_table, positions or tokens.positions(1))
    if segments and segment_table:
        total = total + gather(segment_table, segments)
    yield next(layer_normalization(total, scale, shift, epsilon=epsilon))
    yield mask.equal(1).cast("int32").sum(1) if mask else tokens.constant([0] * tokens.shape[0])
    yield total
