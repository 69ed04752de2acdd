"""The instructions for each pointwise op, in each data type.

Narrow types are held in 32 bits, always with a value that the type can represent. Floats must follow IEEE 754 where
a GPU does not, so a target also has these ops:

    exact_*                         mul, div, sqrt, neg, abs, floor, ceil, max, min, eq, lt and le, as IEEE has them
    exact_ratio                     exact_div, but for an error of 2.5 ULP
    at_least  at_most               exact_max and exact_min, with a bound that is not NaN
    hide                            the same float, which the target's own compiler may not reason about
    truncate  nearest               a float to an integer, saturating and with NaN as 0; any integer to a float
    float16_bits                    a float as a float16, in the low half of a u32
"""

from collections.abc import Sequence
from math import inf

from ..ir.node import Pointwise, Scalar
from ..ir.pointwise import HEADROOM, LARGEST_SHRUNK
from ..ir.types import BITS, DataType, bounds, is_float, is_signed_integer
from .code import Kind, Value
from .functions import FUNCTIONS, hide

_KINDS: dict[DataType, Kind] = {"float32": "f32", "float16": "f32", "int64": "i64", "uint64": "u64"}
_COMPARISONS = {"equal": "eq", "less": "lt", "less_equal": "le"}


def kind_of(data_type: DataType) -> Kind:
    return _KINDS.get(data_type) or ("i32" if is_signed_integer(data_type) else "u32")


def pointwise(node: Pointwise, operands: Sequence[Value]) -> Value:
    x, *others = operands
    data_type = node.source.data_type
    match node.function:
        case "copy":
            return x
        case "cast":
            return _cast(x, data_type, node.data_type)
        case "select":
            return _truth(x).choose(others[0], others[1])
        case "mean":
            return _mean(x, *others)
        case "clamp":
            for op, bound, value in zip(("at_least", "at_most"), node.sources[1:], others, strict=True):
                if not isinstance(bound, Scalar) or bound.value != (-inf if op == "at_least" else inf):
                    x = x.apply(op, value)
            return x
        case "equal" | "less" | "less_equal":
            op = ("exact_" if is_float(data_type) else "") + _COMPARISONS[node.function]
            return x.apply(op, *others, kind="bool").choose(1, 0, "u32")
    return combine(node.function, data_type, x, *others)


def combine(function: str, data_type: DataType, x: Value, *others: Value) -> Value:
    """Apply an arithmetic op or a function."""
    if is_float(data_type):
        # Hidden, or Mesa would turn (x + c) - c into x, and x - x into 0 even for an infinity.
        match function:
            case "add":
                return hide(x + others[0])
            case "sub":
                return hide(x - hide(others[0]))
            case "term":
                return hide(x * others[0])
        return x.apply(function if function in FUNCTIONS or function == "round" else f"exact_{function}", *others)
    if function == "abs" and not is_signed_integer(data_type):
        return x
    if function == "div":
        return _wrapped(_quotient(x, others[0]), data_type)
    result = x.apply("integer_pow" if function == "pow" else function, *others)
    return result if function in ("max", "min") else _wrapped(result, data_type)


def extract(word: Value, shift: Value, data_type: DataType) -> Value:
    """Take a narrow element from a u32, at a bit."""
    low = word >> shift
    if data_type == "float16":
        return low.apply("float16_value", kind="f32")
    return _wrapped(low.bitcast(kind_of(data_type)), data_type)


def bits_of(x: Value, data_type: DataType) -> Value:
    """Undo `extract`, into the low bits."""
    if data_type == "float16":
        return _float16_bits(x)
    return x.bitcast("u32") & ((1 << BITS[data_type]) - 1)


def _float16_bits(x: Value) -> Value:
    """What was float16 a moment ago, as most of a cache is, need not be widened only to be rounded again."""
    match x.code.meaning(x):
        case "float16_value", (bits,):
            return bits & 0xFFFF
        case "select", (condition, a, b) if "float16_value" in (x.code.meaning(a)[0], x.code.meaning(b)[0]):
            return condition.choose(_float16_bits(a), _float16_bits(b))
    return x.apply("float16_bits", kind="u32")


def _mean(plain: Value, shrunk: Value, count: Value) -> Value:
    fits = (plain.bitcast("u32") & 0x7FFFFFFF) < 0x7F800000
    quotient = fits.choose(plain, shrunk).apply("exact_div", count)
    bounded = quotient.apply("at_least", -LARGEST_SHRUNK).apply("at_most", LARGEST_SHRUNK)
    return fits.choose(quotient, hide(bounded * HEADROOM + quotient))  # The last term counts only if it is infinite.


def _truth(x: Value) -> Value:
    if x.op == "select" and [(each.op, each.detail) for each in x.operands[1:]] == [("literal", 1), ("literal", 0)]:
        return x.operands[0]
    return ~x.equals(0)


def _quotient(a: Value, b: Value) -> Value:
    """Round towards zero, and give 0 for a divisor of 0. WebAssembly would trap on that, and on overflow."""
    by_zero = b.equals(0)
    if a.kind in ("u32", "u64"):
        return by_zero.choose(0, a / by_zero.choose(1, b))
    by_minus_one = b.equals(-1)
    return by_zero.choose(0, by_minus_one.choose(-a, a / (by_zero | by_minus_one).choose(1, b)))


def _wrapped(x: Value, data_type: DataType) -> Value:
    """Keep the low bits of a 32-bit integer."""
    spare = 32 - BITS[data_type]
    if spare <= 0:
        return x
    return (x << spare) >> spare if is_signed_integer(data_type) else x & ((1 << BITS[data_type]) - 1)


def _cast(x: Value, old: DataType, new: DataType) -> Value:
    if is_float(new):
        if not is_float(old):
            x = x.bitcast("i32").convert("f32") if BITS[old] < 32 else x.apply("nearest", kind="f32")
        return bits_of(x, new).apply("float16_value", kind="f32") if new == "float16" else x
    if is_float(old):
        whole = x.apply("truncate", kind=kind_of(new))
        return whole.clamp(*bounds(new)) if BITS[new] < 32 else whole
    same_width = (BITS[old] == 64) == (BITS[new] == 64)
    return _wrapped(x.bitcast(kind_of(new)) if same_width else x.convert(kind_of(new)), new)
