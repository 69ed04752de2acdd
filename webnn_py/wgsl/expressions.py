"""The WGSL for each pointwise op, in each data type. `{0}` and `{1}` stand for the operands' names.

Narrow types are held in 32 bits, always with a value that the type can represent. 64-bit ones are two words.
"""

from ..ir.node import Node
from ..ir.types import BITS, DataType, bounds, is_float, is_signed_integer

_FLOAT = {
    # Hidden, or Mesa would turn (x + c) - c into x, and x - x into 0 even for an infinity.
    "add": "hide({0} + {1})",
    "sub": "hide({0} - hide({1}))",
    "term": "hide({0} * {1})",  # a term of a matrix product, which may flush subnormals
    "round": "round({0})",
    "equal": "u32(equal_f32({0}, {1}))",
    "less": "u32(less_f32({0}, {1}))",
    "less_equal": "u32(less_equal_f32({0}, {1}))",
}
_INTEGER = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "select({0} / {1}, TYPE(), {1} == TYPE())",
    "neg": "TYPE() - {0}",
    "abs": "abs({0})",
    "max": "max({0}, {1})",
    "min": "min({0}, {1})",
    "pow": "pow_TYPE({0}, {1})",
    "equal": "u32({0} == {1})",
    "less": "u32({0} < {1})",
    "less_equal": "u32({0} <= {1})",
}
_WIDE = {
    **{op: f"{op}_x64({{0}}, {{1}})" for op in ("add", "sub", "mul")},
    "div": "div_TYPE({0}, {1})",
    "neg": "neg_x64({0})",
    "abs": "abs_TYPE({0})",
    "max": "select({0}, {1}, less_TYPE({0}, {1}))",
    "min": "select({0}, {1}, less_TYPE({1}, {0}))",
    "pow": "pow_TYPE({0}, {1})",
    "equal": "u32(all({0} == {1}))",
    "less": "u32(less_TYPE({0}, {1}))",
    "less_equal": "u32(!less_TYPE({1}, {0}))",
}
_CAN_OVERFLOW = {"add", "sub", "mul", "div", "neg", "abs", "pow"}


def wgsl_type(data_type: DataType) -> str:
    return "vec2<u32>" if BITS[data_type] == 64 else _suffix(data_type)


def pointwise(node: Node) -> str:
    if node.op == "cast":
        return _cast(node.sources[0].data_type, node.data_type)
    if node.op == "select":
        return "select({2}, {1}, {0} != 0u)"
    return arithmetic(node.op, node.sources[0].data_type, len(node.sources))


def arithmetic(op: str, data_type: DataType, arity: int = 2) -> str:
    if is_float(data_type):
        return _FLOAT.get(op) or f"{op}_f32({', '.join(f'{{{i}}}' for i in range(arity))})"
    expression = (_WIDE if BITS[data_type] == 64 else _INTEGER)[op].replace("TYPE", _suffix(data_type))
    return _wrapped(expression, data_type) if op in _CAN_OVERFLOW else expression


def extract(data_type: DataType) -> str:
    """Take an element from the word `{0}`, at bit `{1}`."""
    if data_type == "float16":
        return "unpack2x16float({0} >> {1}).x"
    return _wrapped("i32({0} >> {1})" if is_signed_integer(data_type) else "{0} >> {1}", data_type)


def insert(data_type: DataType) -> str:
    """Give the bits of a narrow element."""
    return "float16_bits({0})" if data_type == "float16" else f"(u32({{0}}) & {(1 << BITS[data_type]) - 1}u)"


def _suffix(data_type: DataType) -> str:
    return f"{data_type[0]}{max(BITS[data_type], 32)}"


def _wrapped(expression: str, data_type: DataType) -> str:
    """Keep the low bits of a 32-bit integer."""
    spare = 32 - BITS[data_type]
    if spare <= 0:
        return expression
    return f"(({expression}) << {spare}u) >> {spare}u"


def _cast(old: DataType, new: DataType) -> str:
    source, target = _suffix(old), _suffix(new)
    if is_float(new):
        value = "{0}" if is_float(old) else "f32({0})" if BITS[old] < 32 else f"f32_from_{source}({{0}})"
        return f"unpack2x16float(float16_bits({value})).x" if new == "float16" else value
    if is_float(old):
        value = f"{target}_from_f32({{0}})"
        low, high = bounds(new)
        return f"clamp({value}, {target}({low}), {target}({high}))" if BITS[new] < 32 else value
    if BITS[new] == 64:
        return {"i32": "vec2(u32({0}), u32({0} >> 31u))", "u32": "vec2({0}, 0u)"}.get(source, "{0}")
    return _wrapped(f"{target}({{0}}.x)" if BITS[old] == 64 else f"{target}({{0}})", new)
