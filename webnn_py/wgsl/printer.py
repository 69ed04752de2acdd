"""Spell kernel code as WGSL. What WGSL lacks, or drivers get wrong, is a call into lib/*.wgsl."""

import re
from functools import cache
from typing import cast

from .. import shipped
from ..compiler.code import Code, Kind, Value
from ..compiler.functions import FUNCTIONS
from ..compiler.listing import Expression, Listing, call, float_text, infix, member, numeral, prefix, subscript

_CALL = re.compile(r"\b(\w+)\(")
_DEFINITION = re.compile(r"^fn (\w+)\(.*?^}\n", re.MULTILINE | re.DOTALL)

_SIGNS = {
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "rem": "%"},
    **{"and": "&", "or": "|", "xor": "^", "shl": "<<", "shr": ">>"},
    **{"eq": "==", "lt": "<", "le": "<="},
}
_RENAMED = {
    "vector": "vec4",
    "join_words": "vec2",
    "at_least": "max_f32",
    "at_most": "min_f32",
    "barrier": "workgroupBarrier",
}


def type_of(kind: Kind, lanes: int = 1) -> str:
    return "vec2<u32>" if kind.endswith("64") else kind if lanes == 1 else f"vec4<{kind}>"


class Printer(Listing):
    def spell(self, value: Value, *operands: Expression) -> Expression:
        if not operands:
            return _without_operands(value)
        op, kind = value.op, value.operands[0].kind
        if kind.endswith("64") and (wide := _of_two_words(value, *operands)):
            return wide
        if op in _SIGNS:
            return infix("!=" if (op, kind) == ("xor", "bool") else _SIGNS[op], *operands)
        if op.startswith("exact_") or op in FUNCTIONS:
            return call(f"{op.removeprefix('exact_')}_{kind}", *operands)
        return _irregular(value, *operands) or call(_RENAMED.get(op, op), *operands)


def _without_operands(value: Value) -> Expression:
    match value.op:
        case "literal":
            return numeral(_literal(value.detail, value.kind))
        case "parameter":
            return Expression(f"parameters[{value.detail // 4}].{'xyzw'[value.detail % 4]}")
        case "builtin" | "argument":
            return Expression(value.detail)
        case "return":
            return Expression("return")
    return call(_RENAMED[value.op])


def _irregular(value: Value, x: Expression, *others: Expression) -> Expression | None:
    """Spell an op that is neither a binary operator nor a plain call."""
    kind, result = value.operands[0].kind, type_of(value.kind, value.lanes)
    match value.op:
        case "element":
            return subscript(Expression(value.detail), x)
        case "store":
            return Expression(f"{subscript(Expression(value.detail), x).text} = {others[0].text}")
        case "lane":
            return member(x, "xyzw"[value.detail])
        case "pick":
            return subscript(x, others[0])
        case "fma":
            return infix("+", infix("*", x, others[0]), others[1])
        case "select":
            return call("select", others[1], others[0], x)
        case "neg":
            return prefix("-", x) if kind == "f32" else infix("-", call(result), x)
        case "not":
            return prefix("!" if kind == "bool" else "~", x)
        case "bitcast":
            return call(f"bitcast<{result}>", x)
        case "convert":
            return call(f"widen_{kind}" if value.kind.endswith("64") else result, x)
        case "truncate":
            return call(f"{value.kind}_from_f32", x)
        case "nearest":
            return call(f"f32_from_{kind}", x)
        case "scaled":
            return call("scaled", x, call("i32", others[0]))
        case "result":
            return Expression(f"return {x.closed}")
    return None


def _of_two_words(value: Value, x: Expression, *others: Expression) -> Expression | None:
    """Spell an op on 64-bit integers, each vec2(low word, high word), unless that of a vector will do."""
    op, kind = value.op, value.operands[0].kind
    match op:
        case "add" | "sub" | "mul" | "neg":
            return call(f"{op}_x64", x, *others)
        case "div" | "abs" | "lt":
            return call(f"{op}_{kind}", x, *others)
        case "max":
            return call("select", x, *others, call(f"lt_{kind}", x, *others))
        case "min":
            return call("select", x, *others, call(f"lt_{kind}", *others, x))
        case "le":
            return prefix("!", call(f"lt_{kind}", *others, x))
        case "eq":
            return call("all", infix("==", x, *others))
        case "bitcast":
            return x
        case "convert":
            return call(type_of(value.kind), member(x, "x"))
        case "high_word":
            return member(x, "y")
    return None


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
