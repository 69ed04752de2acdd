"""The WebAssembly instruction for each op of kernel code.

A value with four lanes is a v128, in which a true bool is all ones. 64-bit integers have no such form.
"""

from functools import cache, lru_cache

from ..compiler.code import Kind, Value


def _table(prefix: bytes, listing: str) -> dict[str, bytes]:
    """Read lines of a shape, followed by each instruction's name and its opcode in hexadecimal."""
    rows = (line.split() for line in listing.strip().splitlines())
    pairs = ((f"{row[0]}.{name}", code) for row in rows for name, code in zip(row[1::2], row[2::2], strict=True))
    return {name: prefix + (unsigned(int(code, 16)) if prefix else bytes.fromhex(code)) for name, code in pairs}


@lru_cache(2**10)
def unsigned(number: int) -> bytes:
    """LEB128."""
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + unsigned(number >> 7)


def signed(number: int) -> bytes:
    return bytes([number & 0x7F]) if -0x40 <= number < 0x40 else bytes([number & 0x7F | 0x80]) + signed(number >> 7)


_SCALAR = """
    i32 load 28 load8_u 2d load16_u 2f store 36 eqz 45 eq 46 lt_s 48 lt_u 49 le_s 4c le_u 4d
    i32 add 6a sub 6b mul 6c div_s 6d div_u 6e rem_u 70 and 71 or 72 xor 73 shl 74 shr_s 75 shr_u 76
    i32 wrap_i64 a7 reinterpret_f32 bc trunc_sat_f32_s fc00 trunc_sat_f32_u fc01
    i64 load 29 store 37 eq 51 lt_s 53 lt_u 54 le_s 57 le_u 58
    i64 add 7c sub 7d mul 7e div_s 7f div_u 80 and 83 or 84 shl 86 shr_u 88
    i64 extend_i32_s ac extend_i32_u ad trunc_sat_f32_s fc04 trunc_sat_f32_u fc05
    f32 load 2a store 38 eq 5b lt 5d le 5f abs 8b neg 8c ceil 8d floor 8e nearest 90 sqrt 91
    f32 add 92 sub 93 mul 94 div 95 min 96 max 97 reinterpret_i32 be
    f32 convert_i32_s b2 convert_i32_u b3 convert_i64_s b4 convert_i64_u b5
    any select 1b
"""
_VECTOR = """
    v128 load 0 load16x4_u 4 load32_splat 9 store b load32_lane 56 load32_zero 5c
    v128 not 4d and 4e or 50 xor 51 bitselect 52
    i8x16 shuffle d swizzle e splat f add 6e
    i16x8 extend_low_i8x16_u 89 shl 8b shr_s 8c shr_u 8d add 8e sub 91 relaxed_dot_i8x16_i7x16_s 112
    i32x4 splat 11 extract_lane 1b replace_lane 1c eq 37 lt_s 39 lt_u 3a le_s 3d le_u 3e abs a0 neg a1
    i32x4 shl ab shr_s ac shr_u ad add ae sub b1 mul b5 min_s b6 min_u b7 max_s b8 max_u b9
    i32x4 extend_low_i16x8_u a9 dot_i16x8_s ba trunc_sat_f32x4_s f8 trunc_sat_f32x4_u f9 relaxed_laneselect 10b
    f32x4 splat 13 extract_lane 1f replace_lane 20 eq 41 lt 43 le 45 ceil 67 floor 68 nearest 6a
    f32x4 abs e0 neg e1 sqrt e3 add e4 sub e5 mul e6 div e7 min e8 max e9 pmin ea pmax eb
    f32x4 convert_i32x4_s fa convert_i32x4_u fb relaxed_madd 105
"""
OPCODES = _table(b"", _SCALAR) | _table(b"\xfd", _VECTOR)

_RENAMED = {"round": "nearest", "exact_min": "min", "exact_max": "max", "lane": "extract_lane"}


def shape_of(kind: Kind, lanes: int) -> str:
    """Name a type as an instruction's prefix does."""
    scalar = "f32" if kind == "f32" else "i64" if kind.endswith("64") else "i32"
    return scalar if lanes == 1 else f"{scalar}x4"


@cache
def find(op: str, given: Kind, result: Kind, lanes: int) -> str | None:
    """Name the instruction that does an op, if there is one. `given` and `lanes` describe the widest operand."""
    source, target = shape_of(given, lanes), shape_of(result, lanes)
    sign = "_s" if given.startswith("i") else "_u"
    if "." in op:
        names = [op]
    elif op == "select":
        names = ["any.select" if lanes == 1 else "v128.bitselect"]
    elif op == "splat":
        names = [f"{shape_of(given, 4)}.splat"]
    elif op == "truncate":
        names = [f"{target}.trunc_sat_{source}{'_s' if result.startswith('i') else '_u'}"]
    elif op == "convert":
        names = [f"{target}.{verb}" for verb in (f"convert_{source}{sign}", f"extend_{source}{sign}", f"wrap_{source}")]
    elif op == "bitcast":
        names = [f"{target}.reinterpret_{source}"]
    else:
        # The pseudo-minimum is one machine instruction, and keeps a NaN in its first operand.
        name = f"p{op}" if op in ("min", "max") and source == "f32x4" else _RENAMED.get(op, op.removeprefix("exact_"))
        names = [f"{source}.{name}", f"{source}.{name}{sign}", f"v128.{name}" if source == "i32x4" else ""]
    return next((name for name in names if name in OPCODES), None)


def name_of(value: Value) -> str:
    """Name the instruction of a value that `SimdCode` made."""
    first = value.operands[0]
    name = find(value.op, first.kind, value.kind, first.lanes)
    assert name, f"WebAssembly has no {value.op} of {first.kind}"
    return name
