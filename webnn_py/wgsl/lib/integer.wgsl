// 64-bit integers, as vec2(low word, high word), and conversions that saturate and round right.

fn add_x64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  let sum = a + b;
  return vec2(sum.x, sum.y + u32(sum.x < a.x));
}

fn sub_x64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  let difference = a - b;
  return vec2(difference.x, difference.y - u32(a.x < b.x));
}

fn neg_x64(a: vec2<u32>) -> vec2<u32> {
  return sub_x64(vec2(0u), a);
}

fn is_negative_x64(a: vec2<u32>) -> bool {
  return a.y >= 0x80000000u;
}

fn abs_i64(a: vec2<u32>) -> vec2<u32> {
  return select(a, neg_x64(a), is_negative_x64(a));
}

fn lt_u64(a: vec2<u32>, b: vec2<u32>) -> bool {
  return select(a.y < b.y, a.x < b.x, a.y == b.y);
}

fn lt_i64(a: vec2<u32>, b: vec2<u32>) -> bool {
  return lt_u64(a ^ vec2(0u, 0x80000000u), b ^ vec2(0u, 0x80000000u));
}

// The shift is below 64.
fn shift_left_x64(a: vec2<u32>, shift: u32) -> vec2<u32> {
  let within = vec2(a.x << (shift & 31u), (a.y << (shift & 31u)) | ((a.x >> 1u) >> (~shift & 31u)));
  return select(within, vec2(0u, within.x), shift >= 32u);
}

fn mul_wide(a: u32, b: u32) -> vec2<u32> {
  let inner = (a >> 16u) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16u);
  let outer = (a & 0xffffu) * (b >> 16u) + (inner & 0xffffu);
  return vec2(a * b, (a >> 16u) * (b >> 16u) + (inner >> 16u) + (outer >> 16u));
}

fn mul_x64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  return mul_wide(a.x, b.x) + vec2(0u, a.x * b.y + a.y * b.x);
}

// Long division. The quotient's bits enter at the bottom as the dividend's leave at the top.
fn div_u64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  var bits = a;
  var rest = vec2(0u);
  for (var i = 0u; i < 64u; i++) {
    let carried = is_negative_x64(rest);
    rest = shift_left_x64(rest, 1u) | vec2(bits.y >> 31u, 0u);
    let fits = carried | !lt_u64(rest, b);
    rest = select(rest, sub_x64(rest, b), fits);
    bits = shift_left_x64(bits, 1u) | vec2(u32(fits), 0u);
  }
  return select(bits, vec2(0u), (b.x | b.y) == 0u);
}

fn div_i64(a: vec2<u32>, b: vec2<u32>) -> vec2<u32> {
  let size = div_u64(abs_i64(a), abs_i64(b));
  return select(size, neg_x64(size), is_negative_x64(a ^ b));
}

fn widen_i32(a: i32) -> vec2<u32> {
  return vec2(u32(a), u32(a >> 31u));
}

fn widen_u32(a: u32) -> vec2<u32> {
  return vec2(a, 0u);
}

fn f32_from_i32(a: i32) -> f32 {
  return f32(a);
}

// In two exact halves, since SwiftShader's own conversion is 1 ULP off above 2^31.
fn f32_from_u32(a: u32) -> f32 {
  return hide(f32(i32(a >> 16u)) * 65536.0) + hide(f32(i32(a & 0xffffu)));
}

// The top 32 bits, with the lowest set if any below them is, round as the whole number does.
fn f32_from_u64(a: vec2<u32>) -> f32 {
  let shift = countLeadingZeros(a.y);
  let top = shift_left_x64(a, shift);
  return f32_from_u32(top.y | u32(top.x != 0u)) * bitcast<f32>((159u - shift) << 23u);
}

fn f32_from_i64(a: vec2<u32>) -> f32 {
  return with_sign(f32_from_u64(abs_i64(a)), a.y & 0x80000000u);
}

// Conversions from a float truncate, saturate, and give 0 for NaN. The built-in ones stop at the last float in range.
fn i32_from_f32(x: f32) -> i32 {
  let limit = select(2147483647i, -2147483647i - 1i, sign_bit(x) != 0u);
  return select(select(i32(x), limit, magnitude(x) >= 0x4f000000u), 0i, is_nan(x));
}

fn u32_from_f32(x: f32) -> u32 {
  let wide = u64_from_f32(x);
  return select(wide.x, 0xffffffffu, wide.y != 0u);
}

fn u64_from_f32(x: f32) -> vec2<u32> {
  let field = magnitude(x) >> 23u;
  let digits = (bitcast<u32>(x) & 0x007fffffu) | 0x00800000u;
  let whole = select(vec2(digits >> min(150u - field, 31u), 0u), shift_left_x64(vec2(digits, 0u), field - 150u), field > 150u);
  return select(select(whole, vec2(0xffffffffu), field > 190u), vec2(0u), is_nan(x) | (sign_bit(x) != 0u));
}

fn i64_from_f32(x: f32) -> vec2<u32> {
  let size = u64_from_f32(abs_f32(x));
  let limit = select(vec2(0xffffffffu, 0x7fffffffu), vec2(0u, 0x80000000u), sign_bit(x) != 0u);
  return select(select(size, neg_x64(size), sign_bit(x) != 0u), limit, is_negative_x64(size));
}
