"""Core ops that compute each element from the same element of their sources.

Operands broadcast, and a Python number takes the type of the node beside it. Arithmetic on float16 is done in float32,
so no backend has to do any.
"""

from .movement import broadcast, checked_type, scalar
from .node import Node, Pointwise, Scalar, Unrounded
from .types import BITS, DataType, Shape, is_float

# What `pointwise` can apply, with the number of operands of each.
COMPARISONS = dict.fromkeys(["equal", "less", "less_equal"], 2)
ARITHMETIC = {"neg": 1, "abs": 1} | dict.fromkeys(["add", "sub", "mul", "div", "pow", "max", "min"], 2)
_ROUNDINGS = ["floor", "ceil", "round"]
FUNCTIONS = dict.fromkeys(
    [*_ROUNDINGS, "sqrt", "exp", "expm1", "log", "log1p", "sin", "cos", "tan", "tanh", "erf", "gelu"], 1
)
_OPERAND_COUNTS = COMPARISONS | ARITHMETIC | FUNCTIONS

HEADROOM = 2.0**32  # more than any sum has terms
LARGEST_SHRUNK = (2.0**128 - 2.0**104) / HEADROOM


def broadcast_shape(*shapes: Shape) -> Shape:
    """Return the shape that all of `shapes` broadcast to."""
    result = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = size
            elif size != 1 and size != result[axis]:
                raise TypeError(f"shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast")
    return tuple(result)


def _as_nodes(*operands: Node | float) -> list[Node]:
    nodes = [operand for operand in operands if isinstance(operand, Node)]
    types = {node.data_type for node in nodes}
    if len(types) != 1:
        raise TypeError(f"operands must have one data type, not {sorted(types)}")
    if len(nodes) == len(operands):
        return nodes
    like = nodes[0]  # A number that has its shape already needs no broadcast.
    return [each if isinstance(each, Node) else scalar(each, like.data_type, like.shape) for each in operands]


def _node(function: str, data_type: DataType, *sources: Node) -> Node:
    shape = sources[0].shape
    for other in sources:
        if other.rank != len(shape) or other.shape != shape:  # Open sizes are compared only if they line up.
            shape = broadcast_shape(*dict.fromkeys([source.shape for source in sources]))
            sources = tuple([broadcast(source, shape) for source in sources])
            break
    return Pointwise(data_type, shape, sources, function)


def pointwise(op: str, *operands: Node | float) -> Node:
    """Apply an arithmetic op, a float function or a comparison, which gives uint8."""
    if op not in _OPERAND_COUNTS:
        raise TypeError(f"there is no pointwise op {op!r}, only {', '.join(_OPERAND_COUNTS)}")
    if len(operands) != _OPERAND_COUNTS[op]:
        raise TypeError(f"{op} takes {_OPERAND_COUNTS[op]} operands, not {len(operands)}")
    sources = _as_nodes(*operands)
    data_type = sources[0].data_type
    if BITS[data_type] < 8 or (op in FUNCTIONS and not is_float(data_type)):
        raise TypeError(f"{op} is not defined on {data_type}")
    if data_type == "float16":
        sources = [widen(source) for source in sources]
    if op in COMPARISONS:
        return _node(op, "uint8", *sources)
    return labelled_as(_node(op, sources[0].data_type, *sources), data_type)


Node.apply = staticmethod(pointwise)


def term(a: Node, b: Node) -> Node:
    """Multiply float32 for a sum of products. Unlike `mul`, this may flush subnormals and fuse with the addition."""
    return _node("term", "float32", a, b)


def ratio(a: Node, b: Node) -> Node:
    """Divide floats at the end of a formula that has rounded both. Unlike `div`, a GPU may be 2.5 ULP off."""
    return labelled_as(_node("ratio", "float32", widen(a), widen(b)), a.data_type)


def mean_of_sums(plain: Node, shrunk: Node, count: Node | int) -> Node:
    """Divide a float32 sum by its count. Where it is not finite, take the sum of its terms over HEADROOM instead.

    That mean may have rounded past LARGEST_SHRUNK, so it is clamped before it is scaled back, unless it is infinite.
    """
    return _node("mean", "float32", *_as_nodes(plain, shrunk, count))


def cast(x: Node, data_type: DataType) -> Node:
    """Convert. Floats round to nearest; float to integer truncates and saturates; integers keep their low bits."""
    if isinstance(x, Unrounded) or data_type == x.data_type == "float16":
        x = widen(x)  # so that a cast to float16 always rounds
    if x.data_type == checked_type(data_type):
        return x
    if isinstance(x, Scalar) and is_float(x.data_type):
        return scalar(x.value, data_type, x.shape)
    return _node("cast", data_type, x)


def widen(x: Node) -> Node:
    """Cast float16 to float32, and leave other types alone."""
    if isinstance(x, Unrounded):
        return x.source
    return cast(x, "float32") if x.data_type == "float16" else x


def labelled_as(x: Node, data_type: DataType) -> Node:
    """Undo `widen` in name only: a float32 result counts as float16, and keeps its precision."""
    return x if x.data_type == data_type else Unrounded(data_type, x.shape, (x,))


def copy(x: Node) -> Node:
    """The same values in a new node. Of a constant, it is stored in this layout when the graph is built."""
    return _node("copy", x.data_type, x)


def select(condition: Node, if_true: Node | float, if_false: Node | float) -> Node:
    """Choose by a uint8 condition. At least one choice must be a node."""
    if condition.data_type != "uint8":
        raise TypeError(f"a condition must be uint8, not {condition.data_type}")
    choices = _as_nodes(if_true, if_false)
    return _node("select", choices[0].data_type, condition, *choices)


def equal(a: Node, b: Node | float) -> Node:
    """Compare elements. `==` on nodes compares the nodes themselves."""
    return pointwise("equal", a, b)


def maximum(a: Node, b: Node | float) -> Node:
    """The larger, or NaN if either is."""
    return pointwise("max", a, b)


def minimum(a: Node, b: Node | float) -> Node:
    """The smaller, or NaN if either is."""
    return pointwise("min", a, b)


def clamp(x: Node, low: float, high: float) -> Node:
    """Limit `x` to [low, high]."""
    return minimum(maximum(x, low), high)


def exp(x: Node) -> Node:
    """e to the power `x`."""
    return pointwise("exp", x)


def log(x: Node) -> Node:
    """The natural logarithm."""
    return pointwise("log", x)


def sqrt(x: Node) -> Node:
    """The square root."""
    return pointwise("sqrt", x)
