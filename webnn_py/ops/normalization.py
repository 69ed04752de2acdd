"""Normalisations."""

from collections.abc import Sequence

from ..ir.movement import view
from ..ir.node import Node
from ..ir.pointwise import sqrt
from .checks import check_axes, check_axis, check_shape
from .declare import OpSet, operator
from .limits import FLOATS
from .statistics import standardized
from .windows import Layout, spatial_axes

_VECTOR = FLOATS.rank(1)


class NormalizationOps(OpSet):
    @operator(input=FLOATS.ranks(1), mean=_VECTOR, variance=_VECTOR, scale=_VECTOR, bias=_VECTOR)
    def batch_normalization(
        self,
        input: Node,
        mean: Node,
        variance: Node,
        *,
        scale: Node | None = None,
        bias: Node | None = None,
        axis: int = 1,
        epsilon: float = 1e-5,
        label: str = "",
    ) -> Node:
        """Compute (`input` - `mean`) / sqrt(`variance` + `epsilon`) * `scale` + `bias`.

        The mean, variance, scale and bias are vectors along `axis`. By default the scale is 1 and the bias 0.
        """
        check_axis(axis, input)
        deviation = input - _laid_along(mean, "mean", input, [axis])
        spread = sqrt(_laid_along(variance, "variance", input, [axis]) + epsilon)
        factor = (1 if scale is None else _laid_along(scale, "scale", input, [axis])) / spread
        return _affine(deviation * factor, None, bias, [axis])

    @operator(input=FLOATS.rank(4), scale=_VECTOR, bias=_VECTOR)
    def instance_normalization(
        self,
        input: Node,
        *,
        scale: Node | None = None,
        bias: Node | None = None,
        epsilon: float = 1e-5,
        layout: Layout = "nchw",
        label: str = "",
    ) -> Node:
        """Normalise each channel of each image in `input` by its own mean and variance.

        `scale`, `bias`: a factor and then a term for each channel. By default 1 and 0.
        `epsilon`: added to the variance.
        `layout`: the order of batch (n), channels, height and width.
        """
        return _affine(standardized(input, spatial_axes(layout), epsilon), scale, bias, [layout.index("c")])

    @operator(input=FLOATS, scale=FLOATS, bias=FLOATS)
    def layer_normalization(
        self,
        input: Node,
        *,
        scale: Node | None = None,
        bias: Node | None = None,
        axes: Sequence[int] | None = None,
        epsilon: float = 1e-5,
        label: str = "",
    ) -> Node:
        """Normalise `input` by its mean and variance over `axes`, by default all but the first.

        `scale`, `bias`: a factor and then a term, whose shape is the sizes of those axes. By default 1 and 0.
        `epsilon`: added to the variance.
        """
        axes = range(1, input.rank) if axes is None else axes
        check_axes(axes, input)
        return _affine(standardized(input, axes, epsilon), scale, bias, axes)


def _affine(x: Node, scale: Node | None, bias: Node | None, axes: Sequence[int]) -> Node:
    if scale is not None:
        x = x * _laid_along(scale, "scale", x, axes)
    return x if bias is None else x + _laid_along(bias, "bias", x, axes)


def _laid_along(parameter: Node, name: str, x: Node, axes: Sequence[int]) -> Node:
    """Check a parameter whose axes are `axes` of `x`, and shape it to broadcast with `x`."""
    check_shape(parameter, name, *(x.shape[axis] for axis in axes))
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    return view(parameter, shape, [(axes.index(axis), 1) if axis in axes else (0, 0) for axis in range(x.rank)])
