"""The core op set: the public terms in which an operator is written. See docs/op-sets.md."""

from .ir import movement as _movement
from .ir import pointwise as _pointwise
from .ir import reductions as _reductions
from .ops.arguments import MLNumber, Signed
from .ops.limits import ANY, BOOLEAN, FLOATS, INDICES, Operand
from .ops.op_sets import concat, on_operands, operator
from .ops.statistics import over_root_mean_square as _over_root_mean_square

along = on_operands(_movement.along)
broadcast = on_operands(_movement.broadcast)
flip = on_operands(_movement.flip)
iota = on_operands(_movement.iota)
narrow = on_operands(_movement.narrow)
pad = on_operands(_movement.pad)
reshape = on_operands(_movement.reshape)
scalar = on_operands(_movement.scalar)
scatter = on_operands(_movement.scatter)
take = on_operands(_movement.take)
transpose = on_operands(_movement.transpose)
view = on_operands(_movement.view)

cast = on_operands(_pointwise.cast)
clamp = on_operands(_pointwise.clamp)
equal = on_operands(_pointwise.equal)
exp = on_operands(_pointwise.exp)
log = on_operands(_pointwise.log)
maximum = on_operands(_pointwise.maximum)
minimum = on_operands(_pointwise.minimum)
pointwise = on_operands(_pointwise.pointwise)
select = on_operands(_pointwise.select)
sqrt = on_operands(_pointwise.sqrt)

contract = on_operands(_reductions.contract)
matmul = on_operands(_reductions.matmul)
reduce = on_operands(_reductions.reduce)
scan = on_operands(_reductions.scan)
over_root_mean_square = on_operands(_over_root_mean_square)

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
