"""The core ops: a closed set of node classes. The functions of the modules beside this one check and make them."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from math import prod
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias

from .types import Array, DataType, Shape, byte_length

Combiner = Literal["add", "mul", "max", "min"]
Move = tuple[int, int]  # an axis of the source, and how far to step along it
Value: TypeAlias = "Node | Array | float"


class Extent(NamedTuple):
    """In each `period` of a tensor's row-major positions, only the first `unit` times a live size are needed."""

    period: int
    unit: int
    slot: int  # of that size, in LiveSizes


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """A tensor that a core op computes from its sources. Nodes compare and hash by identity.

    The arithmetic operators build pointwise nodes, so that formulas read as formulas.
    """

    data_type: DataType
    shape: Shape
    sources: tuple[Node, ...]
    rank: int = field(init=False)
    size: int = field(init=False)
    label: str = field(init=False)  # the builder call that it belongs to, as in "[stem] conv2d"
    live: tuple[Extent, ...] = field(init=False)  # set once a graph with open sizes is laid out for capacities

    apply: ClassVar[Callable[..., Node]]  # what the operators build with: `pointwise`, which its own module puts here

    def __post_init__(self) -> None:
        self.rank, self.size, self.label, self.live = len(self.shape), prod(self.shape), "", ()

    def __repr__(self) -> str:
        return f"<{self.op} {self.data_type}{list(self.shape)}>"

    @property
    def op(self) -> str:
        return type(self).__name__.lower()

    @property
    def attributes(self) -> tuple[Any, ...]:
        """The fields that the op's class adds."""
        names: tuple[str, ...] = self.__match_args__
        return tuple([getattr(self, name) for name in names[3:]])

    @property
    def source(self) -> Node:
        return self.sources[0]

    @property
    def byte_length(self) -> int:
        return byte_length(self.data_type, self.size)

    def with_sources(self, sources: tuple[Node, ...], data_type: DataType | None = None) -> Self:
        """Return the same op on other sources of the same shapes."""
        node = type(self)(data_type or self.data_type, self.shape, sources, *self.attributes)
        node.label, node.live = self.label, self.live
        return node

    def __neg__(self) -> Node:
        return Node.apply("neg", self)

    def __abs__(self) -> Node:
        return Node.apply("abs", self)

    def __add__(self, other: Value) -> Node:
        return Node.apply("add", self, other)

    def __radd__(self, other: Array | float) -> Node:
        return Node.apply("add", other, self)

    def __sub__(self, other: Value) -> Node:
        return Node.apply("sub", self, other)

    def __rsub__(self, other: Array | float) -> Node:
        return Node.apply("sub", other, self)

    def __mul__(self, other: Value) -> Node:
        return Node.apply("mul", self, other)

    def __rmul__(self, other: Array | float) -> Node:
        return Node.apply("mul", other, self)

    def __truediv__(self, other: Value) -> Node:
        return Node.apply("div", self, other)

    def __rtruediv__(self, other: Array | float) -> Node:
        return Node.apply("div", other, self)

    def __lt__(self, other: Value) -> Node:
        return Node.apply("less", self, other)

    def __le__(self, other: Value) -> Node:
        return Node.apply("less_equal", self, other)

    def __gt__(self, other: Value) -> Node:
        return Node.apply("less", other, self)

    def __ge__(self, other: Value) -> Node:
        return Node.apply("less_equal", other, self)

    if sys.platform == "emscripten":

        def __del__(self) -> None:
            """Free a chain of nodes in a loop. Pyodide's own way recurses, and overflows the engine's stack."""
            _orphans.append(self.sources)
            self.sources = ()
            if len(_orphans) == 1:
                _orphans.insert(0, ())  # The list stays occupied until this loop ends, so no other starts.
                while _orphans:
                    _orphans.pop()


_orphans: list[tuple[Node, ...]] = []


@dataclass(slots=True, eq=False, repr=False)
class Input(Node):
    """A tensor that each run is given."""

    name: str


class LiveSizes(Input):
    """The int32 values, in one run, of all the open sizes that a graph needs to know."""

    __slots__ = ()
    NAME = ""  # which no other input may have


@dataclass(slots=True, eq=False, repr=False)
class Constant(Node):
    """A tensor whose bytes are known when the graph is built."""

    number: int  # which of the graph's constants holds its bytes


@dataclass(slots=True, eq=False, repr=False)
class Scalar(Node):
    """One value, in every element."""

    value: float


@dataclass(slots=True, eq=False, repr=False)
class SizeValue(Node):
    """An open size as an int32 scalar. No backend sees one."""

    value: int


class Iota(Node):
    """The vector 0, 1, 2, ..."""

    __slots__ = ()


class Reshape(Node):
    __slots__ = ()


@dataclass(slots=True, eq=False, repr=False)
class View(Node):
    """Its source's elements at evenly spaced coordinates."""

    moves: tuple[Move, ...]  # one for each of its own axes
    starts: Shape


@dataclass(slots=True, eq=False, repr=False)
class Pad(Node):
    """Its source, with `fill` all around it."""

    before: Shape
    fill: float


@dataclass(slots=True, eq=False, repr=False)
class Mask(Node):
    """Its first source, with `fill` from a live size on along one axis. Its second source is LiveSizes."""

    axis: int
    slot: int
    fill: float


@dataclass(slots=True, eq=False, repr=False)
class Concat(Node):
    """Its sources, end to end along an axis."""

    axis: int


@dataclass(slots=True, eq=False, repr=False)
class Take(Node):
    """Its sources are the tensor and the indices."""

    axis: int


class Scatter(Node):
    """Its sources are the matrix, the indices and the new rows."""

    __slots__ = ()


class Overwrite(Scatter):
    """A scatter into the very buffer of a state, whose old value nothing else reads."""

    __slots__ = ()


@dataclass(slots=True, eq=False, repr=False)
class Pointwise(Node):
    """Its sources have its shape."""

    function: str

    @property
    def op(self) -> str:
        return self.function


class Unrounded(Node):
    """A float32 result that counts as float16. `simplify` decides where it is rounded, so no backend sees one."""

    __slots__ = ()


@dataclass(slots=True, eq=False, repr=False)
class Reduce(Node):
    """Its source, combined along some axes, which it keeps with a size of 1."""

    combiner: Combiner
    axes: tuple[int, ...]


@dataclass(slots=True, eq=False, repr=False)
class Scan(Node):
    """The running sums of its source along an axis."""

    axis: int


@dataclass(slots=True, eq=False, repr=False)
class Contract(Node):
    """The product of its sources, summed over their last `depth` axes."""

    depth: int  # how many of its sources' last axes are summed


# The ops that only change which element is read.
REINDEXING = (Reshape, View, Pad, Mask)
