"""The core op set: the public terms in which an operator is written. See docs/op-sets.md."""

from .ir.movement import (
    along,
    broadcast,
    concat,
    flip,
    iota,
    narrow,
    pad,
    reshape,
    scalar,
    scatter,
    take,
    transpose,
    view,
)
from .ir.pointwise import cast, clamp, equal, exp, log, maximum, minimum, pointwise, select, sqrt
from .ir.reductions import contract, matmul, reduce, scan
from .ops.arguments import MLNumber, Signed
from .ops.declare import operator
from .ops.limits import ANY, BOOLEAN, FLOATS, INDICES, Operand
from .ops.reductions import over_root_mean_square

__all__ = [
    "ANY",
    "BOOLEAN",
    "FLOATS",
    "INDICES",
    "MLNumber",
    "Operand",
    "Signed",
    "along",
    "broadcast",
    "cast",
    "clamp",
    "concat",
    "contract",
    "equal",
    "exp",
    "flip",
    "iota",
    "log",
    "matmul",
    "maximum",
    "minimum",
    "narrow",
    "operator",
    "over_root_mean_square",
    "pad",
    "pointwise",
    "reduce",
    "reshape",
    "scalar",
    "scan",
    "scatter",
    "select",
    "sqrt",
    "take",
    "transpose",
    "view",
]
