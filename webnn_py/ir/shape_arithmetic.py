"""Shape arithmetic: the values of a small node that depends on sizes and constants alone, worked out on the host.

A value that follows an open size stays a Size, so the shapes that are made from it stay open. Where no Size can stand
for it, as for a square root, the size is pinned.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate, product
from typing import Any, NamedTuple

from .graph import ordered
from .node import (
    Concat,
    Constant,
    Iota,
    Node,
    Pad,
    Pointwise,
    Reduce,
    Reshape,
    Scalar,
    Scan,
    Scatter,
    SizeValue,
    Take,
    Unrounded,
    View,
)
from .sizes import Size
from .types import BITS, DataType, bounds, cast_number, is_float

MOST_ELEMENTS = 1024  # of any node on the way

_WHOLE_FLOATS = 2**24  # float32 holds every integer up to this
_MOVES = (Reshape, Unrounded, View, Pad, Concat, Take, Scatter)

Values = list[Any]  # in row-major order
ReadConstant = Callable[[Constant], Sequence[float] | None]


class _Ratio(NamedTuple):
    """A float32 that follows an open size. It has been rounded, unless its denominator is a power of two."""

    numerator: int
    denominator: int = 1


def values_of(node: Node, read: ReadConstant) -> Values | None:
    """List a node's elements as numbers and Sizes, or return None if they depend on data or on something large.

    `read` gives a constant's elements, if the host has them.
    """
    nodes = ordered([node])
    if not all(map(_is_arithmetic, nodes)) or any(each.size > MOST_ELEMENTS for each in nodes):
        return None
    known: dict[Node, Values] = {}
    for each in nodes:
        values = read(each) if isinstance(each, Constant) else _computed(each, [known[x] for x in each.sources])
        if values is None:
            return None
        known[each] = list(values)
    return [_plain(value) for value in known[node]]


def _is_arithmetic(node: Node) -> bool:
    if isinstance(node, Pointwise):
        return node.function in _FUNCTIONS or node.function in ("cast", "mean")
    return isinstance(node, (Constant, Scalar, SizeValue, Iota, Reduce, Scan, *_MOVES))


def _computed(node: Node, sources: list[Values]) -> Values | None:
    try:
        match node:
            case Scalar() | SizeValue():
                return [node.value] * int(node.size)
            case Iota():
                return list(range(node.size))
            case Pointwise(function="cast"):
                return [_cast(value, node.data_type) for value in sources[0]]
            case Pointwise(function="mean"):  # No sum of sizes overflows.
                return [_apply("div", node.data_type, total, count) for total, _, count in zip(*sources, strict=True)]
            case Pointwise():
                return [_apply(node.function, node.data_type, *operands) for operands in zip(*sources, strict=True)]
            case Reduce() | Scan():
                return _combined(node, sources[0])
    except (ArithmeticError, ValueError):  # as in a division by zero, whose result only a backend defines
        return None
    return _moved(node, sources)


def _moved(node: Node, sources: list[Values]) -> Values:
    x = sources[0]
    if isinstance(node, Reshape | Unrounded):
        return x
    shape = _pinned(node.source.shape)
    match node:
        case View():
            steps = [step and step * math.prod(shape[axis + 1 :]) for axis, step in node.moves]
            first = _position(node.starts, shape)
            return [x[first + sum(map(operator.mul, at, steps))] for at in _coordinates(node)]
        case Pad():
            moved = (list(map(operator.sub, at, node.before)) for at in _coordinates(node))
            return [x[_position(at, shape)] if _inside(at, shape) else node.fill for at in moved]
        case Concat():
            blocks = [_cut(part, math.prod(shape[: node.axis])) for part in sources]
            return [value for parts in zip(*blocks, strict=True) for part in parts for value in part]
        case Take():
            blocks = [_cut(block, shape[node.axis]) for block in _cut(x, math.prod(shape[: node.axis]))]
            return [value for rows in blocks for index in sources[1] for value in rows[_clamped(index, len(rows))]]
    rows = _cut(x, shape[0])
    for index, row in zip(sources[1], _cut(sources[2], len(sources[1])), strict=True):
        rows[_clamped(index, len(rows))] = row
    return [value for row in rows for value in row]


def _combined(node: Reduce | Scan, x: Values) -> Values:
    axes, combiner = (node.axes, node.combiner) if isinstance(node, Reduce) else ((node.axis,), "add")
    lines: dict[tuple[int, ...], list[int]] = {}
    for position, at in enumerate(_coordinates(node.source)):
        lines.setdefault(tuple(i for axis, i in enumerate(at) if axis not in axes), []).append(position)

    def combine(a: Any, b: Any) -> Any:
        return _apply(combiner, node.data_type, a, b)

    if isinstance(node, Reduce):
        return [reduce(combine, [x[position] for position in line]) for line in lines.values()]
    sums: dict[int, Any] = {}
    for line in lines.values():
        sums.update(zip(line, accumulate([x[position] for position in line], combine), strict=True))
    return [sums[position] for position in range(len(x))]


def _pinned(shape: Sequence[int]) -> list[int]:
    return list(map(int, shape))


def _coordinates(node: Node) -> Iterator[tuple[int, ...]]:
    return product(*map(range, node.shape))


def _position(at: Sequence[int], shape: Sequence[int]) -> int:
    return sum(index * math.prod(shape[axis + 1 :]) for axis, index in enumerate(at))


def _inside(at: Sequence[int], shape: Sequence[int]) -> bool:
    return all(0 <= index < size for index, size in zip(at, shape, strict=True))


def _cut(values: Values, count: int) -> list[Values]:
    size = len(values) // count
    return [values[start : start + size] for start in range(0, len(values), size)]


def _clamped(index: int, size: int) -> int:
    return int(min(max(index, 0), size - 1))


def _divide(a: Any, b: Any) -> Any:
    if isinstance(a, float):
        return a / b
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _power(a: Any, b: Any) -> Any:
    if isinstance(a, float):
        return math.pow(a, b)
    if b < 0:
        raise ArithmeticError
    return math.prod([a] * int(b)) if b < 4 else pow(int(a), int(b), 2**64)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": _divide, "pow": _power},
    "term": operator.mul,
    **{"neg": operator.neg, "abs": abs, "floor": math.floor, "ceil": math.ceil, "round": round},
    **{"sqrt": math.sqrt, "exp": math.exp, "log": math.log},
    **{"equal": operator.eq, "less": operator.lt, "less_equal": operator.le},
    "max": lambda a, b: a if a != a or a >= b else b,
    "min": lambda a, b: a if a != a or a <= b else b,
    "select": lambda condition, a, b: a if condition else b,
    "copy": lambda x: x,
}


def _apply(function: str, data_type: DataType, *operands: Any) -> Any:
    if function not in ("select", "copy") and any(isinstance(x, _Ratio) for x in operands):
        if (result := _on_ratios(function, operands)) is not None:
            return result
        operands = tuple(map(_as_float, operands))
    return _cast(_FUNCTIONS[function](*operands), data_type)


def _on_ratios(function: str, operands: Sequence[Any]) -> Any:
    """Compute as float32 would, or return None. Exporters scale a size as a float, and round it back."""
    if not all(isinstance(x, _Ratio) or math.isfinite(x) for x in operands):
        return None
    (a, b), *others = (x if isinstance(x, _Ratio) else x.as_integer_ratio() for x in operands)
    if function in ("floor", "ceil"):  # Rounding cannot have carried a ratio of such integers past a whole number.
        return _ratio(a // b if function == "floor" else -(-a // b))
    if not others or b.bit_count() > 1 or others[0][1].bit_count() > 1:
        return None
    ((c, d),) = others
    match function:
        case "add" | "sub":
            return _ratio(_FUNCTIONS[function](a * d, c * b), b * d)
        case "mul":
            return _ratio(a * c, b * d)
        case "div" if not isinstance(c, Size) and c > 0:
            return _ratio(a * d, b * c)
        case "max" | "min":
            return operands[0] if (a * d >= c * b) == (function == "max") else operands[1]
        case "equal" | "less" | "less_equal":
            return int(_FUNCTIONS[function](a * d, c * b))
    return None


def _ratio(numerator: int, denominator: int = 1) -> _Ratio | float | None:
    if not (-_WHOLE_FLOATS < numerator < _WHOLE_FLOATS and denominator < _WHOLE_FLOATS):
        return None
    ratio = _Ratio(numerator, denominator)
    return ratio if isinstance(numerator, Size) else _as_float(ratio)


def _as_float(value: Any) -> Any:
    return cast_number(int(value.numerator) / value.denominator, "float32") if isinstance(value, _Ratio) else value


def _plain(value: Any) -> Any:
    return value.numerator if isinstance(value, _Ratio) and value.denominator == 1 else _as_float(value)


def _cast(value: Any, data_type: DataType) -> Any:
    if isinstance(value, _Ratio):
        if is_float(data_type):
            return value if data_type == "float32" else cast_number(_as_float(value), data_type)
        low, high = bounds(data_type)
        return min(max(_divide(*value), low), high)
    if isinstance(value, Size) and is_float(data_type):
        return (data_type == "float32" and _ratio(value)) or cast_number(int(value), data_type)
    if isinstance(value, float) or is_float(data_type):
        return cast_number(value, data_type)
    low, high = bounds(data_type)
    return value + 0 if low <= value <= high else (int(value) - low) % 2 ** BITS[data_type] + low
