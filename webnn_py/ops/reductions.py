"""Operators that combine the elements along some axes, by default all."""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf

from ..ir.movement import flip, iota, narrow, pad_axis, reshape
from ..ir.node import Combiner, Node
from ..ir.pointwise import cast, equal, exp, log, select
from ..ir.reductions import reduce, scan
from .arguments import DataTypeLike, one_of
from .checks import check_axes, check_axis
from .declare import OpSet, operator
from .limits import ANY, FLOATS, SUMMABLE, Operand
from .statistics import mean, norm

_POSITIONS = Operand(("int32", "int64"))
_sum = partial(reduce, "add")


class ReductionOps(OpSet):
    @operator(input=ANY.ranks(1), output=_POSITIONS)
    def arg_max(
        self,
        input: Node,
        axis: int,
        *,
        keep_dimensions: bool = False,
        output_data_type: DataTypeLike = "int32",
        label: str = "",
    ) -> Node:
        """Find the first position along `axis` of the largest element of `input`, or of a NaN.

        `keep_dimensions`: whether that axis stays, with size 1.
        `output_data_type`: int32 or int64.
        """
        return _position_of("max", input, axis, keep_dimensions, output_data_type)

    @operator(input=ANY.ranks(1), output=_POSITIONS)
    def arg_min(
        self,
        input: Node,
        axis: int,
        *,
        keep_dimensions: bool = False,
        output_data_type: DataTypeLike = "int32",
        label: str = "",
    ) -> Node:
        """Find the first position along `axis` of the smallest element of `input`, or of a NaN.

        `keep_dimensions`: whether that axis stays, with size 1.
        `output_data_type`: int32 or int64.
        """
        return _position_of("min", input, axis, keep_dimensions, output_data_type)

    @operator(input=SUMMABLE)
    def reduce_l1(
        self,
        input: Node,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Node:
        """Sum the magnitudes of `input` along `axes`.

        `axes`: by default all. An empty list reduces none.
        `keep_dimensions`: whether those axes stay, with size 1.
        """
        return _reduced(input, axes, keep_dimensions, lambda x, axes: _sum(abs(x), axes))

    @operator(input=FLOATS)
    def reduce_l2(
        self,
        input: Node,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Node:
        """Take the Euclidean norm of `input` along `axes`.

        `axes`: by default all. An empty list reduces none.
        `keep_dimensions`: whether those axes stay, with size 1.
        """
        return _reduced(input, axes, keep_dimensions, norm)

    @operator(input=FLOATS)
    def reduce_log_sum(
        self,
        input: Node,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Node:
        """Take the logarithm of the sum of `input` along `axes`.

        `axes`: by default all. An empty list reduces none.
        `keep_dimensions`: whether those axes stay, with size 1.
        """
        return _reduced(input, axes, keep_dimensions, lambda x, axes: log(_sum(x, axes)))

    @operator(input=FLOATS)
    def reduce_log_sum_exp(
        self,
        input: Node,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Node:
        """Take the logarithm of the sum of the exponentials of `input` along `axes`.

        `axes`: by default all. An empty list reduces none.
        `keep_dimensions`: whether those axes stay, with size 1.
        """
        return _reduced(input, axes, keep_dimensions, _log_sum_exp)

    @operator(input=ANY)
    def reduce_max(
        self,
        input: Node,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Node:
        """Take the largest element of `input` along `axes`.

        `axes`: by default all. An empty list reduces none.
        `keep_dimensions`: whether those axes stay, with size 1.
        """
        return _reduced(input, axes, keep_dimensions, partial(reduce, "max"))

    @operator(input=FLOATS)
    def reduce_mean(
        self,
        input: Node,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Node:
        """Average `input` along `axes`.

        `axes`: by default all. An empty list reduces none.
        `keep_dimensions`: whether those axes stay, with size 1.
        """
        return _reduced(input, axes, keep_dimensions, mean)

    @operator(input=ANY)
    def reduce_min(
        self,
        input: Node,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Node:
        """Take the smallest element of `input` along `axes`.

        `axes`: by default all. An empty list reduces none.
        `keep_dimensions`: whether those axes stay, with size 1.
        """
        return _reduced(input, axes, keep_dimensions, partial(reduce, "min"))

    @operator(input=SUMMABLE)
    def reduce_product(
        self,
        input: Node,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Node:
        """Multiply the elements of `input` along `axes`.

        `axes`: by default all. An empty list reduces none.
        `keep_dimensions`: whether those axes stay, with size 1.
        """
        return _reduced(input, axes, keep_dimensions, partial(reduce, "mul"))

    @operator(input=SUMMABLE)
    def reduce_sum(
        self,
        input: Node,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Node:
        """Add the elements of `input` along `axes`.

        `axes`: by default all. An empty list reduces none.
        `keep_dimensions`: whether those axes stay, with size 1.
        """
        return _reduced(input, axes, keep_dimensions, _sum)

    @operator(input=SUMMABLE)
    def reduce_sum_square(
        self,
        input: Node,
        *,
        axes: Sequence[int] | None = None,
        keep_dimensions: bool = False,
        label: str = "",
    ) -> Node:
        """Add the squares of `input` along `axes`.

        `axes`: by default all. An empty list reduces none.
        `keep_dimensions`: whether those axes stay, with size 1.
        """
        return _reduced(input, axes, keep_dimensions, lambda x, axes: _sum(x * x, axes))

    @operator(input=SUMMABLE.ranks(1))
    def cumulative_sum(
        self, input: Node, axis: int, *, exclusive: bool = False, reversed: bool = False, label: str = ""
    ) -> Node:
        """Take the running sum of `input` along `axis`.

        `exclusive`: whether each sum leaves out its own element.
        `reversed`: whether to sum from the end.
        """
        check_axis(axis, input)
        flipped = [axis] if reversed else []
        terms = flip(input, flipped)
        if exclusive:
            terms = narrow(pad_axis(terms, axis, 1, 0), axis, 0, input.shape[axis])
        return flip(scan(terms, axis), flipped)


def _log_sum_exp(x: Node, axes: Sequence[int]) -> Node:
    largest = reduce("max", x, axes)
    shift = select(abs(largest) < inf, largest, 0)
    return log(_sum(exp(x - shift), axes)) + shift


def _reduced(x: Node, axes: Sequence[int] | None, keep: bool, reduction: Callable[[Node, Sequence[int]], Node]) -> Node:
    axes = range(x.rank) if axes is None else axes
    check_axes(axes, x)
    result = reduction(x, axes)
    return result if keep else reshape(result, [size for axis, size in enumerate(x.shape) if axis not in axes])


def _position_of(extreme: Combiner, x: Node, axis: int, keep: bool, wanted: DataTypeLike) -> Node:
    check_axis(axis, x)
    data_type = one_of(wanted, "output_data_type", _POSITIONS.data_types)
    found = equal(x, reduce(extreme, x, [axis])) >= equal(x, x)  # it is the extreme, or it is NaN
    positions = select(found, iota(x.shape, axis), x.shape[axis] - 1)
    return cast(_reduced(positions, [axis], keep, partial(reduce, "min")), data_type)
