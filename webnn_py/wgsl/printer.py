"""Spell kernel code as WGSL. What WGSL lacks, or drivers get wrong, is a call into lib/*.wgsl."""

import re
from functools import cache
from typing import cast

from .. import shipped
from ..compiler.code import Code, Kind, Value
from ..compiler.functions import FUNCTIONS
from ..compiler.listing import Listing, float_text

_CALL = re.compile(r"\b(\w+)\(")
_DEFINITION = re.compile(r"^fn (\w+)\(.*?^}\n", re.MULTILINE | re.DOTALL)

# In these, KIND is the first operand's kind, and TYPE the result's type.
_SPELLINGS = {
    **{
        op: f"{{0}} {sign} {{1}}" for op, sign in [("add", "+"), ("sub", "-"), ("mul", "*"), ("div", "/"), ("rem", "%")]
    },
    **{
        op: f"{{0}} {sign} {{1}}"
        for op, sign in [("and", "&"), ("or", "|"), ("xor", "^"), ("shl", "<<"), ("shr", ">>")]
    },
    **{op: f"{{0}} {sign} {{1}}" for op, sign in [("eq", "=="), ("lt", "<"), ("le", "<=")]},
    "neg": "TYPE() - {0}",
    "not": "~{0}",
    "fma": "({0} * {1}) + {2}",
    "select": "select({2}, {1}, {0})",
    "bitcast": "bitcast<TYPE>({0})",
    "convert": "TYPE({0})",
    "vector": "vec4({0}, {1}, {2}, {3})",
    "pick": "{0}[{1}]",
    "join_words": "vec2({0}, {1})",
    "high_word": "{0}.y",
    "nearest": "f32_from_KIND({0})",
    "scaled": "scaled({0}, i32({1}))",
    "at_least": "max_f32({0}, {1})",
    "at_most": "min_f32({0}, {1})",
    "barrier": "workgroupBarrier()",
    "return": "return",
    "result": "return {0}",
}
_FOR_BOOL = {"not": "!{0}", "xor": "{0} != {1}"}
_FOR_FLOAT = {"neg": "-{0}"}
_FOR_WIDE = {  # A 64-bit integer is vec2(low word, high word).
    **{op: f"{op}_x64({{0}}, {{1}})" for op in ("add", "sub", "mul")},
    "div": "div_KIND({0}, {1})",
    "neg": "neg_x64({0})",
    "abs": "abs_KIND({0})",
    "max": "select({0}, {1}, lt_KIND({0}, {1}))",
    "min": "select({0}, {1}, lt_KIND({1}, {0}))",
    "eq": "all({0} == {1})",
    "lt": "lt_KIND({0}, {1})",
    "le": "!lt_KIND({1}, {0})",
    "bitcast": "{0}",
    "convert": "TYPE({0}.x)",
}
_BY_KIND: dict[Kind, dict[str, str]] = {"bool": _FOR_BOOL, "f32": _FOR_FLOAT, "i64": _FOR_WIDE, "u64": _FOR_WIDE}


def type_of(kind: Kind, lanes: int = 1) -> str:
    return "vec2<u32>" if kind.endswith("64") else kind if lanes == 1 else f"vec4<{kind}>"


class Printer(Listing):
    def spelling(self, value: Value) -> str:
        op, detail = value.op, value.detail
        kind = value.operands[0].kind if value.operands else value.kind
        match op:
            case "literal":
                return _literal(detail, kind)
            case "parameter":
                return f"parameters[{detail // 4}].{'xyzw'[detail % 4]}"
            case "builtin" | "argument":
                return str(detail)
            case "lane":
                return f"{{0}}.{'xyzw'[detail]}"
            case "element":
                return f"{detail}[{{0}}]"
            case "store":
                return f"{detail}[{{0}}] = {{1}}"
            case "convert" if value.kind.endswith("64"):
                return f"widen_{kind}({{0}})"
            case "truncate":
                return f"{value.kind}_from_f32({{0}})"
        if text := _BY_KIND.get(kind, {}).get(op) or _SPELLINGS.get(op):
            return text.replace("KIND", kind).replace("TYPE", type_of(value.kind, value.lanes))
        name = f"{op.removeprefix('exact_')}_{kind}" if op.startswith("exact_") or op in FUNCTIONS else op
        return f"{name}({', '.join(f'{{{i}}}' for i in range(len(value.operands)))})"


def functions_for(body: str) -> str:
    """Return the source of every function that `body` needs."""
    needed: dict[str, str] = {}
    pending = [body]
    while pending:
        for name in dict.fromkeys(_CALL.findall(pending.pop())):
            if name not in needed:
                needed[name] = _function(name)
                pending.append(needed[name])
    return "".join(f"\n{source}" for source in needed.values() if source)


@cache
def _handwritten() -> dict[str, str]:
    source = "".join(shipped.read(f"wgsl/lib/{name}.wgsl").decode() for name in ("float", "integer"))
    return {match[1]: match[0] for match in _DEFINITION.finditer(source)}


@cache
def _function(name: str) -> str:
    """Return a function's source, or nothing for one of WGSL's own."""
    op, _, suffix = name.rpartition("_")
    if op not in FUNCTIONS:
        return _handwritten().get(name, "")
    code, kind = Code(), cast(Kind, suffix)
    names = "xy"[: FUNCTIONS[op].__code__.co_argcount]
    result = FUNCTIONS[op](*(code.compute("argument", kind, detail=name) for name in names))
    code.perform("result", result.kind, result)
    parameters = ", ".join(f"{name}: {type_of(kind)}" for name in names)
    return f"fn {name}({parameters}) -> {type_of(result.kind)} {{\n{Printer(code).text()}}}\n"


def _literal(number: float, kind: Kind) -> str:
    if kind == "f32":
        return f"{float_text(number)}f"
    if kind.endswith("64"):
        high, low = divmod(int(number) % 2**64, 2**32)
        return f"vec2({low}u, {high}u)"
    return f"{number:#x}u" if kind == "u32" and number >= 2**23 else f"{number}{kind[0]}"
