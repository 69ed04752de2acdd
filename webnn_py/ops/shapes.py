"""Operators that rearrange elements by position."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

from ..ir import movement
from ..ir.movement import broadcast, flip, iota, narrow, reshape, take, view
from ..ir.node import Node
from ..ir.pointwise import select
from ..ir.types import ceil_div
from .arguments import MLNumber, Signed
from .checks import check_axes, check_axis, check_length, number_of_type, positive
from .declare import OpSet, operator
from .limits import ANY, MAX_TENSOR_COUNT, STORABLE


class ShapeOps(OpSet):
    @operator(inputs=ANY.ranks(1), widen=False)
    def concat(self, inputs: Sequence[Node], axis: int, *, label: str = "") -> Node:
        """Join `inputs` along `axis`. They agree in data type, and in every other dimension."""
        _check_count(len(inputs), "inputs")
        check_axis(axis, inputs[0])
        if len({part.rank for part in inputs}) > 1:
            raise TypeError(f"inputs must have one rank, not {sorted({part.rank for part in inputs})}")
        joined = movement.concat(inputs, axis)
        filled = [part for part in inputs if part.shape[axis]]  # An export's state may begin empty.
        return movement.concat(filled, axis) if 0 < len(filled) < len(inputs) else joined

    @operator(input=ANY, widen=False)
    def expand(self, input: Node, new_shape: Sequence[int], *, label: str = "") -> Node:
        """Broadcast `input` to `new_shape`."""
        return broadcast(input, positive(new_shape, "new_shape", len(new_shape)))

    @operator(input=ANY, widen=False)
    def pad(
        self,
        input: Node,
        beginning_padding: Sequence[int],
        ending_padding: Sequence[int],
        *,
        mode: Literal["constant", "edge", "reflection"] = "constant",
        value: MLNumber = 0,
        label: str = "",
    ) -> Node:
        """Extend each axis of `input`.

        `beginning_padding`, `ending_padding`: how many elements to add before and after, for each axis.
        `mode`: whether to add `value`, copies of the edge element, or the mirror image without the edge element.
        """
        check_length(beginning_padding, "beginning_padding", input.rank)
        check_length(ending_padding, "ending_padding", input.rank)
        if mode == "constant":
            fill = number_of_type(value, "value", input.data_type)
            return movement.pad(input, beginning_padding, ending_padding, fill)
        for axis, size in enumerate(input.shape):
            before, after = beginning_padding[axis], ending_padding[axis]
            if mode == "reflection" and max(before, after) >= size:
                raise TypeError(f"cannot reflect {max(before, after)} elements of axis {axis}, which has {size}")
            if before or after:
                position = iota([before + size + after]) - before
                if mode == "reflection":
                    position = (size - 1) - abs((size - 1) - abs(position))
                input = take(input, position, axis)
        return input

    @operator(input=STORABLE, widen=False)
    def reshape(self, input: Node, new_shape: Sequence[int], *, label: str = "") -> Node:
        """Give the elements of `input`, in row-major order, the shape `new_shape`.

        Every size is given: there is no -1.
        """
        return reshape(input, new_shape)

    @operator(input=ANY, widen=False)
    def reverse(self, input: Node, *, axes: Sequence[int] | None = None, label: str = "") -> Node:
        """Reverse the order of `input` along `axes`, by default all."""
        axes = range(input.rank) if axes is None else axes
        check_axes(axes, input)
        return flip(input, axes)

    @operator(input=ANY, widen=False)
    def slice(
        self,
        input: Node,
        starts: Sequence[int],
        sizes: Sequence[int],
        *,
        strides: Sequence[int] | None = None,
        label: str = "",
    ) -> Node:
        """Cut a box out of `input`: on each axis, input[start : start + size : stride].

        `starts`: the first index on each axis.
        `sizes`: how many of the input's elements the box spans on each axis.
        `strides`: the step between the elements that are kept. By default 1.
        """
        check_length(starts, "starts", input.rank)
        positive(sizes, "sizes", input.rank)
        strides = positive(strides, "strides", input.rank)
        if any(start + size > limit for start, size, limit in zip(starts, sizes, input.shape, strict=True)):
            raise TypeError(f"starts {list(starts)} and sizes {list(sizes)} reach past input {list(input.shape)}")
        shape = [ceil_div(size, stride) for size, stride in zip(sizes, strides, strict=True)]
        return view(input, shape, list(enumerate(strides)), starts)

    @operator(input=ANY.ranks(1), outputs=ANY.ranks(1), widen=False)
    def split(self, input: Node, splits: int | Sequence[int], *, axis: int = 0, label: str = "") -> list[Node]:
        """Cut `input` along `axis`. `splits` is a number of equal parts, or the size of each part."""
        check_axis(axis, input)
        total = input.shape[axis]
        _check_count(len(splits) if isinstance(splits, Sequence) else splits, "parts")
        sizes = splits if isinstance(splits, Sequence) else [total // splits] * splits
        if sum(sizes) != total or 0 in sizes:
            raise TypeError(f"splits {splits} do not divide axis {axis}, which has {total} elements")
        return [narrow(input, axis, end - size, size) for size, end in zip(sizes, accumulate(sizes), strict=True)]

    @operator(input=ANY, widen=False)
    def tile(self, input: Node, repetitions: Sequence[int], *, label: str = "") -> Node:
        """Repeat `input`. `repetitions` has the number of copies along each axis."""
        pairs = list(zip(positive(repetitions, "repetitions", input.rank), input.shape, strict=True))
        moves = [(axis, step) for axis in range(input.rank) for step in (0, 1)]
        copies = view(input, [size for pair in pairs for size in pair], moves)
        return reshape(copies, [count * size for count, size in pairs])

    @operator(input=ANY, widen=False)
    def transpose(self, input: Node, *, permutation: Sequence[int] | None = None, label: str = "") -> Node:
        """Make axis `permutation`[i] of `input` axis i. By default the axes are reversed."""
        permutation = range(input.rank)[::-1] if permutation is None else permutation
        check_length(permutation, "permutation", input.rank)
        check_axes(permutation, input, "permutation")
        return movement.transpose(input, permutation)

    @operator(input=ANY.ranks(2), widen=False)
    def triangular(self, input: Node, *, upper: bool = True, diagonal: Signed = 0, label: str = "") -> Node:
        """Keep a triangle of each matrix in the last two axes of `input`, and zero the rest.

        `upper`: whether to keep what is on and above the diagonal, or on and below it.
        `diagonal`: how far above the main diagonal that one is. A negative one is below.
        """
        offset = iota(input.shape[-2:], 1) - iota(input.shape[-2:], 0)
        return select(offset >= diagonal if upper else offset <= diagonal, input, 0)


def _check_count(count: int, name: str) -> None:
    if not 1 <= count <= MAX_TENSOR_COUNT:
        raise TypeError(f"there must be 1 to {MAX_TENSOR_COUNT} {name}, not {count}")
