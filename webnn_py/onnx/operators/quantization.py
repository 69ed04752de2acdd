"""Quantisation. Weights stay in their own type on the device, and are widened as they are read."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from onnx import TensorProto

from webnn_py import MLGraphBuilder as Builder
from webnn_py import NotSupportedError

from .. import extras, integers
from ..checks import check_range
from ..tensor import Tensor
from ..types import Array, dtype_of
from .convolution import kernel_of
from .declare import Flag, Ints, maps
from .matrices import product
from .windows import AutoPad, fitted, slides, unfolded

Bits = Literal[2, 4, 8]

# What the sixteen codes of bitsandbytes stand for: its 4-bit floats, and its quantiles of a normal distribution.
_FP4 = np.outer([1, -1], [0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4]).ravel()
_NF4 = [
    *(-1, -0.6961928, -0.52507305, -0.3949175, -0.28444138, -0.18477343, -0.091050036, 0),
    *(0.0795803, 0.1609302, 0.2461123, 0.33791524, 0.44070983, 0.562617, 0.72295684, 1),
]


@maps("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    /,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: Flag = 1,
) -> Tensor:
    del saturate  # it is for 8-bit floats, which are refused
    zero = zero or x.constant(np.zeros(scale.shape), dtype_of(output_dtype or TensorProto.UINT8))
    scale, zero_point = (_laid_out(each, x, axis, block_size) for each in (scale, zero))
    whole = _in_whole_blocks(x, scale, axis, block_size)
    divided_as = dtype_of(precision) if precision else scale.dtype
    whole, scale = (each.cast(divided_as).cast("float32") for each in (whole, scale))
    if divided_as != "float32":  # the quotient is rounded to that type first
        repeats = np.arange(whole.shape[axis]) // block_size if block_size else None
        quotient = whole / (scale if repeats is None else scale.take(repeats, axis))
        whole, scale = quotient.cast(divided_as).cast("float32"), scale.constant(np.ones(scale.shape))
    result = whole.apply(Builder.quantize_linear, scale, zero_point).viewed_as(zero.dtype)
    return result.narrow(axis, 0, x.shape[axis]) if block_size else result


@maps("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    /,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    dtype = dtype_of(output_dtype) if output_dtype else scale.dtype
    scale = _laid_out(scale if scale.dtype == dtype else scale.cast("float32"), x, axis, block_size)
    zero = zero and _laid_out(zero, x, axis, block_size)
    if block_size and x.shape[axis] % block_size:
        x, zero = x.cast("int32"), zero and zero.cast("int32")
    result = _in_whole_blocks(x, scale, axis, block_size).apply(extras.dequantize, scale, zero_point=zero)
    return (result.narrow(axis, 0, x.shape[axis]) if block_size else result).cast(dtype)


@maps("DynamicQuantizeLinear", empty_from=0)
def quantize_dynamically(x: Tensor, /) -> Iterator[Tensor]:
    if not x.size:
        yield from (x.constant(x.known, "uint8"), x.constant(1), x.constant(0, "uint8"))
        return
    low = x.reduce(Builder.reduce_min, range(x.rank), False).minimum(0)
    high = x.reduce(Builder.reduce_max, range(x.rank), False).maximum(0)
    scale = high.equal(low).where(1, (high - low) / 255)
    zero = quantize(-low, scale)
    yield from (quantize(x, scale, zero), scale, zero)


@maps("MatMulInteger")
def matmul_integer(a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None, /) -> Tensor:
    return product(_centred(a, a_zero and _by_row(a_zero)), _centred(b, b_zero))


@maps("QLinearMatMul")
def matmul_quantized(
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
    factor = _by_row(a_scale).cast("float32") * _by_column(b_scale).cast("float32") / _by_row(scale).cast("float32")
    return _requantized(matmul_integer(a, b, a_zero, b_zero), factor, _by_row(zero))


@maps("ConvInteger")
def conv_integer(
    x: Tensor,
    filter: Tensor,
    x_zero: Tensor | None = None,
    filter_zero: Tensor | None = None,
    /,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    window = fitted(slides(kernel_of(filter, kernel_shape), strides, dilations, pads), x.shape[2:], auto_pad)
    if x.shape[1] != filter.shape[1] * group or filter.shape[0] % group:
        raise ValueError(f"a filter {list(filter.shape)} does not suit {x.shape[1]} channels in {group} groups")
    filter = _centred(filter, filter_zero and filter_zero.along(0, filter.rank))
    return unfolded(_centred(x, x_zero), window).apply(integers.convolve, filter, group)


@maps("QLinearConv")
def conv_quantized(
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    filter: Tensor,
    filter_scale: Tensor,
    filter_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None = None,
    /,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    sums = conv_integer(
        x,
        filter,
        x_zero,
        filter_zero,
        auto_pad=auto_pad,
        dilations=dilations,
        group=group,
        kernel_shape=kernel_shape,
        pads=pads,
        strides=strides,
    )
    sums = sums if bias is None else sums + bias.along(1, x.rank)
    return _requantized(sums, x_scale * filter_scale.along(1, x.rank) / scale, zero)


@maps("com.microsoft.MatMulNBits")
def matmul_n_bits(
    a: Tensor,
    packed: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    groups: Array | None = None,
    bias: Tensor | None = None,
    /,
    *,
    K: int,
    N: int,
    block_size: int,
    bits: Bits = 4,
    accuracy_level: int = 0,
    weight_prepacked: Literal[0] = 0,
) -> Tensor:
    """`accuracy_level` is the least accuracy allowed for `a`: 4 is int8, and float32 serves for the others."""
    del weight_prepacked
    scales = scales.reshape(N, -1)
    steps = _unpacked(packed, bits).reshape(N, scales.shape[1] * block_size)
    if zeros is not None:
        zeros = (_unpacked(zeros, bits) if zeros.dtype == "uint8" else zeros).reshape(N, -1)
    if groups is not None and not np.array_equal(groups[:K], np.arange(K) // block_size):
        steps, scales, zeros = _regrouped(steps.cast("uint8").narrow(1, 0, K), scales, zeros, groups[:K])
    rows, matrix = a.reshape(-1, K), _dequantized_rows(steps, scales, zeros, 2 ** (bits - 1))
    if accuracy_level == 4 and matrix.shape[1] % block_size == 0:
        rows = rows.pad(1, 0, matrix.shape[1] - K).apply(integers.in_eight_bits, block_size)
    return rows.apply(Builder.gemm, matrix.narrow(1, 0, rows.shape[1]), c=bias, b_transpose=True).reshape(
        *a.shape[:-1], N
    )


@maps("com.microsoft.MatMulBnb4")
def matmul_bnb4(
    a: Tensor,
    packed: Tensor,
    scales: Tensor,
    /,
    *,
    K: int,
    N: int,
    block_size: int,
    quant_type: Flag,
    training_mode: Literal[0] = 0,
    transB: Literal[1] = 1,
) -> Tensor:
    """The blocks run on from one row to the next, and a byte's high bits come first."""
    del training_mode, transB
    levels = _NF4 if quant_type else _FP4
    pairs = a.constant([(high, low) for high in levels for low in levels])
    values = pairs.take(packed.cast("int32"), 0).reshape(-1)
    blocks = values.pad(0, 0, scales.size * block_size - values.size).reshape(-1, block_size) * scales.reshape(-1, 1)
    matrix = blocks.reshape(-1).narrow(0, 0, N * K).reshape(N, K)
    return a.reshape(-1, K).apply(Builder.gemm, matrix, b_transpose=True).reshape(*a.shape[:-1], N)


@maps("com.microsoft.GatherBlockQuantized")
def gather_block_quantized(
    table: Tensor,
    indices: Tensor,
    scales: Tensor,
    zeros: Tensor | None = None,
    /,
    *,
    bits: Bits = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> Tensor:
    if table.dtype != "uint8":
        values = dequantize(table, scales, zeros, axis=quantize_axis, block_size=block_size)
    else:
        steps = _unpacked(table, bits)
        if table.axis(quantize_axis) != table.rank - 1 or steps.shape[-1] != scales.shape[-1] * block_size:
            raise NotSupportedError("packed bytes must be quantised in whole blocks along their last axis")
        values = _dequantized_rows(steps, scales, zeros and _unpacked(zeros, bits), 2 ** (bits - 1))
    check_range(indices, values.shape[gather_axis])
    return values.take(indices, gather_axis)


def _laid_out(parameter: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """Give a scale or a zero point the rank of what it is for."""
    if parameter.size == 1:
        return parameter.reshape(*[1] * x.rank)
    return parameter if block_size else parameter.along(x.axis(axis), x.rank)


def _in_whole_blocks(x: Tensor, scale: Tensor, axis: int, block_size: int) -> Tensor:
    return x.pad(axis, 0, scale.shape[axis] * block_size - x.shape[axis]) if block_size and scale.size > 1 else x


def _by_row(parameter: Tensor) -> Tensor:
    return parameter.reshape(-1, 1) if parameter.rank == 1 and parameter.size > 1 else _by_column(parameter)


def _by_column(parameter: Tensor) -> Tensor:
    """A list of one must not give an axis to the product of two vectors."""
    return parameter.reshape() if parameter.size == 1 else parameter


def _centred(x: Tensor, zero: Tensor | None) -> Tensor:
    """A zero point that is one number tells the compiler how large the terms can be."""
    if zero is not None and zero.at_hand and zero.size and np.ptp(zero.known) == 0:
        zero = zero.constant(zero.known.flat[0])
    return x.cast("int32") if zero is None else x.cast("int32") - zero.cast("int32")


def _requantized(sums: Tensor, factor: Tensor, zero: Tensor) -> Tensor:
    """A cast saturates."""
    return ((sums.cast("float32") * factor).apply(Builder.round_even) + zero.cast("float32")).cast(zero.dtype)


def _unpacked(packed: Tensor, bits: Bits) -> Tensor:
    """Split each byte into its values, low bits first."""
    if bits == 8:
        return packed
    if bits == 4 and packed.weight:
        return packed.nibbles()
    values = packed.reshape(*packed.shape, 1) / (1 << np.arange(0, 8, bits)) % (1 << bits)
    return values.reshape(*packed.shape[:-1], -1)


def _regrouped(
    steps: Tensor, scales: Tensor, zeros: Tensor | None, groups: Array
) -> tuple[Tensor, Tensor, Tensor | None]:
    """GPTQ may put a column in any group. Make each column a block of its own."""
    if groups.shape != steps.shape[1:] or groups.min() < 0 or groups.max() >= scales.shape[1]:
        raise ValueError(f"g_idx must give each of {steps.shape[1]} columns a group from 0 to {scales.shape[1] - 1}")
    return steps, scales.take(groups, 1), zeros and zeros.cast(scales.dtype).take(groups, 1)


def _dequantized_rows(steps: Tensor, scales: Tensor, zeros: Tensor | None, default_zero: int) -> Tensor:
    """The blocks lie along the last axis. A row of zero points may end in padding."""
    if zeros is None or zeros.dtype == steps.dtype:
        return steps.apply(extras.dequantize, scales, zero_point=zeros, default_zero=default_zero)
    blocks = steps.cast(scales.dtype).resplit(-1, scales.shape[-1], -1)
    zeros = zeros.cast(scales.dtype).narrow(-1, 0, scales.shape[-1])
    return ((blocks - zeros.reshape(*scales.shape, 1)) * scales.reshape(*scales.shape, 1)).reshape(*steps.shape)
