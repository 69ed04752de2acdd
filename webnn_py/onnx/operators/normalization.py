"""Normalisations. Their statistics are float32, which is what a `stash_type` of 1 asks for."""

from collections.abc import Iterator
from math import prod
from typing import Literal

from webnn_py import MLGraphBuilder as Builder
from webnn_py.opsets.transformer import TransformerBuilder

from ..tensor import Tensor
from .declare import Flag, Ints, maps
from .pooling import norm
from .windows import Slide, fitted, unfolded


@maps("BatchNormalization", widen=True)
def batch_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    /,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: Flag = 0,
) -> Iterator[Tensor]:
    channels = x if x.rank > 1 else x.reshape(-1, 1)
    if scale.rank > 1 and scale.shape == x.shape[1:]:  # with spatial=0, before opset 9, each position is a channel
        channels = x.reshape(x.shape[0], -1)
        scale, bias, mean, variance = (each.reshape(-1) for each in (scale, bias, mean, variance))
    used = mean, variance
    if training_mode:
        own_mean, own_variance = _moments(channels, [0, *range(2, channels.rank)])
        used = own_mean.reshape(-1), own_variance.reshape(-1)
    yield channels.apply(Builder.batch_normalization, *used, scale=scale, bias=bias, epsilon=epsilon).reshape(*x.shape)
    if training_mode:
        for running, own in zip((mean, variance), used, strict=True):
            yield running * momentum + own * (1 - momentum)


@maps("InstanceNormalization")
def instance_normalization(x: Tensor, scale: Tensor, bias: Tensor, /, *, epsilon: float = 1e-5) -> Tensor:
    images = x if x.rank == 4 else x.reshape(*x.shape[:2], 1, -1)
    return images.apply(Builder.instance_normalization, scale=scale, bias=bias, epsilon=epsilon).reshape(*x.shape)


@maps("GroupNormalization")
def group_normalization(
    x: Tensor, scale: Tensor, bias: Tensor, /, *, num_groups: int, epsilon: float = 1e-5, stash_type: Literal[1] = 1
) -> Tensor:
    """The scale has an element for each channel or, before opset 21, for each group."""
    del stash_type
    groups = x.reshape(x.shape[0], num_groups, -1).apply(Builder.layer_normalization, axes=[2], epsilon=epsilon)
    return (groups.reshape(x.shape[0], scale.size, -1) * scale.along(1, 3) + bias.along(1, 3)).reshape(*x.shape)


@maps("LayerNormalization")
def layer_normalization(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    /,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: Literal[1] = 1,
) -> Iterator[Tensor]:
    del stash_type
    axes = list(range(x.axis(axis), x.rank))
    result = x.apply(Builder.layer_normalization, axes=axes, epsilon=epsilon) * scale
    yield result if bias is None else result + bias
    mean, variance = _moments(x.cast("float32"), axes)
    yield mean
    yield 1 / (variance + epsilon).apply(Builder.sqrt)


@maps("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(
    x: Tensor, scale: Tensor, /, *, axis: int = -1, epsilon: float = 1e-5, stash_type: Literal[1] = 1
) -> Iterator[Tensor]:
    del stash_type
    rows = x.reshape(*x.shape[: x.axis(axis)], -1)
    yield rows.apply(TransformerBuilder.rms_norm, epsilon=epsilon).reshape(*x.shape).cast(scale.dtype) * scale
    mean_square = (x.cast("float32") ** 2).reduce(Builder.reduce_mean, range(x.axis(axis), x.rank))
    yield 1 / (mean_square + epsilon).apply(Builder.sqrt)


@maps("com.microsoft.SkipLayerNormalization")
def skip_layer_normalization(
    x: Tensor,
    skip: Tensor,
    scale: Tensor,
    shift: Tensor | None = None,
    bias: Tensor | None = None,
    /,
    *,
    epsilon: float = 1e-12,
) -> Iterator[Tensor]:
    total = x + skip if bias is None else x + skip + bias
    yield from layer_normalization(total, scale, shift, epsilon=epsilon)
    yield total


@maps("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_rms_normalization(
    x: Tensor, skip: Tensor, scale: Tensor, bias: Tensor | None = None, /, *, epsilon: float = 1e-12
) -> Iterator[Tensor]:
    total = x + skip if bias is None else x + skip + bias
    results = rms_normalization(total, scale, epsilon=epsilon)
    yield next(results)
    inverse_root = next(results)
    yield from (inverse_root.constant(0).expand(*inverse_root.shape), inverse_root, total)  # no mean is taken off


@maps("LpNormalization", widen=True)
def lp_normalization(x: Tensor, /, *, axis: int = -1, p: Literal[1, 2] = 2) -> Tensor:
    x = _with_headroom(x, [axis])
    length = norm(x, [axis], p)
    return length.equal(0).where(0, x / length)


@maps("MeanVarianceNormalization", widen=True)
def mean_variance_normalization(x: Tensor, /, *, axes: Ints = (0, 2, 3), epsilon: float = 1e-9) -> Tensor:
    """ONNX's own definition takes the square of the mean from the mean square, which cancels."""
    x = _with_headroom(x, axes)
    deviation = x - x.reduce(Builder.reduce_mean, axes)
    count = x.constant(prod(x.shape[axis] for axis in {*map(x.axis, axes)}))
    return deviation / (norm(deviation, axes, 2) / count.apply(Builder.sqrt) + epsilon)


@maps("LRN", widen=True)
def local_response_normalization(
    x: Tensor, /, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    squares = (x * x).reshape(x.shape[0], 1, x.shape[1], -1)
    window = fitted([Slide(size), Slide(1)], squares.shape[2:], "SAME_UPPER")
    return x / (bias + alpha / size * unfolded(squares, window).sum(-1, -2).reshape(*x.shape)) ** beta


def _with_headroom(x: Tensor, axes: Ints) -> Tensor:
    """Shrink the rows whose norm might overflow, for a result that does not depend on their scale."""
    return x * (abs(x).reduce(Builder.reduce_max, axes) > 2.0**90).where(x.constant(2.0**-40), 1)


def _moments(x: Tensor, axes: Ints) -> tuple[Tensor, Tensor]:
    mean = x.reduce(Builder.reduce_mean, axes)
    return mean, ((x - mean) ** 2).reduce(Builder.reduce_mean, axes)
