"""The value that a mapping works on: an operand with its ONNX type, which the host may be able to know too."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import log, prod
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from webnn_py import MLGraphBuilder as Builder
from webnn_py import MLOperand, NotSupportedError
from webnn_py.api.tracing import Size, count_to, most, operand_of, surely_equal, surely_same, values_of

from . import extras
from .ranges import Range
from .types import UINT4, Array, DType, storage, stored
from .weights import SMALL, Placement, Weight

COMPUTED = "depends on computed data, but must be known before the graph is built"


class Check(NamedTuple):
    """A range that a run must hold some values to."""

    values: Tensor
    allowed: Range
    reached: Tensor | None  # the condition on which it counts, if any


@dataclass
class Destination:
    """The builder that a translation writes to."""

    builder: Builder
    place: Placement
    label: str = ""  # of the node at hand
    reached: Tensor | None = None  # whether a run reaches that node, if that depends on data
    checks: dict[Check, str] = field(default_factory=dict)  # each with the label of the first node that needs it
    _weights: dict[Weight, Tensor] = field(default_factory=dict)  # so that the steps of a loop share them
    _nibbles: dict[Weight, MLOperand] = field(default_factory=dict)
    _arrays: dict[object, Callable[[], Array]] = field(default_factory=dict)  # the small constants, by their nodes

    def constant(self, array: Array) -> Tensor:
        emit = partial(self._emit, array)
        return Tensor(self, array.dtype, array.shape, emit, lambda: array, fixed=True, at_hand=True)

    def listed(self, numbers: Sequence[int], dtype: DType, shape: tuple[int, ...]) -> Tensor:
        """Make a tensor of a few integers, of which some may be open sizes."""

        def pinned() -> Array:
            return np.array(list(map(int, numbers)), dtype).reshape(shape)

        if not _any_open(numbers):
            return self.constant(pinned())
        emit = partial(operand_of, self.builder, numbers, storage(dtype), shape)
        return Tensor(self, dtype, shape, emit, pinned, fixed=True, follows_sizes=True, listed=list(numbers))

    def empty(self, dtype: DType, shape: tuple[int, ...]) -> Tensor:
        if not _any_open(shape):
            return self.constant(np.empty(shape, dtype))
        pinned = partial(np.empty, shape, dtype)
        return Tensor(self, dtype, shape, lambda: self._emit(pinned()), pinned, fixed=True)

    def counted(self, count: int, first: int = 0, step: int = 1, dtype: DTypeLike = "int32") -> Tensor:
        """Make the vector first, first + step, and so on. Any of the numbers may be open."""

        def pinned() -> Array:
            return (np.arange(int(count)) * int(step) + int(first)).astype(dtype)

        if not _any_open([count, first, step]):
            return self.constant(pinned())
        x = Tensor(self, np.dtype("int32"), (count,), partial(count_to, self.builder, count))
        x = x if step == 1 else x * step
        x = (x if surely_equal(first, 0) else x + first).cast(dtype)
        x.evaluate, x.fixed, x.follows_sizes = pinned, True, True
        x.extremes = lambda: (first, first + (count - 1) * step)
        return x

    def read(self, node: object) -> list[float] | None:
        """Give shape arithmetic the elements of a constant."""
        return self._arrays[node]().ravel().tolist() if node in self._arrays else None

    def weight(self, weight: Weight) -> Tensor:
        if weight not in self._weights:
            emit, small = partial(self._emit_weight, weight), prod(weight.shape) <= SMALL
            self._weights[weight] = Tensor(
                self, weight.dtype, weight.shape, emit, weight.read, fixed=True, at_hand=small, weight=weight
            )
        return self._weights[weight]

    def nibbles(self, weight: Weight) -> MLOperand:
        """A table that serves as both the embedding and the output layer must be one constant, to be held once."""
        if weight not in self._nibbles:
            self._nibbles[weight] = self.place(self.builder, weight, True)
        return self._nibbles[weight]

    def close(self) -> None:
        """Let go of the tensors, which refer back to this, so that their weights need not wait for a collection."""
        self.checks.clear()
        self._weights.clear()
        self._nibbles.clear()
        self._arrays.clear()

    def _emit_weight(self, weight: Weight) -> MLOperand:
        operand = self.place(self.builder, weight, False)
        if operand.size <= SMALL:
            self._arrays[operand.node] = lambda: stored(weight.read())
        return operand

    def _emit(self, array: Array) -> MLOperand:
        """Store only one slice along an axis that merely repeats it, as those of masks and of zeros do."""
        values = stored(array[tuple(slice(None if stride else 1) for stride in array.strides)] if array.ndim else array)
        for axis in range(array.ndim if array.size > 1 and not array.dtype.name.endswith("int4") else 0):
            first = values.take([0], axis)
            if (values.view(f"u{values.itemsize}") == first.view(f"u{values.itemsize}")).all():
                values = first
        operand = self.builder.constant(values, data_type=storage(array.dtype))
        if values.size <= SMALL:
            self._arrays[operand.node] = lambda: values
        return operand if values.shape == array.shape else self.builder.expand(operand, array.shape, label=self.label)


@dataclass(eq=False)
class Tensor:
    """Its methods are builder calls, labelled with the node. They take negative axes, and numbers for tensors."""

    target: Destination
    dtype: DType
    shape: tuple[int, ...]
    emit: Callable[[], MLOperand]
    evaluate: Callable[[], Array] | None = None  # if the host can work it out
    fixed: bool = False  # whether it depends on the shapes of the inputs alone
    at_hand: bool = False  # whether the host has the values already
    is_leaf: bool = True  # whether the operand is an input or a constant, rather than an operator's result
    weight: Weight | None = None  # whose elements these are, perhaps in another shape
    origin: str | None = None  # the input whose values these are
    is_state: bool = False  # whether it is an input that the device keeps from the run before
    sources: Sequence[Tensor] = field(default=(), repr=False)  # whose values `evaluate` reads
    follows_sizes: bool = False  # whether its values depend on an open size, so that `known` would pin that
    listed: list[int] | None = None  # those values, if they are a few integers
    extremes: Callable[[], tuple[int, int]] | None = None  # two numbers that they all lie between
    _values: Array | None = None

    __array_ufunc__ = None  # so that an array on the left leaves the arithmetic to this class

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def has_open_shape(self) -> bool:
        return _any_open(self.shape)

    @property
    def is_open(self) -> bool:
        return self.follows_sizes or self.has_open_shape

    @property
    def numbers(self) -> list[Any]:
        """The values as `known` has them, in a flat list, but with open sizes left open wherever they can be."""
        if self.listed is not None:
            return self.listed
        found = values_of(self.operand.node, self.target.read) if self.fixed and self.is_open and self.size else None
        return self.known.ravel().tolist() if found is None else found

    @cached_property
    def operand(self) -> MLOperand:
        return self.emit()

    @property
    def known(self) -> Array:
        """The values. If they come from an input, the graph is then valid only while that input stays the same."""
        pending = [self]  # in place of recursion, since the chain of sources may be of any length
        while self._values is None:
            x = pending[-1]
            if x.evaluate is None:
                raise NotSupportedError(f"an input {COMPUTED}")
            if unknown := [source for source in x.sources if source._values is None]:
                pending.append(unknown[0])
            else:
                pending.pop()._values = x.evaluate()
        return self._values

    def axis(self, axis: int) -> int:
        """Count an axis from the front."""
        if not -self.rank <= axis < self.rank:
            raise ValueError(f"axis {axis} is out of range for shape {list(self.shape)}")
        return int(axis) % self.rank

    def constant(self, values: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
        """Make a constant, by default of this tensor's type."""
        wanted = self.dtype if dtype is None else np.dtype(dtype)
        if isinstance(values, Size):
            return self.target.listed([values], wanted, ())
        if isinstance(values, list | tuple) and _any_open(values):
            return self.target.listed(cast(list[int], values), wanted, (len(values),))
        return self.target.constant(np.asarray(values, wanted))

    def emptied(self, *shape: int) -> Tensor:
        """Make a tensor of this type that has no elements."""
        return self.target.empty(self.dtype, shape)

    def positions(self, axis: int) -> Tensor:
        """Number the elements along an axis, in a shape that broadcasts with this one."""
        axis = self.axis(axis)
        counted, shape = self.target.counted(self.shape[axis]), (self.shape[axis], *[1] * (self.rank - 1 - axis))
        if counted.at_hand:
            return self.target.constant(counted.known.reshape(shape))
        positions = counted.reshape(*shape)
        positions.extremes = counted.extremes
        return positions

    def apply(self, operator: Callable[..., MLOperand], *arguments: Any, **options: Any) -> Tensor:
        """Call a builder's method with this tensor first."""
        named = {name: _operands(value) for name, value in options.items()}
        result = operator(self.target.builder, self.operand, *_operands(arguments), **named, label=self.target.label)
        return self._wrap(result, self.dtype if result.data_type == storage(self.dtype) else np.dtype(result.data_type))

    def viewed_as(self, dtype: DTypeLike) -> Tensor:
        """Give the operand another of the types that it can hold."""
        return self._wrap(self.operand, np.dtype(dtype), self.is_leaf)

    def nibbles(self) -> Tensor:
        """View each byte of a weight as two uint4 values, which stay packed on the device."""
        assert self.weight is not None
        as_stored = self._wrap(self.target.nibbles(self.weight), UINT4, is_leaf=True)
        return as_stored.reshape(*self.shape[:-1], 2 * self.shape[-1])

    def cast(self, dtype: DTypeLike) -> Tensor:
        wanted = np.dtype(dtype)
        if wanted == self.dtype:
            return self
        if self.dtype.name.endswith("int4"):
            return self.apply(extras.widen_nibbles).cast(wanted)
        if wanted.name == "bool":
            return ~self.equal(0)
        if wanted.name.endswith("int4"):
            raise NotSupportedError(f"WebNN makes {wanted} only by quantising")
        result = self if storage(wanted) == storage(self.dtype) else self.apply(Builder.cast, storage(wanted))
        return (_rounded_to_bfloat16(result) if wanted.name == "bfloat16" else result).viewed_as(wanted)

    def reshape(self, *shape: int) -> Tensor:
        """One size may be -1."""
        shape = tuple(self.size // -prod(shape) if size == -1 else size for size in shape)
        if surely_same(shape, self.shape):
            return self
        if self.weight and self.dtype == "uint8" and not _any_open(shape) and prod(shape) == self.size:
            # It may yet be taken as nibbles, and then its bytes need no constant.
            return Tensor(
                self.target,
                self.dtype,
                shape,
                lambda: self.apply(Builder.reshape, shape).operand,
                is_leaf=False,
                weight=self.weight,
            )
        return self.apply(Builder.reshape, shape)

    def resplit(self, axis: int, *sizes: int) -> Tensor:
        """Replace one axis by several, or by none."""
        axis = self.axis(axis)
        return self.reshape(*self.shape[:axis], *sizes, *self.shape[axis + 1 :])

    def along(self, axis: int, rank: int) -> Tensor:
        """Lay a vector along one axis of a tensor of this rank."""
        return self.reshape(*(-1 if other == axis else 1 for other in range(rank)))

    def expand(self, *shape: int) -> Tensor:
        return self if surely_same(shape, self.shape) else self.apply(Builder.expand, shape)

    def transpose(self, *order: int) -> Tensor:
        return self if order == tuple(range(self.rank)) else self.apply(Builder.transpose, permutation=order)

    def move_axis(self, source: int, destination: int) -> Tensor:
        order = [axis for axis in range(self.rank) if axis != self.axis(source)]
        order.insert(self.axis(destination), self.axis(source))
        return self.transpose(*order)

    def flip(self, *axes: int) -> Tensor:
        return self.apply(Builder.reverse, axes=[self.axis(axis) for axis in axes]) if axes else self

    def narrow(self, axis: int, start: int, size: int, step: int = 1) -> Tensor:
        """Keep `size` elements along an axis, which may be none."""
        axis = self.axis(axis)
        starts, spans, steps = [0] * self.rank, list(self.shape), [1] * self.rank
        if size == 0 or self.size == 0:
            return self.emptied(*spans[:axis], size, *spans[axis + 1 :])
        if surely_same((start, size, step), (0, self.shape[axis], 1)):
            return self
        starts[axis], spans[axis], steps[axis] = start, (size - 1) * step + 1, step if step == 1 or size > 1 else 1
        return self.apply(Builder.slice, starts, spans, strides=steps)

    def chunks(self, count: int, axis: int) -> list[Tensor]:
        size = self.resplit(axis, count, -1).shape[self.axis(axis) + 1]
        return [self.narrow(axis, index * size, size) for index in range(count)]

    def pad(self, axis: int, before: int, after: int, value: float = 0) -> Tensor:
        """Extend an axis, or crop it by a negative amount."""
        axis = self.axis(axis)
        result = self
        added = at_least_zero(before), at_least_zero(after)
        if any(map(most, added)):
            sides = [[side if other == axis else 0 for other in range(self.rank)] for side in added]
            result = self.apply(Builder.pad, *sides, value=value)
        return result.narrow(axis, added[0] - before, before + self.shape[axis] + after)

    def take(self, indices: Tensor | Array, axis: int) -> Tensor:
        indices = indices if isinstance(indices, Tensor) else self.constant(indices, "int32")
        return self.apply(Builder.gather, indices, axis=self.axis(axis))

    def reduce(self, operator: Callable[..., MLOperand], axes: Iterable[int], keep: bool = True) -> Tensor:
        return self.apply(operator, axes=sorted({self.axis(axis) for axis in axes}), keep_dimensions=keep)

    def sum(self, *axes: int, keep: bool = False) -> Tensor:
        return self.reduce(Builder.reduce_sum, axes, keep)

    def where(self, if_true: Operand, if_false: Operand) -> Tensor:
        """Choose by this condition. At least one choice is a tensor."""
        model = if_true if isinstance(if_true, Tensor) else if_false
        assert isinstance(model, Tensor)
        return self.apply(Builder.where, model._like(if_true), model._like(if_false)).viewed_as(model.dtype)

    def maximum(self, other: Operand) -> Tensor:
        return self.apply(Builder.max, self._like(other))

    def minimum(self, other: Operand) -> Tensor:
        return self.apply(Builder.min, self._like(other))

    def equal(self, other: Operand) -> Tensor:
        return self.test(Builder.equal, other)

    def test(self, operator: Callable[..., MLOperand], *others: Operand) -> Tensor:
        """Apply an operator whose result is true or false."""
        return self.apply(operator, *map(self._like, others)).viewed_as(bool)

    def __add__(self, other: Operand) -> Tensor:
        return self.apply(Builder.add, self._like(other))

    def __sub__(self, other: Operand) -> Tensor:
        return self.apply(Builder.sub, self._like(other))

    def __mul__(self, other: Operand) -> Tensor:
        return self.apply(Builder.mul, self._like(other))

    def __truediv__(self, other: Operand) -> Tensor:
        """Integers round towards zero."""
        return self.apply(Builder.div, self._like(other))

    def __mod__(self, other: Operand) -> Tensor:
        """The remainder of integers, with the sign of the dividend."""
        return self - self / other * other

    def __pow__(self, other: Operand) -> Tensor:
        return self.apply(Builder.pow, self._like(other))

    def __matmul__(self, other: Tensor) -> Tensor:
        return self.apply(Builder.matmul, other)

    def __rsub__(self, other: float) -> Tensor:
        return self._like(other) - self

    def __rtruediv__(self, other: float) -> Tensor:
        return self._like(other) / self

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Tensor:
        return self.apply(Builder.neg)

    def __abs__(self) -> Tensor:
        return self if self.dtype.kind == "u" else self.apply(Builder.abs)

    def __lt__(self, other: Tensor | float) -> Tensor:
        return self.test(Builder.lesser, other)

    def __le__(self, other: Tensor | float) -> Tensor:
        return self.test(Builder.lesser_or_equal, other)

    def __gt__(self, other: Tensor | float) -> Tensor:
        return self.test(Builder.greater, other)

    def __ge__(self, other: Tensor | float) -> Tensor:
        return self.test(Builder.greater_or_equal, other)

    def __and__(self, other: Tensor) -> Tensor:
        return self.test(Builder.logical_and, other)

    def __or__(self, other: Tensor) -> Tensor:
        return self.test(Builder.logical_or, other)

    def __xor__(self, other: Tensor) -> Tensor:
        return self.test(Builder.logical_xor, other)

    def __invert__(self) -> Tensor:
        return self.test(Builder.logical_not)

    def _like(self, value: Operand) -> Tensor:
        return value if isinstance(value, Tensor) else self.constant(value)

    def _wrap(self, operand: MLOperand, dtype: DType, is_leaf: bool = False) -> Tensor:
        return Tensor(self.target, dtype, tuple(operand.shape), lambda: operand, is_leaf=is_leaf)


Operand = Tensor | float | Array


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Join tensors, of which some may be empty."""
    filled = [part for part in parts if part.size]
    if not filled:
        return parts[0].constant(np.concatenate([part.known for part in parts], axis))
    if len(filled) == 1:
        return filled[0]
    return filled[0].apply(_concat, filled[1:], filled[0].axis(axis))


def stack(parts: Sequence[Tensor], axis: int) -> Tensor:
    """Join tensors along a new axis."""
    return concat([part.reshape(1, *part.shape).move_axis(0, axis) for part in parts], axis)


def at_least_zero(size: int) -> int:
    """Like `max(size, 0)`, but it never asks whether an open size is 0, as a padding may be in every other run."""
    return 0 if most(size) <= 0 or size < 0 else size


def _any_open(numbers: Iterable[object]) -> bool:
    return Size in map(type, numbers)


def _rounded_to_bfloat16(x: Tensor) -> Tensor:
    """Round float32 to 8 significant bits, and a tie to the even neighbour."""
    # The exponent is off by one only next to a power of two, where both spacings round to that power.
    exponent = (abs(x).apply(Builder.log) / log(2) + 126).maximum(0).cast("int32")
    spacing = np.arange(-126, 128) - 7  # as a power of two, which is applied in halves since it may be out of range
    first, second = (x.constant(2.0**half).take(exponent, 0) for half in (spacing // 2, spacing - spacing // 2))
    return (x / first / second).apply(Builder.round_even) * first * second


def _concat(builder: Builder, first: MLOperand, others: list[MLOperand], axis: int, label: str) -> MLOperand:
    return builder.concat([first, *others], axis, label=label)


def _operands(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_operands(item) for item in value]
    return value.operand if isinstance(value, Tensor) else value
