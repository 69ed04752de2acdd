"""Convolutions, as a contraction of the input's windows with the filter."""

from collections.abc import Sequence
from typing import Literal

from ..ir.movement import along, pad_axis, reshape, resized, view
from ..ir.node import Node
from ..ir.reductions import contract
from .checks import check_length, check_shape, positive
from .declare import OpSet, operator
from .limits import FLOATS, MAX_ELEMENTS
from .transposed import Line, convolve_transposed
from .windows import Layout, Window, padding_pairs, spatial_axes


class ConvolutionOps(OpSet):
    @operator(input=FLOATS.rank(4), filter=FLOATS.rank(4), bias=FLOATS.rank(1))
    def conv2d(
        self,
        input: Node,
        filter: Node,
        *,
        padding: Sequence[int] | None = None,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        groups: int = 1,
        input_layout: Layout = "nchw",
        filter_layout: Literal["oihw", "hwio", "ohwi", "ihwo"] = "oihw",
        bias: Node | None = None,
        label: str = "",
    ) -> Node:
        """Slide `filter` over the images in `input`, and sum the products at each position.

        `padding`: the zeros to add at the [top, bottom, left, right]. By default none.
        `strides`: the [vertical, horizontal] step between positions. By default 1.
        `dilations`: the [vertical, horizontal] step between the filter's taps. By default 1.
        `groups`: how many sets the channels are cut into, each convolved alone. One for each channel is depthwise.
        `input_layout`: the order of batch (n), channels, height and width, in the input and the result.
        `filter_layout`: the order of output channels, input channels of one group, height and width.
        `bias`: a value to add to each output channel.
        """
        outputs, inputs, *sizes = (filter.shape[filter_layout.index(letter)] for letter in "oihw")
        channels = input.shape[input_layout.index("c")]
        if inputs * groups != channels:
            raise TypeError(f"filter has {inputs} input channels, but input has {channels} (groups = {groups})")
        if outputs % groups:
            raise TypeError(f"filter has {outputs} output channels, which {groups} groups do not divide")
        window = Window.over(input, input_layout, sizes, padding, strides, dilations)
        result = _convolve(input, _grouped(filter, filter_layout, "o", groups), window, input_layout)
        return _biased(result, bias, input_layout)

    @operator(input=FLOATS.rank(4), filter=FLOATS.rank(4), bias=FLOATS.rank(1))
    def conv_transpose2d(
        self,
        input: Node,
        filter: Node,
        *,
        padding: Sequence[int] | None = None,
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        output_padding: Sequence[int] | None = None,
        output_sizes: Sequence[int] | None = None,
        groups: int = 1,
        input_layout: Layout = "nchw",
        filter_layout: Literal["iohw", "hwoi", "ohwi"] = "iohw",
        bias: Node | None = None,
        label: str = "",
    ) -> Node:
        """Stamp `filter`, scaled by each pixel of `input`, onto a larger image. This is the gradient of `conv2d`.

        `padding`: what to crop from the result's [top, bottom, left, right]. By default nothing.
        `strides`: the [vertical, horizontal] step between stamps. By default 1.
        `dilations`: the [vertical, horizontal] step between the filter's taps. By default 1.
        `output_padding`: extra [rows, columns] at the bottom and right, each fewer than its stride.
        `output_sizes`: the result's [height, width], in place of `output_padding`.
        `groups`: how many sets the channels are cut into, each convolved alone.
        `input_layout`: the order of batch (n), channels, height and width, in the input and the result.
        `filter_layout`: the order of input channels, output channels of one group, height and width.
        `bias`: a value to add to each output channel.
        """
        inputs, *sizes = (filter.shape[filter_layout.index(letter)] for letter in "ihw")
        channels = input.shape[input_layout.index("c")]
        if inputs != channels:
            raise TypeError(f"filter has {inputs} input channels, but input has {channels}")
        if not groups:
            raise TypeError("groups must not be 0")
        # Unlike in conv2d, the groups need not divide the channels. Channels of zeros fill up the last ones.
        input = pad_axis(input, input_layout.index("c"), 0, -channels % groups)
        filter = pad_axis(filter, filter_layout.index("i"), 0, -channels % groups)
        before, after = padding_pairs(padding)
        strides, dilations = positive(strides, "strides", 2), positive(dilations, "dilations", 2)
        output_padding = (0, 0) if output_padding is None else output_padding
        check_length(output_padding, "output_padding", 2)
        lines = []
        for i, axis in enumerate(spatial_axes(input_layout)):
            reach = (sizes[i] - 1) * dilations[i]
            least = (input.shape[axis] - 1) * strides[i] + reach + 1 - before[i] - after[i]
            size = least + output_padding[i] if output_sizes is None else positive(output_sizes, "output_sizes", 2)[i]
            if least < 1:
                raise TypeError(f"padding of {before[i]} and {after[i]} leaves nothing of axis {axis}")
            if not least <= size < least + strides[i]:
                raise TypeError(
                    f"output_padding or output_sizes makes axis {axis} {size} long, "
                    f"but with stride {strides[i]} it must be {least} to {least + strides[i] - 1}"
                )
            if size > MAX_ELEMENTS:
                raise TypeError(f"the output has {size} elements along axis {axis}, but the limit is {MAX_ELEMENTS}")
            lines.append(Line.of(input.shape[axis], sizes[i], strides[i], dilations[i], before[i], size))
        result = convolve_transposed(input, _grouped(filter, filter_layout, "i", groups), lines, input_layout)
        return _biased(result, bias, input_layout)


def _grouped(filter: Node, layout: str, shared: str, groups: int) -> Node:
    """View a filter as [group, output, height, width, input]. The groups divide the `shared` axis among them."""
    sizes = {
        letter: size // groups if letter == shared else size for letter, size in zip(layout, filter.shape, strict=True)
    }
    moves = [(layout.index(shared), sizes[shared]), *((layout.index(letter), 1) for letter in "ohwi")]
    return view(filter, [groups, *(sizes[letter] for letter in "ohwi")], moves)


def _convolve(x: Node, filter: Node, window: Window, layout: Layout) -> Node:
    groups, outputs, height, width, inputs = filter.shape
    channel, windows = layout.index("c"), window.slide(x)
    # Both become [the image's axes, with the channel split into group and output; height, width, input].
    image, moves = windows.shape[:4], [(axis, 1) for axis in range(6)]
    moves[channel : channel + 1] = [(channel, inputs), (0, 0)]
    windows = view(windows, [*resized(image, channel, groups, 1), height, width, inputs], [*moves, (channel, 1)])
    filter = reshape(filter, [*resized((1,) * 4, channel, groups, outputs), height, width, inputs])
    return reshape(contract(windows, filter, 3), resized(image, channel, groups * outputs))


def _biased(x: Node, bias: Node | None, layout: Layout) -> Node:
    channel = layout.index("c")
    check_shape(bias, "bias", x.shape[channel])
    return x if bias is None else x + along(bias, channel, x.shape)
