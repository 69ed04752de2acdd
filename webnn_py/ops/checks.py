"""Checks on options that several families of operators share."""

from collections.abc import Sequence

from ..ir.node import Node
from ..ir.types import BITS, DataType, cast_number
from .arguments import BigInt


def check_axis(axis: int, x: Node) -> None:
    if axis >= x.rank:
        raise TypeError(f"axis {axis} is out of range for input {list(x.shape)} of rank {x.rank}")


def check_axes(axes: Sequence[int], x: Node, name: str = "axes") -> None:
    if len(set(axes)) != len(axes) or max(axes, default=-1) >= x.rank:
        raise TypeError(f"{name} {list(axes)} must be distinct and below the input's rank, {x.rank}")


def check_shape(x: Node | None, name: str, *shape: int) -> None:
    if x is not None and x.shape != shape:
        raise TypeError(f"{name} has shape {list(x.shape)}, but must have shape {list(shape)}")


def check_length(values: Sequence[object], name: str, length: int) -> None:
    if len(values) != length:
        raise TypeError(f"{name} {list(values)} must have {length} elements")


def positive(values: Sequence[int] | None, name: str, length: int) -> Sequence[int]:
    """Check strides, sizes and the like, which default to ones."""
    if values is None:
        return (1,) * length
    check_length(values, name, length)
    if 0 in values:
        raise TypeError(f"{name} {list(values)} must not contain 0")
    return values


def number_of_type(value: float, name: str, data_type: DataType) -> float:
    """Cast an MLNumber."""
    if isinstance(value, BigInt) and BITS[data_type] != 64:
        raise TypeError(f"{name} is a bigint, which needs int64 or uint64, not {data_type}")
    return cast_number(value, data_type)
