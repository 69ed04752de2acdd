"""The operators of the working group's proposal for dynamic shapes: shapes as tensors, and tensors as shapes."""

from collections.abc import Sequence
from math import ceil, prod
from typing import Any, Literal

from ..ir.graph import ordered
from ..ir.movement import concat, iota, reshape, scalar
from ..ir.node import Input, Node
from ..ir.pointwise import cast, select
from ..ir.shape_arithmetic import values_of
from . import op_sets
from .checks import check_axes
from .declare import declarations, operator
from .limits import ANY, INDICES, MAX_ELEMENTS, STORABLE, Operand
from .operand import MLOperand
from .resampling import ResamplingOps
from .shapes import ShapeOps

_SIZES = INDICES.rank(1)
_INTEGERS = Operand(("int32", "uint32", "int64", "uint64", "int8", "uint8"))
_BOUND = Operand(("float32", "int32", "uint32", "int64"), 0, 1)
_IMAGE = declarations(ResamplingOps)["resample2d"].limits["input"]


class DynamicOps(ResamplingOps, ShapeOps):
    @operator(input=STORABLE.ranks(1), output=Operand(("uint32",)).rank(1), widen=False)
    def shape(self, input: Node, *, label: str = "") -> Node:
        """Give the dimensions of `input` as a uint32 vector."""
        return concat([scalar(size, "uint32", [1]) for size in input.shape], 0)

    @operator(start=_BOUND, limit=_BOUND, delta=_BOUND, output=_BOUND.rank(1))
    def range(self, start: Node, limit: Node, delta: Node, *, label: str = "") -> Node:
        """Count from `start` in steps of `delta`, and stop before `limit`. Each of them has one element."""
        bounds = {"start": start, "limit": limit, "delta": delta}
        count = _steps(*(self._values(reshape(node, []), name)[0] for name, node in bounds.items()))
        return reshape(start, []) + cast(iota([count]), start.data_type) * reshape(delta, [])

    @operator(a=_INTEGERS, b=_INTEGERS)
    def modulus_floor(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Take the remainder of a / b that has the sign of b, as Python's % does. Where b is 0, it is a.

        `a` and `b` have one data type, and broadcast together.
        """
        remainder = a - a / b * b
        return select(select(b < 0, remainder > 0, remainder < 0), remainder + b, remainder)

    @operator(a=_INTEGERS, b=_INTEGERS)
    def modulus_truncate(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Take the remainder of a / b that has the sign of a, as JavaScript's % does. Where b is 0, it is a.

        `a` and `b` have one data type, and broadcast together.
        """
        return a - a / b * b

    @operator(input=STORABLE, widen=False)
    def squeeze(self, input: Node, *, axes: Sequence[int] | None = None, label: str = "") -> Node:
        """Drop `axes` of `input`, each of size 1. By default these are all that have that size."""
        axes = [axis for axis, size in enumerate(input.shape) if size == 1] if axes is None else axes
        check_axes(axes, input)
        if any(input.shape[axis] != 1 for axis in axes):
            raise TypeError(f"axes {list(axes)} of input {list(input.shape)} must have size 1")
        return reshape(input, [size for axis, size in enumerate(input.shape) if axis not in axes])

    @operator(input=STORABLE, widen=False)
    def unsqueeze(self, input: Node, axes: Sequence[int], *, label: str = "") -> Node:
        """Give `input` new axes of size 1. `axes` are their places in the result."""
        rank, sizes = input.rank + len(axes), iter(input.shape)
        if len(set(axes)) != len(axes) or max(axes, default=-1) >= rank:
            raise TypeError(f"axes {list(axes)} must be distinct and below the output's rank, {rank}")
        return reshape(input, [1 if axis in axes else next(sizes) for axis in range(rank)])

    @operator(input=STORABLE, output=STORABLE.rank(2), widen=False)
    def reshape_to2d(self, input: Node, *, axis: int = 1, label: str = "") -> Node:
        """Make `input` a matrix. The axes before `axis` become its rows, and the others its columns."""
        if axis > input.rank:
            raise TypeError(f"axis {axis} is past the rank of input {list(input.shape)}")
        return reshape(input, [prod(input.shape[:axis]), prod(input.shape[axis:])])

    @op_sets.operator(input=STORABLE, new_shape=_SIZES, widen=False)
    def reshape_dynamic(self, input: MLOperand, new_shape: MLOperand, *, label: str = "") -> MLOperand:
        """Like `reshape` of `input`, but `new_shape` is an operand."""
        return self.reshape(input, self._values(new_shape.node, "new_shape"))

    @op_sets.operator(input=ANY, new_shape=_SIZES, widen=False)
    def expand_dynamic(self, input: MLOperand, new_shape: MLOperand, *, label: str = "") -> MLOperand:
        """Like `expand` of `input`, but `new_shape` is an operand."""
        return self.expand(input, self._values(new_shape.node, "new_shape"))

    @op_sets.operator(input=ANY.ranks(1), starts=_SIZES, sizes=_SIZES, widen=False)
    def slice_dynamic(
        self,
        input: MLOperand,
        starts: MLOperand,
        sizes: MLOperand,
        *,
        strides: Sequence[int] | None = None,
        label: str = "",
    ) -> MLOperand:
        """Like `slice` of `input` with `strides`, but `starts` and `sizes` are operands."""
        box = self._values(starts.node, "starts"), self._values(sizes.node, "sizes")
        return self.slice(input, *box, strides=strides)

    @op_sets.operator(input=ANY.ranks(1), beginning_padding=_SIZES, ending_padding=_SIZES, widen=False)
    def pad_dynamic(
        self, input: MLOperand, beginning_padding: MLOperand, ending_padding: MLOperand, *, label: str = ""
    ) -> MLOperand:
        """Like `pad` of `input` with zeros, but `beginning_padding` and `ending_padding` are operands."""
        before = self._values(beginning_padding.node, "beginning_padding")
        return self.pad(input, before, self._values(ending_padding.node, "ending_padding"))

    @op_sets.operator(input=ANY.ranks(1), splits=_SIZES, outputs=ANY.ranks(1), widen=False)
    def split_dynamic(self, input: MLOperand, splits: MLOperand, *, axis: int = 0, label: str = "") -> list[MLOperand]:
        """Like `split` of `input` along `axis`, but `splits` is an operand, with the size of each part."""
        return self.split(input, self._values(splits.node, "splits"), axis=axis)

    @op_sets.operator(input=_IMAGE, sizes=_SIZES)
    def resample2d_dynamic(
        self,
        input: MLOperand,
        *,
        mode: Literal["nearest-neighbor", "linear"] = "nearest-neighbor",
        scales: Sequence[float] | None = None,
        sizes: MLOperand | None = None,
        axes: Sequence[int] | None = None,
        label: str = "",
    ) -> MLOperand:
        """Like `resample2d` of `input` with `mode`, `scales` and `axes`, but `sizes` is an operand."""
        wanted = None if sizes is None else self._values(sizes.node, "sizes")
        return self.resample2d(input, mode=mode, scales=scales, sizes=wanted, axes=axes)

    @op_sets.operator(input=ANY.ranks(1), repetitions=_SIZES, widen=False)
    def tile_dynamic(self, input: MLOperand, repetitions: MLOperand, *, label: str = "") -> MLOperand:
        """Like `tile` of `input`, but `repetitions` is an operand."""
        return self.tile(input, self._values(repetitions.node, "repetitions"))

    def _values(self, node: Node, name: str) -> list[Any]:
        values = values_of(node, self.internal.constant_values)
        if values is not None:
            return values
        if any(isinstance(each, Input) for each in ordered([node])):
            raise TypeError(f"{name} depends on a tensor's data, but a shape may only follow from shapes and constants")
        raise TypeError(
            f"cannot resolve this shape: {name} must be simple arithmetic on shapes, and on small constants that are "
            "not tensors, with no division by 0"
        )


def _steps(*bounds: Any) -> int:
    start, limit, delta = (int(x) if isinstance(x, float) and x.is_integer() else x for x in bounds)
    whole = not any(isinstance(x, float) for x in (start, limit, delta))
    steps: Any = delta and (-((start - limit) // delta) if whole else (limit - start) / delta)
    if not 0 < steps <= MAX_ELEMENTS:
        raise TypeError(f"from {start} to {limit} in steps of {delta}, there must be 1 to {MAX_ELEMENTS} elements")
    count: int = steps if whole else ceil(steps)
    return count
