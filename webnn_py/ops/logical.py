"""Comparisons and logic. A result is uint8: 1 for true, 0 for false."""

from math import inf

from ..ir.movement import scalar
from ..ir.node import Node
from ..ir.pointwise import equal, maximum, minimum, select
from ..ir.types import is_float
from .declare import OpSet, operator
from .limits import ANY, BOOLEAN


class LogicalOps(OpSet):
    @operator(a=ANY, b=ANY, output=BOOLEAN)
    def equal(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Give a uint8 1 where `a` == `b`, and 0 elsewhere. They have one data type, and broadcast together."""
        return equal(a, b)

    @operator(a=ANY, b=ANY, output=BOOLEAN)
    def not_equal(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Give a uint8 1 where `a` != `b`, and 0 elsewhere. They have one data type, and broadcast together."""
        return _not(equal(a, b))

    @operator(a=ANY, b=ANY, output=BOOLEAN)
    def greater(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Give a uint8 1 where `a` > `b`, and 0 elsewhere. They have one data type, and broadcast together."""
        return a > b

    @operator(a=ANY, b=ANY, output=BOOLEAN)
    def greater_or_equal(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Give a uint8 1 where `a` >= `b`, and 0 elsewhere. They have one data type, and broadcast together."""
        return a >= b

    @operator(a=ANY, b=ANY, output=BOOLEAN)
    def lesser(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Give a uint8 1 where `a` < `b`, and 0 elsewhere. They have one data type, and broadcast together."""
        return a < b

    @operator(a=ANY, b=ANY, output=BOOLEAN)
    def lesser_or_equal(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Give a uint8 1 where `a` <= `b`, and 0 elsewhere. They have one data type, and broadcast together."""
        return a <= b

    @operator(a=BOOLEAN)
    def logical_not(self, a: Node, *, label: str = "") -> Node:
        """Give 1 where the uint8 `a` is 0, and 0 elsewhere."""
        return _not(a)

    @operator(a=BOOLEAN, b=BOOLEAN)
    def logical_and(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Give 1 where neither `a` nor `b` is 0, and 0 elsewhere. They are uint8, and broadcast together."""
        return minimum(a, b) > 0

    @operator(a=BOOLEAN, b=BOOLEAN)
    def logical_or(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Give 1 where `a` or `b` is not 0, and 0 elsewhere. They are uint8, and broadcast together."""
        return maximum(a, b) > 0

    @operator(a=BOOLEAN, b=BOOLEAN)
    def logical_xor(self, a: Node, b: Node, *, label: str = "") -> Node:
        """Give 1 where exactly one of `a` and `b` is 0, and 0 elsewhere. They are uint8, and broadcast together."""
        return equal(_not(a), b > 0)

    @operator(a=ANY, output=BOOLEAN)
    def is_nan(self, a: Node, *, label: str = "") -> Node:
        """Give a uint8 1 where `a` is NaN, and 0 elsewhere."""
        return _not(equal(a, a))

    @operator(a=ANY, output=BOOLEAN)
    def is_infinite(self, a: Node, *, label: str = "") -> Node:
        """Give a uint8 1 where `a` is either infinity, and 0 elsewhere."""
        return equal(abs(a), inf) if is_float(a.data_type) else scalar(0, "uint8", a.shape)

    @operator(condition=BOOLEAN, true_value=ANY, false_value=ANY, output=ANY, widen=False)
    def where(self, condition: Node, true_value: Node, false_value: Node, *, label: str = "") -> Node:
        """Choose `true_value` where the uint8 `condition` is not 0, and `false_value` elsewhere.

        All three broadcast.
        """
        return select(condition, true_value, false_value)


def _not(x: Node) -> Node:
    return equal(x, 0)
