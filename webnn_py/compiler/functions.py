"""The maths functions, written once for every target. Each is an op, which a target calls or inlines.

A GPU's own are too inexact or have wrong special cases: on SwiftShader tanh(89) is NaN and log(0) is -88, and on
lavapipe exp is 64 ULP off near 88. WebAssembly has none. They need these ops of a target:

    is_nan
    power_of_two(n)         2^n, for a whole float n from -126 to 127
    scaled(x, n)            x 2^n, for a normal x and a whole float n up to 250 in size; perhaps infinite or subnormal
    mantissa  exponent      of x = mantissa 2^exponent, from 1 to 2; zero, infinity and NaN are their own mantissa
"""

from collections.abc import Callable, Sequence

from .code import Value

_LOG2_E = 1.442695
_LN2_HEAD, _LN2_TAIL = 0.693145751953125, 1.4286068e-6  # in two parts, so that a whole multiple of the first is exact
_SIGN, _INFINITY, _NAN = 0x80000000, 0x7F800000, 0x7FC00000

# Minimax fits, with the constant term first. `cpu/special.py` shares two of them.
_EXPM1 = (
    0.49999997,
    0.16666542,
    0.041667204,
    0.008366697,
    0.0013882499,
)  # (e^r - 1 - r) / r², |r| <= ln(2) / 2; 1.4e-8
_ATANH = (0.33333388, 0.19988762, 0.14936127)  # (atanh s - s) / s³ in s², |s| <= 0.172; 8e-10
_SINE = (-0.16666654, 0.00833209, -0.00019505214)  # (sin r - r) / r³ in r², |r| <= 0.8; 4e-9
_COSINE = (1.0, -0.5, 0.041666646, -0.0013887251, 2.4424902e-5)  # in r², |r| <= 0.8; 1e-10
# erf x = tanh(x P(x²)) on [-4, 4], with a relative error of 1e-7.
ERF = (1.1283792, 0.102769054, -0.00019183055, -0.00061978487, 8.76374e-05, -5.6684876e-06, 1.418529e-07)
# The normal distribution's tail beyond a is exp(-a² / 2) t P(t), with t = 3 / (a + 3): to 2e-8, from 0 to 14.6.
NORMAL_TAIL = (
    *(0.13296837, 0.13327703, 0.115209885, 0.105367206, -0.0068175034),
    *(0.12389507, -0.14709122, 0.029219585, 0.022912929, -0.008941352),
)
_TWO_OVER_PI = (0, 0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB)  # its bits


def hide(x: Value) -> Value:
    return x.apply("hide")


def exp(x: Value) -> Value:
    return _is_nan(x).choose(x, _exp_of_sum(x.clamp(-105, 89)))


def expm1(x: Value) -> Value:
    return (_is_nan(x) | _is_tiny(x)).choose(x, _expm1(x.clamp(-20, 89)))


def log(x: Value) -> Value:
    head, tail = _log_in_parts(x)
    special = _is_negative(x).choose(_from_bits(x, _NAN), _magnitude(x).equals(0).choose(-_from_bits(x, _INFINITY), x))
    return (x.bitcast("u32") - 1 < _INFINITY - 1).choose(head + tail, special)


def log1p(x: Value) -> Value:
    total = hide(1 + x)
    factor = (_magnitude(x) > 0x4B800000).choose(1, x / hide(total - 1))  # It makes up for the rounding of 1 + x.
    return (_magnitude(x) <= 0x33800000).choose(x, total.apply("log") * factor)


def power(x: Value, y: Value) -> Value:
    size, size_of_y = _magnitude(x), _magnitude(y)
    head, tail = _log_in_parts(size.bitcast("f32"))
    in_range = (size_of_y < _INFINITY) & (size - 1 < _INFINITY - 1) & (_magnitude(y * (head + tail)) < 0x43000000)
    grows = (size > 0x3F800000) ^ (y.bitcast("i32") < 0)
    ordinary = _exp_of_sum(hide(_head(y) * head), hide(hide(y - _head(y)) * head + y * tail))
    result = size.equals(0x3F800000).choose(1, in_range.choose(ordinary, grows.choose(_from_bits(x, _INFINITY), 0)))

    whole = (size_of_y > _INFINITY - 1) | y.apply("exact_floor").apply("exact_eq", y, kind="bool")
    odd = whole & (size_of_y < 0x4B800000) & (y.apply("truncate", kind="i32") & 1).equals(1)
    undefined = _is_nan(x) | _is_nan(y) | (_is_negative(x) & (size < _INFINITY) & ~whole)
    signed = undefined.choose(_from_bits(x, _NAN), odd.choose(_with_sign_of(x, result), result))
    return (size_of_y.equals(0) | x.bitcast("u32").equals(0x3F800000)).choose(1, signed)


def tanh(x: Value) -> Value:
    return (_is_nan(x) | _is_tiny(x)).choose(x, _with_sign_of(x, _tanh_of_size(abs(x).apply("min", 10))))


def erf(x: Value) -> Value:
    size = abs(x).apply("min", 4)
    argument = size * _polynomial(ERF, size * size)
    return _is_nan(x).choose(x, _with_sign_of(x, _is_tiny(x).choose(argument, _tanh_of_size(argument))))


def gelu(x: Value) -> Value:
    """Compute max(x, 0) - |x| tail(|x|), which does not cancel as 1 + erf does for negative x."""
    size = abs(x).apply("min", 15)
    t, head = 3 / (size + 3), _head(size)
    rest, whole = _reduced(hide(-0.5 * head * head), hide(-0.5 * hide(size - head) * (size + head)))
    factor = hide(size * t * _polynomial(NORMAL_TAIL, t))
    loss = hide(_fma(factor, hide(_expm1_near_zero(rest)), factor)).apply("scaled", whole)
    result = (x < 0).choose(loss.apply("exact_neg"), x - loss)
    return (_is_nan(x) | _is_tiny(x)).choose(x.apply("exact_mul", 0.5), result)


def sin(x: Value) -> Value:
    result = (_sine_of_turns(*_quarter_turns(x)).bitcast("u32") ^ (x.bitcast("u32") & _SIGN)).bitcast("f32")
    return _nan_unless_finite(x, _is_tiny(x).choose(x, result))


def cos(x: Value) -> Value:
    quarters, rest = _quarter_turns(x)
    return _nan_unless_finite(x, _sine_of_turns(quarters + 1, rest))


def tan(x: Value) -> Value:
    return x.apply("sin").apply("exact_div", x.apply("cos"))


def integer_power(base: Value, exponent: Value) -> Value:
    """Square and multiply, from the top bit down. A negative power truncates to 0, unless the base is 1 or -1."""
    code, signed, wide = base.code, base.kind.startswith("i"), base.kind.endswith("64")
    result = code.variable("result", code.literal(1, base.kind))
    bits = code.variable("bits", abs(exponent) if signed else exponent)
    with code.loop("bit", 64 if wide else 32):
        square = result * result
        code.assign(result, (bits.bitcast("i64" if wide else "i32") < 0).choose(square * base, square))
        code.assign(bits, bits + bits)
    return ((exponent < 0) & ~abs(base).equals(1)).choose(0, result) if signed else code.current(result)


def float16_value(bits: Value) -> Value:
    """Widen the low half of a u32. wgpu refuses `unpack2x16float` on a driver with no shaderFloat16.

    Read as a normal number n, a subnormal is truly 2n - 2^-14. For any other, that is no less than n. So no step has a
    subnormal operand, which a GPU may flush, and on which some processors are a hundred times slower.
    """
    normal = ((bits << 13) | 0xF0000000).bitcast("f32") * -(2.0**-112)  # which also makes infinity and NaN
    size = normal.bitcast("u32").apply("min", (normal + normal - 2.0**-14).bitcast("u32"))
    return (size | ((bits << 16) & 0x80000000)).bitcast("f32")


FUNCTIONS: dict[str, Callable[..., Value]] = {
    **{function.__name__: function for function in (exp, expm1, log, log1p, tanh, erf, gelu, sin, cos, tan)},
    "pow": power,
    "integer_pow": integer_power,
    "float16_value": float16_value,
}


def _fma(a: Value, b: Value | float, c: Value | float) -> Value:
    return a.apply("fma", b, c)


def _polynomial(coefficients: Sequence[float], x: Value) -> Value:
    total: Value | float = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = _fma(x, total, coefficient)
    assert isinstance(total, Value)
    return total


def _magnitude(x: Value) -> Value:
    """The bits of |x|. Drivers assume that no value is NaN and flush subnormals, so special cases test these."""
    return x.bitcast("u32") & (_SIGN - 1)


def _is_nan(x: Value) -> Value:
    return x.apply("is_nan", kind="bool")


def _is_tiny(x: Value) -> Value:
    """Below 2^-25, a smooth function is its first term."""
    return _magnitude(x).bitcast("i32") < 0x33000000


def _is_negative(x: Value) -> Value:
    return x.bitcast("u32") > _SIGN


def _from_bits(beside: Value, bits: int) -> Value:
    """A float that no literal can be."""
    return beside.code.compute("from_bits", "f32", beside.code.literal(bits, "u32"))


def _with_sign_of(x: Value, size: Value) -> Value:
    return (_magnitude(size) | (x.bitcast("u32") & _SIGN)).bitcast("f32")


def _nan_unless_finite(x: Value, result: Value) -> Value:
    return (_magnitude(x) < _INFINITY).choose(result, _from_bits(x, _NAN))


def _head(x: Value) -> Value:
    """The top 12 bits of the mantissa. A product of two such numbers is exact."""
    return (x.bitcast("u32") & 0xFFFFF000).apply("from_bits", kind="f32")


def _reduced(a: Value, b: Value | None = None) -> tuple[Value, Value]:
    """Write a + b, without rounding the sum, as rest + n ln 2. Return the rest, and the whole number n."""
    whole = ((a if b is None else a + b) * _LOG2_E).apply("round")
    coarse = hide(_fma(whole, -_LN2_HEAD, a))
    return _fma(whole, -_LN2_TAIL, coarse) if b is None else coarse + _fma(whole, -_LN2_TAIL, b), whole


def _expm1_near_zero(r: Value) -> Value:
    return _fma(r * r, _polynomial(_EXPM1, r), r)


def _exp_of_sum(a: Value, b: Value | None = None) -> Value:
    rest, whole = _reduced(a, b)
    return (1 + hide(_expm1_near_zero(rest))).apply("scaled", whole)


def _expm1(x: Value) -> Value:
    """For x from -87 to 89."""
    rest, whole = _reduced(x)
    half = (whole - 1).apply("power_of_two")
    return 2 * hide(_fma(half, hide(_expm1_near_zero(rest)), hide(half - 0.5)))


def _tanh_of_size(size: Value) -> Value:
    """For a size up to 40. The result's sign is wrong."""
    t = _expm1(-2 * size)
    return t / (t + 2)


def _log_in_parts(x: Value) -> tuple[Value, Value]:
    """The logarithm of a positive number, as a 12-bit head and a tail, good to 2^-31 together.

    With m from sqrt(1/2) to sqrt(2) and s = (m - 1) / (m + 1), log m = 2 atanh s.
    """
    mantissa = x.apply("mantissa")
    above = mantissa > 1.4142135
    whole = x.apply("exponent", kind="i32").convert("f32") + above.choose(1, 0)
    d = hide(mantissa * above.choose(0.5, 1) - 1)
    s = d / (d + 2)
    s_head = _head(s)
    s_tail = (hide(hide(d - 2 * s_head) - s_head * _head(d)) - s_head * hide(d - _head(d))) / (d + 2)
    rest = hide(2 * s_tail + 2 * s * (s * s) * _polynomial(_ATANH, s * s) + whole * _LN2_TAIL)
    top = _head(whole * _LN2_HEAD + 2 * s_head + rest)
    return top, hide(hide(hide(whole * _LN2_HEAD - top) + 2 * s_head) + rest)


def _quarter_turns(x: Value) -> tuple[Value, Value]:
    """|x| as a count of quarter turns and a rest of at most pi / 4.

    Payne and Hanek's method, exact at any size: the mantissa times those 96 bits of 2 / pi that give neither whole
    turns nor too little to matter.
    """
    start = (_magnitude(x) >> 23).apply("max", 126) - 120

    def word(offset: int) -> Value:
        chosen = x.code.literal(_TWO_OVER_PI[offset], "u32")
        for first in range(1, 5):
            chosen = (start >> 5).equals(first).choose(_TWO_OVER_PI[first + offset], chosen)
        return chosen

    high, middle, low = ((word(i) << (start & 31)) | ((word(i + 1) >> 1) >> (~start & 31)) for i in range(3))
    mantissa = ((x.bitcast("u32") & 0x007FFFFF) | 0x00800000).convert("u64")
    carried = (mantissa * low.convert("u64")).apply("high_word", kind="u32").convert("u64")
    turns = mantissa * middle.apply("join_words", high, kind="u64") + carried
    top = turns.apply("high_word", kind="u32")
    quarters = (top + 0x20000000) >> 30
    rest = turns.convert("u32").apply("join_words", top - (quarters << 30), kind="u64").bitcast("i64")
    small = _magnitude(x) < 0x3F490FDB
    return small.choose(0, quarters), small.choose(abs(x), rest.apply("nearest", kind="f32") * 3.4061216e-19)  # pi/2^63


def _sine_of_turns(quarters: Value, rest: Value) -> Value:
    square = rest * rest
    sine = _fma(rest * square, _polynomial(_SINE, square), rest)
    result = (quarters & 1).equals(1).choose(_polynomial(_COSINE, square), sine)
    return (quarters & 2).equals(2).choose(-result, result)
