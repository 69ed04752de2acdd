"""Core ops that combine many elements. Like pointwise ops, they compute float16 in float32."""

from collections.abc import Iterable
from typing import NamedTuple, get_args

from .movement import checked_axis, reshape, transpose
from .node import Combiner, Contract, Node, Reduce, Scan
from .pointwise import broadcast_shape, labelled_as, widen
from .types import BITS, DataType, Shape, bounds, is_float


def neutral(combiner: Combiner, data_type: DataType) -> float:
    """Return the value that leaves a reduction unchanged."""
    low, high = bounds(data_type)
    return {"add": 0, "mul": 1, "max": low, "min": high}[combiner]


def reduce(combiner: Combiner, x: Node, axes: Iterable[int]) -> Node:
    """Combine the elements along `axes`, which stay in the shape with size 1."""
    if combiner not in get_args(Combiner):
        raise TypeError(f"a combiner must be one of {', '.join(get_args(Combiner))}, not {combiner!r}")
    reduced = tuple(sorted({axis for axis in axes if x.shape[_checked(x, axis)] > 1}))
    if not reduced:
        return x
    source = widen(x)
    shape = tuple(1 if axis in reduced else size for axis, size in enumerate(x.shape))
    return labelled_as(Reduce(source.data_type, shape, (source,), combiner, reduced), x.data_type)


def scan(x: Node, axis: int) -> Node:
    """The running sum along `axis`, each element included."""
    source = widen(x)
    return labelled_as(Scan(source.data_type, x.shape, (source,), _checked(x, axis)), x.data_type)


def contract(a: Node, b: Node, depth: int) -> Node:
    """Sum `a * b`, broadcast, over its last `depth` axes. Every matmul and convolution is one of these.

    The operands are floats or int32, whose sum is exact unless it wraps around.
    """
    if a.rank != b.rank or a.shape[-depth:] != b.shape[-depth:] or not 0 < depth <= a.rank:
        raise TypeError(f"cannot contract the last {depth} axes of {list(a.shape)} and {list(b.shape)}")
    if a.data_type != b.data_type or not (is_float(a.data_type) or a.data_type == "int32"):
        raise TypeError(f"cannot contract {a.data_type} with {b.data_type}")
    shape = broadcast_shape(a.shape[:-depth], b.shape[:-depth])
    sources = widen(a), widen(b)
    return labelled_as(Contract(sources[0].data_type, shape, sources, depth), a.data_type)


def matmul(a: Node, b: Node) -> Node:
    """Multiply the matrices in the last two axes. The other axes broadcast."""
    if min(a.rank, b.rank) < 2:
        raise TypeError(f"cannot multiply {list(a.shape)} and {list(b.shape)}: each must have rank 2 or more")
    from_a, from_b = a.shape[-1], b.shape[-2]
    if from_a != from_b:
        raise TypeError(f"a {list(a.shape)} has {from_a} columns, but b {list(b.shape)} has {from_b} rows")
    rank = max(a.rank, b.rank)
    broadcast_shape(a.shape[:-2], b.shape[:-2])
    rows = reshape(a, (*[1] * (rank - a.rank), *a.shape[:-1], 1, from_a))
    columns = reshape(swap_last(b), (*[1] * (rank - b.rank), *b.shape[:-2], 1, b.shape[-1], from_b))
    return contract(rows, columns, 1)


def swap_last(x: Node) -> Node:
    """Transpose the last two axes."""
    return transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


class Roles(NamedTuple):
    """A contraction's axes, sorted into those of a batched matrix product. Axes of size 1 are left out."""

    batch: list[int]
    rows: list[int]  # only the first source varies along these
    columns: list[int]  # only the second does
    summed: list[int]


def roles(a: Shape, b: Shape, depth: int) -> Roles:
    """Sort the axes of a contraction, given its operands' shapes."""
    kept = len(a) - depth
    varying = [(a[axis] > 1, b[axis] > 1) for axis in range(kept)]
    batch, rows, columns = (
        [axis for axis, found in enumerate(varying) if found == wanted]
        for wanted in [(True, True), (True, False), (False, True)]
    )
    return Roles(batch, rows, columns, [axis for axis in range(kept, len(a)) if a[axis] > 1])


def _checked(x: Node, axis: int) -> int:
    if BITS[x.data_type] < 8:
        raise TypeError(f"cannot combine {x.data_type} elements")
    return checked_axis(axis, x.rank)
