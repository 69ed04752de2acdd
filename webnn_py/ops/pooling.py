"""Pooling. A window is by default the whole image, and padding never counts as an element of it."""

from collections.abc import Sequence
from typing import Literal

from ..ir.movement import reshape, scalar
from ..ir.node import Node
from ..ir.pointwise import maximum, select, sqrt
from ..ir.reductions import neutral, reduce
from ..ir.sizes import most
from .checks import positive
from .declare import OpSet, operator
from .limits import ANY, FLOATS
from .statistics import average
from .windows import Layout, Window, spatial_axes

Rounding = Literal["floor", "ceil"]
_WITHIN = (4, 5)  # the axes that `Window.slide` adds

# Norms past which a sum of squares may have left float32's normal range, and the exact factors that bring it back.
_OVERFLOWS, _SHRINK = 2.0**45, 2.0**-85
_UNDERFLOWS, _GROW = 2.0**-45, 2.0**90


class PoolingOps(OpSet):
    @operator(input=FLOATS.rank(4))
    def average_pool2d(
        self,
        input: Node,
        *,
        window_dimensions: Sequence[int] | None = None,
        padding: Sequence[int] | None = None,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        layout: Layout = "nchw",
        output_shape_rounding: Rounding = "floor",
        output_sizes: Sequence[int] | None = None,
        label: str = "",
    ) -> Node:
        """Average each window of `input`, channel by channel.

        `window_dimensions`: the window's [height, width]. By default the whole image.
        `padding`: how far windows may overhang the [top, bottom, left, right]. It never counts as elements.
        `strides`: the [vertical, horizontal] step between windows. By default 1.
        `dilations`: the [vertical, horizontal] step between a window's elements. By default 1.
        `layout`: the order of batch (n), channels, height and width.
        `output_shape_rounding`: "ceil" keeps a last window that does not fit, and "floor" drops it.
        `output_sizes`: the result's [height, width], which chooses between those two in its place.
        """
        window = _window(input, window_dimensions, padding, strides, dilations, layout)
        return _average(input, _rounded(window, output_shape_rounding, output_sizes))

    @operator(input=FLOATS.rank(4))
    def l2_pool2d(
        self,
        input: Node,
        *,
        window_dimensions: Sequence[int] | None = None,
        padding: Sequence[int] | None = None,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        layout: Layout = "nchw",
        output_shape_rounding: Rounding = "floor",
        output_sizes: Sequence[int] | None = None,
        label: str = "",
    ) -> Node:
        """Take the Euclidean norm of each window of `input`, channel by channel.

        `window_dimensions`: the window's [height, width]. By default the whole image.
        `padding`: how far windows may overhang the [top, bottom, left, right]. It never counts as elements.
        `strides`: the [vertical, horizontal] step between windows. By default 1.
        `dilations`: the [vertical, horizontal] step between a window's elements. By default 1.
        `layout`: the order of batch (n), channels, height and width.
        `output_shape_rounding`: "ceil" keeps a last window that does not fit, and "floor" drops it.
        `output_sizes`: the result's [height, width], which chooses between those two in its place.
        """
        window = _window(input, window_dimensions, padding, strides, dilations, layout)
        return _l2(input, _rounded(window, output_shape_rounding, output_sizes))

    @operator(input=ANY.rank(4))
    def max_pool2d(
        self,
        input: Node,
        *,
        window_dimensions: Sequence[int] | None = None,
        padding: Sequence[int] | None = None,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        layout: Layout = "nchw",
        output_shape_rounding: Rounding = "floor",
        output_sizes: Sequence[int] | None = None,
        label: str = "",
    ) -> Node:
        """Take the largest element of each window of `input`, channel by channel.

        `window_dimensions`: the window's [height, width]. By default the whole image.
        `padding`: how far windows may overhang the [top, bottom, left, right]. It never counts as elements.
        `strides`: the [vertical, horizontal] step between windows. By default 1.
        `dilations`: the [vertical, horizontal] step between a window's elements. By default 1.
        `layout`: the order of batch (n), channels, height and width.
        `output_shape_rounding`: "ceil" keeps a last window that does not fit, and "floor" drops it.
        `output_sizes`: the result's [height, width], which chooses between those two in its place.
        """
        window = _window(input, window_dimensions, padding, strides, dilations, layout)
        return _max(input, _rounded(window, output_shape_rounding, output_sizes))


def _window(
    x: Node,
    sizes: Sequence[int] | None,
    padding: Sequence[int] | None,
    strides: Sequence[int] | None,
    dilations: Sequence[int] | None,
    layout: Layout,
) -> Window:
    whole = [x.shape[axis] for axis in spatial_axes(layout)]
    sizes = whole if sizes is None else positive(sizes, "window_dimensions", 2)
    return Window.over(x, layout, sizes, padding, strides, dilations)


def _rounded(window: Window, rounding: Rounding, output_sizes: Sequence[int] | None) -> Window:
    floor, ceiling = window.counts, window.counts_rounded_up
    if output_sizes is None:
        return window.rounded_up() if rounding == "ceil" else window
    if tuple(positive(output_sizes, "output_sizes", 2)) not in (floor, ceiling):
        raise TypeError(f"output_sizes {list(output_sizes)} must be {list(floor)} or {list(ceiling)}")
    return window if tuple(output_sizes) == floor else window.rounded_up()


def _counts(x: Node, window: Window) -> Node:
    """Count the real elements of each window."""
    image = [size if axis in window.axes else 1 for axis, size in enumerate(x.shape)]
    return _total(window.slide(scalar(1, "float32", image)))


def _average(x: Node, window: Window) -> Node:
    """Where windows overlap, scale the image and not each of them."""
    counts, windows = maximum(_counts(x, window), 1), window.slide(x)
    if most(windows.size) > most(x.size):
        return average(x, lambda image: _total(window.slide(image)), counts)
    return average(windows, _total, counts)


def _l2(x: Node, window: Window) -> Node:
    """Square the image at each scale that a window may need, rather than each window at its own."""

    def norm_at(scale: float) -> Node:
        scaled = x * scale
        return sqrt(_total(window.slide(scaled * scaled))) / scale

    plain = norm_at(1)
    return select(plain > _OVERFLOWS, norm_at(_SHRINK), select(plain < _UNDERFLOWS, norm_at(_GROW), plain))


def _max(x: Node, window: Window) -> Node:
    largest = _image(reduce("max", window.slide(x, neutral("max", x.data_type)), _WITHIN))
    return select(_counts(x, window) > 0, largest, 0) if window.may_miss(x) else largest


def _total(windows: Node) -> Node:
    return _image(reduce("add", windows, _WITHIN))


def _image(pooled: Node) -> Node:
    return reshape(pooled, pooled.shape[:4])
