"""The types, ranks and sizes that operands may have."""

from math import prod
from typing import Any, NamedTuple

from ..ir.node import Node
from ..ir.types import BITS, DataType, Shape, byte_length

MAX_RANK = 8
MAX_ELEMENTS = 2**31 - 1
MAX_BYTES = 2**31 - 1  # of an operand. One that has to be held may meet a lower limit of the device.
MAX_TENSOR_COUNT = 8192  # inputs of a concat, outputs of a split
MAX_OPERATORS = 200_000
OPERATORS_PER_STEP = 20  # what one unrolled step of gru or lstm counts as


class Operand(NamedTuple):
    """What an operator accepts for one operand."""

    data_types: tuple[DataType, ...]
    min_rank: int = 0
    max_rank: int = MAX_RANK

    def rank(self, rank: int) -> "Operand":
        """The same types, at exactly this rank."""
        return Operand(self.data_types, rank, rank)

    def ranks(self, low: int, high: int = MAX_RANK) -> "Operand":
        """The same types, in this range of ranks."""
        return Operand(self.data_types, low, high)

    def check(self, node: Node, name: str) -> None:
        if node.data_type not in self.data_types:
            raise TypeError(f"{name} is {node.data_type}, but must be {' or '.join(self.data_types)}")
        if not self.min_rank <= node.rank <= self.max_rank:
            allowed = " to ".join(map(str, sorted({self.min_rank, self.max_rank})))
            raise TypeError(f"{name} {list(node.shape)} has rank {node.rank}, but must have rank {allowed}")

    def describe(self) -> dict[str, Any]:
        """Return this as an MLTensorLimits."""
        return {
            "data_types": list(self.data_types),
            "rank_range": {"min": self.min_rank, "max": self.max_rank},
        }


STORABLE = Operand(tuple(BITS))
ANY = Operand(tuple(data_type for data_type, bits in BITS.items() if bits >= 8))
FLOATS = Operand(("float32", "float16"))
SIGNED = Operand(("float32", "float16", "int32", "int64", "int8"))
SUMMABLE = Operand(("float32", "float16", "int32", "uint32", "int64", "uint64"))
QUANTIZED = Operand(("int32", "uint32", "int8", "uint8", "int4", "uint4"))
INDICES = Operand(("int32", "uint32", "int64"))
BOOLEAN = Operand(("uint8",))


def check_size(data_type: DataType, shape: Shape, name: str) -> None:
    """Refuse a tensor that is empty or too large."""
    if len(shape) > MAX_RANK:
        raise TypeError(f"{name} has rank {len(shape)}, but the limit is {MAX_RANK}")
    if 0 in shape:
        raise TypeError(f"{name} has shape {list(shape)}, but every dimension must be at least 1")
    count = prod(shape)
    if count > MAX_ELEMENTS:
        raise TypeError(f"{name} {list(shape)} has {count} elements, but the limit is {MAX_ELEMENTS}")
    if (length := byte_length(data_type, count)) > MAX_BYTES:
        raise TypeError(f"{name} {list(shape)} takes {length} bytes, but the limit is {MAX_BYTES}")
