"""Kernel code that uses only what WebAssembly has. Any other op is expanded, or done lane by lane, as it is added."""

from collections.abc import Callable, Hashable

from ..compiler.code import Code, Kind, Value
from ..compiler.functions import FUNCTIONS
from .instructions import find, shape_of

_STRUCTURAL = frozenset({"literal", "argument", "parameter", "alias", "variable", "assign"})
_WHOLE = 1.5 * 2**23  # Adding this leaves a small whole float in the low bits.


class SimdCode(Code):
    def __init__(self, relaxed: bool) -> None:
        """`relaxed` says that the engine has the instructions whose rounding may differ between machines."""
        super().__init__()
        self.relaxed = relaxed
        self._meanings: dict[Value, tuple[str, tuple[Value, ...]]] = {}

    def compute(
        self, op: str, kind: Kind, *operands: Value, detail: Hashable = None, lanes: int = 0, here: bool = False
    ) -> Value:
        if op in _STRUCTURAL or "." in op or op == "vector":
            return super().compute(op, kind, *operands, detail=detail, lanes=lanes, here=here)
        value = self._translated(op, kind, operands, detail)
        self._meanings[value] = op, operands
        return value

    def meaning(self, value: Value) -> tuple[str, tuple[Value, ...]]:
        return self._meanings.get(value) or super().meaning(value)

    def _translated(self, op: str, kind: Kind, operands: tuple[Value, ...], detail: Hashable) -> Value:
        first, wide = operands[0], 4 in [operand.lanes for operand in operands]
        if op == "lane":
            if kind == "bool" or first.op == "splat":
                return first.operands[0] if first.op == "splat" else first.bitcast("u32").lane(int(str(detail))) > 0
            return super().compute(op, kind, first, detail=detail, lanes=1)
        if op in _EXPANSIONS and not (wide and op == "integer_pow"):
            return _EXPANSIONS[op](*operands)
        if op == "bitcast" and (shape_of(kind, 1) == shape_of(first.kind, 1) or wide) and not _is_split(first):
            return super().compute("alias", kind, first)
        if wide and (op == "integer_pow" or not self._has_vector_form(op, kind, operands)):
            return self.vector(*[self.compute(op, kind, *[each.lane(i) for each in operands]) for i in range(4)])
        if op == "select":
            return self._select(*operands) if wide else super().compute(op, kind, *operands)
        if not find(op, first.kind, kind, 4 if wide else 1):
            return _FOR_ONE_LANE[op](*operands)
        if wide and op not in ("shl", "shr"):
            operands = tuple(map(self.splat, operands))
        return super().compute(op, kind, *operands)

    def vector(self, *lanes: Value) -> Value:
        if lanes[0].kind == "bool":
            return super().vector(*[lane.choose(-1, 0, "i32") for lane in lanes]).bitcast("bool")
        return super().vector(*lanes)

    def splat(self, x: Value) -> Value:
        """Give a single value four lanes."""
        if x.lanes > 1:
            return x
        if x.kind == "bool":
            return self.splat(x.choose(-1, 0, "i32")).bitcast("bool")
        if x.op in ("f32.load", "i32.load") and not x.pinned:
            return super().compute("v128.load32_splat", x.kind, *x.operands, detail=x.detail, lanes=4)
        return super().compute("splat", x.kind, x, lanes=4)

    def assign(self, variable: Value, value: Value) -> None:
        super().assign(variable, self.splat(value) if variable.lanes > 1 else value)

    def shuffle(self, a: Value, b: Value, *lanes: int) -> Value:
        """Choose four of the eight lanes of two vectors."""
        chosen = bytes(4 * lane + byte for lane in lanes for byte in range(4))
        return self.compute("i8x16.shuffle", a.kind, self.splat(a), self.splat(b), detail=chosen)

    def transposed(self, a: Value, b: Value, c: Value, d: Value) -> list[Value]:
        pairs = [(self.shuffle(a, b, *lanes), self.shuffle(c, d, *lanes)) for lanes in [(0, 4, 1, 5), (2, 6, 3, 7)]]
        return [self.shuffle(*pair, *lanes) for pair in pairs for lanes in [(0, 1, 4, 5), (2, 3, 6, 7)]]

    def _has_vector_form(self, op: str, kind: Kind, operands: tuple[Value, ...]) -> bool:
        if kind.endswith("64") or operands[0].kind.endswith("64"):
            return False
        return not (op in ("shl", "shr") and operands[1].lanes > 1) and bool(find(op, operands[0].kind, kind, 4))

    def _select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        name = "i32x4.relaxed_laneselect" if self.relaxed else "v128.bitselect"
        return self.compute(name, if_true.kind, *map(self.splat, (if_true, if_false, condition)))


def _is_split(x: Value) -> bool:
    """Four lanes of 64 bits are four values."""
    return x.lanes > 1 and x.kind.endswith("64")


def _fma(a: Value, b: Value, c: Value) -> Value:
    """A single value goes through a vector too, so that an element is the same however it is reached."""
    code = a.code
    assert isinstance(code, SimdCode)
    if not code.relaxed:
        return a * b + c
    fused = code.compute("f32x4.relaxed_madd", "f32", *map(code.splat, (a, b, c)))
    return fused if max(a.lanes, b.lanes, c.lanes) > 1 else fused.lane(0)


def _power_of_two(n: Value) -> Value:
    return ((n + (_WHOLE + 127)).bitcast("u32") << 23).bitcast("f32")


def _scaled(x: Value, n: Value) -> Value:
    half = (n * 0.5).apply("round")
    return x * _power_of_two(half) * _power_of_two(n - half)


def _normalized(x: Value) -> tuple[Value, Value]:
    """Return the bits of x, times 2^24 if it is subnormal, and whether it was."""
    subnormal = abs(x) < 2.0**-126
    return subnormal.choose(x * 2.0**24, x).bitcast("u32"), subnormal


def _mantissa(x: Value) -> Value:
    ordinary = (x.bitcast("u32") & 0x7FFFFFFF) - 1 < 0x7F7FFFFF
    return ordinary.choose(((_normalized(x)[0] & 0x807FFFFF) | 0x3F800000).bitcast("f32"), x)


def _exponent(x: Value) -> Value:
    bits, subnormal = _normalized(x)
    return ((bits >> 23) & 0xFF).bitcast("i32") - subnormal.choose(151, 127, "i32")


def _float16_bits(x: Value) -> Value:
    bits = x.bitcast("u32")
    size = bits & 0x7FFFFFFF
    normal = ((size + ((size >> 13) & 1) - (0x38000000 - 0xFFF)) >> 13).apply("min", 0x7C00)  # a tie goes to even
    subnormal = (abs(x) + 0.5).bitcast("u32") - 0x3F000000  # The addition rounds it at the right bit.
    magnitude = x.equals(x).choose((size.bitcast("i32") < 0x38800000).choose(subnormal, normal), 0x7E00)
    return magnitude | ((bits >> 16) & 0x8000)


def _wide_shift(op: str, x: Value) -> Value:
    return x.apply(op, x.code.literal(32, "u64"))


_EXPANSIONS: dict[str, Callable[..., Value]] = {
    **FUNCTIONS,
    "hide": lambda x: x,
    "from_bits": lambda bits: bits.bitcast("f32"),
    "exact_ratio": lambda a, b: a.apply("exact_div", b),
    "is_nan": lambda x: ~x.equals(x),
    "at_least": lambda x, bound: x.apply("max", bound),
    "at_most": lambda x, bound: x.apply("min", bound),
    "nearest": lambda x: x.convert("f32"),
    "high_word": lambda x: _wide_shift("shr", x).convert("u32"),
    "join_words": lambda low, high: low.convert("u64") | _wide_shift("shl", high.convert("u64")),
    "fma": _fma,
    "power_of_two": _power_of_two,
    "scaled": _scaled,
    "mantissa": _mantissa,
    "exponent": _exponent,
    "float16_bits": _float16_bits,
}
_FOR_ONE_LANE: dict[str, Callable[..., Value]] = {
    "not": lambda x: x.equals(0) if x.kind == "bool" else x ^ (2**32 - 1),
    "neg": lambda x: 0 - x,
    "abs": lambda x: (x < 0).choose(-x, x),
    "min": lambda a, b: (b < a).choose(b, a),
    "max": lambda a, b: (a < b).choose(b, a),
}
