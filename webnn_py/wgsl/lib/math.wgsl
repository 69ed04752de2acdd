// Functions whose built-in forms are too inexact or have wrong special cases. On SwiftShader tanh(89) is NaN and
// log(0) is -88; on lavapipe too exp is 64 ULP off near 88 and pow(-2, 3) is not -8.

// The top 12 bits of the mantissa. A product of two such numbers is exact.
fn head(x: f32) -> f32 {
  return from_bits(bitcast<u32>(x) & 0xfffff000u);
}

// a + b - n ln 2, with ln 2 in two parts so that n times the first is exact.
fn less_ln2(a: f32, b: f32, n: f32) -> f32 {
  return hide(a - n * 0.693145751953125) + (b - n * 1.4286068e-6);
}

// A minimax fit on |r| <= ln(2) / 2, with a relative error of 1.4e-8.
fn expm1_near_zero(r: f32) -> f32 {
  return r + r * r * (0.49999997 + r * (0.16666542 + r * (0.041667204 + r * (0.008366697 + r * 0.0013882499))));
}

// exp(a + b) without rounding the sum, which must be below 200 in size.
fn exp_of_sum(a: f32, b: f32) -> f32 {
  let n = round((a + b) * 1.442695);
  return scaled(1.0 + hide(expm1_near_zero(less_ln2(a, b, n))), i32(n));
}

fn exp_f32(x: f32) -> f32 {
  return select(exp_of_sum(clamp(x, -105.0, 89.0), 0.0), x, is_nan(x));
}

fn expm1_f32(x: f32) -> f32 {
  let bounded = clamp(x, -20.0, 89.0);
  let n = round(bounded * 1.442695);
  let half_power = bitcast<f32>(u32(i32(n) + 126) << 23u);
  let result = 2.0 * hide(half_power * hide(expm1_near_zero(less_ln2(bounded, 0.0, n))) + hide(half_power - 0.5));
  return select(result, x, is_nan(x) | (magnitude(x) < 0x33000000u));
}

// The logarithm of a positive number, as a 12-bit head and a tail, good to 2^-31 together.
// With m from sqrt(1/2) to sqrt(2) and s = (m - 1) / (m + 1), log m = 2 atanh s, here a minimax fit to 8e-10.
fn log_in_parts(x: f32) -> vec2<f32> {
  let above = mantissa(x) > 1.4142135;
  let n = f32(exponent(x) + i32(above));
  let d = hide(mantissa(x) * select(1.0, 0.5, above) - 1.0);
  let s = d / (d + 2.0);
  let s_head = head(s);
  let s_tail = (hide(hide(d - 2.0 * s_head) - s_head * head(d)) - s_head * hide(d - head(d))) / (d + 2.0);
  let z = s * s;
  let rest = hide(2.0 * s_tail + 2.0 * s * z * (0.33333388 + z * (0.19988762 + z * 0.14936127)) + n * 1.4286068e-6);
  let top = head(n * 0.693145751953125 + 2.0 * s_head + rest);
  return vec2(top, hide(hide(hide(n * 0.693145751953125 - top) + 2.0 * s_head) + rest));
}

fn log_f32(x: f32) -> f32 {
  let parts = log_in_parts(x);
  let special = select(select(x, -infinity(), magnitude(x) == 0u), not_a_number(), ordinal(x) < 0);
  return select(special, parts.x + parts.y, is_finite(x) & (ordinal(x) > 0));
}

// The factor makes up for the rounding of 1 + x.
fn log1p_f32(x: f32) -> f32 {
  let sum = hide(1.0 + x);
  let factor = select(x / hide(sum - 1.0), 1.0, magnitude(x) > 0x4b800000u);
  return select(log_f32(sum) * factor, x, magnitude(x) <= 0x33800000u);
}

fn pow_f32(x: f32, y: f32) -> f32 {
  let size = abs_f32(x);
  let parts = log_in_parts(size);
  let estimate = y * (parts.x + parts.y);
  let in_range = is_finite(y) & is_normal(mantissa(x)) & (magnitude(estimate) < 0x43000000u);
  let extreme = select(0.0, infinity(), (magnitude(x) > 0x3f800000u) == (sign_bit(y) == 0u));
  let power = exp_of_sum(hide(head(y) * parts.x), hide(hide(y - head(y)) * parts.x + y * parts.y));
  let result = select(select(extreme, power, in_range), 1.0, magnitude(x) == 0x3f800000u);

  let whole = !is_finite(y) | equal_f32(floor_f32(y), y);
  let odd = whole & (magnitude(y) < 0x4b800000u) & ((i32(y) & 1) == 1);
  let undefined = !comparable(x, y) | ((ordinal(x) < 0) & is_finite(x) & !whole);
  let value = select(with_sign(result, select(0u, sign_bit(x), odd)), not_a_number(), undefined);
  return select(value, 1.0, (magnitude(y) == 0u) | (bitcast<u32>(x) == 0x3f800000u));
}

fn tanh_f32(x: f32) -> f32 {
  let t = expm1_f32(-2.0 * min(abs(x), 10.0));
  return select(with_sign(t / (t + 2.0), sign_bit(x)), x, is_nan(x) | (magnitude(x) < 0x33000000u));
}

// erf x = tanh(x P(x^2)) on [-4, 4], a minimax fit with a relative error of 1e-7.
fn erf_f32(x: f32) -> f32 {
  let bounded = clamp(x, -4.0, 4.0);
  let z = bounded * bounded;
  let high_terms = -0.00061978487 + z * (8.76374e-5 + z * (-5.6684876e-6 + z * 1.418529e-7));
  let result = tanh_f32(bounded * (1.1283792 + z * (0.102769054 + z * (-0.00019183055 + z * high_terms))));
  return select(result, x, is_nan(x));
}

// max(x, 0) - a Q(a), with a = |x| and the normal distribution's tail Q(a) = exp(-a^2 / 2) t P(t).
// Near the centre P is Abramowitz and Stegun's 26.2.17, whose absolute error of 7.5e-8 is also in the values that
// WPT expects. Further out that would swamp the result, and P is a minimax fit with a relative error of 7e-8.
fn gelu_f32(x: f32) -> f32 {
  let a = min(abs(x), 15.0);
  let far = x < -2.25;
  let t = 1.0 / (1.0 + a * select(0.2316419, 0.25, far));
  let centre = 0.127414796 + t * (-0.142248368 + t * (0.710706871 + t * (-0.726576014 + t * 0.530702715)));
  let high_terms = 0.19714017 + t * (-0.19922222 + t * (0.29047704 + t * (-0.15011431 + t * 0.025175609)));
  let tail = 0.09979284 + t * (0.09859319 + t * (0.103218496 + t * (0.034939166 + t * high_terms)));
  let density = exp_of_sum(hide(-0.5 * head(a) * head(a)), hide(-0.5 * hide(a - head(a)) * (a + head(a))));
  return select(max(x, 0.0) - mul_f32(hide(a * t * select(centre, tail, far)), density), x, is_nan(x));
}

// |x| as a count of quarter turns and a rest of at most pi / 4. Payne and Hanek's method, exact at any size: the
// mantissa times those 96 bits of 2 / pi that give neither whole turns nor too little to matter.
fn quarter_turns(x: f32) -> vec2<f32> {
  var two_over_pi = array(0u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu);
  let start = max(magnitude(x) >> 23u, 126u) - 120u;
  let word = start >> 5u;
  let bits = (vec3(two_over_pi[word], two_over_pi[word + 1u], two_over_pi[word + 2u]) << vec3(start & 31u))
    | ((vec3(two_over_pi[word + 1u], two_over_pi[word + 2u], two_over_pi[word + 3u]) >> vec3(1u)) >> vec3(~start & 31u));
  let m = (bitcast<u32>(x) & 0x007fffffu) | 0x00800000u;
  let turns = add_x64(mul_x64(vec2(m, 0u), bits.yx), vec2(mul_wide(m, bits.z).y, 0u));
  let quarters = (turns.y + 0x20000000u) >> 30u;
  let rest = f32_from_i64(vec2(turns.x, turns.y - (quarters << 30u))) * 3.4061216e-19;  // pi / 2^63
  return select(vec2(f32(quarters), rest), vec2(0.0, abs_f32(x)), magnitude(x) < 0x3f490fdbu);
}

// Minimax fits on |r| <= 0.8, with errors of 4e-9 and 1e-10.
fn sine_of_turns(quarters: f32, r: f32) -> f32 {
  let z = r * r;
  let sine = r + r * z * (-0.16666654 + z * (0.00833209 + z * -0.00019505214));
  let cosine = 1.0 + z * (-0.5 + z * (0.041666646 + z * (-0.0013887251 + z * 2.4424902e-5)));
  let result = select(sine, cosine, (u32(quarters) & 1u) == 1u);
  return select(result, -result, (u32(quarters) & 2u) == 2u);
}

fn sin_f32(x: f32) -> f32 {
  let turns = quarter_turns(x);
  let result = bitcast<f32>(bitcast<u32>(sine_of_turns(turns.x, turns.y)) ^ sign_bit(x));
  return select(not_a_number(), select(result, x, is_subnormal(x)), is_finite(x));
}

fn cos_f32(x: f32) -> f32 {
  let turns = quarter_turns(x);
  return select(not_a_number(), sine_of_turns(turns.x + 1.0, turns.y), is_finite(x));
}

fn tan_f32(x: f32) -> f32 {
  return div_f32(sin_f32(x), cos_f32(x));
}
