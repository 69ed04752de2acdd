// IEEE behaviour that WGSL does not promise: NaN, infinities, subnormals and float16.
//
// Drivers assume that no value is NaN, and most flush subnormals, so these work on the bits. `hidden_zero` is a
// zero that each shader loads at run time: the compiler cannot fold, reorder or reject what passes through it.

fn hide(x: f32) -> f32 {
  return from_bits(bitcast<u32>(x));
}

// A sum, because a value may be hidden twice: two XORs would cancel, and two ORs would be one.
fn from_bits(bits: u32) -> f32 {
  return bitcast<f32>(bits + hidden_zero);
}

fn not_a_number() -> f32 {
  return from_bits(0x7fc00000u);
}

fn magnitude(x: f32) -> u32 {
  return bitcast<u32>(x) & 0x7fffffffu;
}

fn sign_bit(x: f32) -> u32 {
  return bitcast<u32>(x) & 0x80000000u;
}

fn is_nan(x: f32) -> bool {
  return magnitude(x) > 0x7f800000u;
}

fn is_finite(x: f32) -> bool {
  return magnitude(x) < 0x7f800000u;
}

fn is_normal(x: f32) -> bool {
  return magnitude(x) - 0x00800000u < 0x7f000000u;
}

fn is_subnormal(x: f32) -> bool {
  return magnitude(x) - 1u < 0x007fffffu;
}

fn abs_f32(x: f32) -> f32 {
  return bitcast<f32>(magnitude(x));
}

fn neg_f32(x: f32) -> f32 {
  return bitcast<f32>(bitcast<u32>(x) ^ 0x80000000u);
}

fn with_sign(x: f32, bit: u32) -> f32 {
  return bitcast<f32>(magnitude(x) | bit);
}

// An integer that sorts as the float does, with the two zeros equal.
fn ordinal(x: f32) -> i32 {
  let size = i32(magnitude(x));
  return select(size, -size, bitcast<i32>(x) < 0);
}

fn comparable(a: f32, b: f32) -> bool {
  return max(magnitude(a), magnitude(b)) <= 0x7f800000u;
}

fn eq_f32(a: f32, b: f32) -> bool {
  return comparable(a, b) & (ordinal(a) == ordinal(b));
}

fn lt_f32(a: f32, b: f32) -> bool {
  return comparable(a, b) & (ordinal(a) < ordinal(b));
}

fn le_f32(a: f32, b: f32) -> bool {
  return comparable(a, b) & (ordinal(a) <= ordinal(b));
}

fn max_f32(a: f32, b: f32) -> f32 {
  return select(a, b, is_nan(b) | (!is_nan(a) & (ordinal(a) < ordinal(b))));
}

fn min_f32(a: f32, b: f32) -> f32 {
  return select(a, b, is_nan(b) | (!is_nan(a) & (ordinal(b) < ordinal(a))));
}

// Divides by 2^shift, rounding a tie to even. The shift is from 1 to 31.
fn round_shift(x: u32, shift: u32) -> u32 {
  return (x + (1u << (shift - 1u)) - 1u + ((x >> shift) & 1u)) >> shift;
}

// x * 2^149 for a subnormal, which is then a normal number, and x itself otherwise.
fn lifted(x: f32) -> f32 {
  return select(x, with_sign(f32(i32(magnitude(x))), sign_bit(x)), is_subnormal(x));
}

// x is mantissa(x) * 2^exponent(x), with a mantissa from 1 to 2. Zero, infinity and NaN are their own mantissa.
fn mantissa(x: f32) -> f32 {
  let normal = lifted(x);
  return select(x, bitcast<f32>((bitcast<u32>(normal) & 0x807fffffu) | 0x3f800000u), is_normal(normal));
}

fn exponent(x: f32) -> i32 {
  return i32(magnitude(lifted(x)) >> 23u) - select(127, 276, is_subnormal(x));
}

fn power_of_two(n: f32) -> f32 {
  return bitcast<f32>(u32(i32(n) + 127) << 23u);
}

// x * 2^power, which may overflow or be subnormal. x itself must not be subnormal.
fn scaled(x: f32, power: i32) -> f32 {
  let field = i32(magnitude(x) >> 23u) + power;
  let fraction = bitcast<u32>(x) & 0x007fffffu;
  let large = min((u32(min(field, 255)) << 23u) | fraction, 0x7f800000u);
  let small = round_shift(fraction | 0x00800000u, u32(clamp(1 - field, 1, 25)));
  return select(x, bitcast<f32>(sign_bit(x) | select(small, large, field > 0)), is_normal(x));
}

// A flushed operand or result never gives a normal number, so a normal result is the right one.
fn mul_f32(a: f32, b: f32) -> f32 {
  var result = a * b;
  if (!is_normal(result) & (min(magnitude(a), magnitude(b)) != 0u)) {
    result = scaled(mantissa(a) * mantissa(b), exponent(a) + exponent(b));
  }
  return result;
}

// As close as the driver's own division, at any magnitude.
fn ratio_f32(a: f32, divisor: f32) -> f32 {
  let b = hide(divisor);  // or NVIDIA makes x / x 1, even for NaN
  var result = a / b;
  if (!is_normal(result)) {
    result = scaled(mantissa(a) / mantissa(b), exponent(a) - exponent(b));
  }
  return result;
}

// The 24 significant bits of a normal number.
fn digits(x: f32) -> u32 {
  return (bitcast<u32>(x) & 0x007fffffu) | 0x00800000u;
}

// From 2^-62 up to 2^62, so that a quotient of two such numbers is normal.
fn is_moderate(x: f32) -> bool {
  return magnitude(x) - 0x20800000u < 0x3e000000u;
}

// WGSL's own quotient may be 2.5 ULP off, and GPUs multiply by a reciprocal, which makes floor(41 / 41) zero. So it
// only estimates the digits. The remainder is then small, and so exact in 32 bits, though its two terms wrap around.
fn nearest_quotient(a: f32, b: f32) -> f32 {
  let divisor = digits(b);
  let dividend = digits(a) << u32(digits(a) < divisor);
  let inverse = 1.0 / f32(i32(divisor));
  let estimate = u32(i32(f32(i32(dividend)) * (inverse * 0x1p23f)));
  let excess = f32(bitcast<i32>((dividend << 23u) - estimate * divisor)) * inverse;
  let below = estimate + bitcast<u32>(i32(floor(excess)));
  let rounds_up = bitcast<i32>((dividend << 24u) - (2u * below + 1u) * divisor) > 0;
  let sign_and_exponent = (bitcast<u32>(a) - bitcast<u32>(b) + 0x3f000000u) & 0xff800000u;
  return bitcast<f32>(sign_and_exponent + below + u32(rounds_up));
}

fn div_f32(a: f32, b: f32) -> f32 {
  let extreme = !(is_moderate(a) & is_moderate(b));
  var x = a;
  var y = b;
  if (extreme) {
    x = mantissa(a);
    y = mantissa(b);
  }
  var result = nearest_quotient(x, y);
  if (extreme) {
    let special = x / hide(y);
    result = select(special, scaled(result, exponent(a) - exponent(b)), is_normal(x) & is_normal(y));
  }
  return result;
}

// Of a positive normal number. WGSL's own root is an estimate too, and is corrected as a quotient is.
fn nearest_root(x: f32) -> f32 {
  let square = digits(x) << (~(bitcast<u32>(x) >> 23u) & 1u);  // which leaves an even exponent
  let root = sqrt(f32(i32(square)) * 0x1p23f);
  let estimate = u32(i32(root));
  let excess = f32(bitcast<i32>((square << 23u) - estimate * estimate)) / (2.0 * root);
  let below = estimate + bitcast<u32>(i32(floor(excess)));
  let rounds_up = bitcast<i32>((square << 23u) - below * (below + 1u)) > 0;
  let half_exponent = ((bitcast<u32>(x) + 0x3e800000u) >> 1u) & 0x7f800000u;
  return bitcast<f32>(half_exponent + below + u32(rounds_up));
}

fn sqrt_f32(x: f32) -> f32 {
  let tiny = is_subnormal(x);
  let root = nearest_root(lifted(x) * select(1.0, 2.0, tiny)) * select(1.0, 0x1p-75f, tiny);
  return select(select(x, root, tiny | is_normal(x)), not_a_number(), ordinal(x) < 0);
}

fn floor_f32(x: f32) -> f32 {
  return select(floor(x), -1.0, is_subnormal(x) & (sign_bit(x) != 0u));
}

fn ceil_f32(x: f32) -> f32 {
  return neg_f32(floor_f32(neg_f32(x)));
}

// pack2x16float on SwiftShader turns overflow into NaN and misrounds subnormals.
fn float16_bits(x: f32) -> u32 {
  let size = magnitude(x);
  let large = min(round_shift(size - 0x38000000u, 13u), 0x7c00u);
  let small = round_shift((size & 0x007fffffu) | 0x00800000u, clamp(126u - (size >> 23u), 1u, 25u));
  return (sign_bit(x) >> 16u) | select(select(small, large, size >= 0x38800000u), 0x7e00u, is_nan(x));
}
