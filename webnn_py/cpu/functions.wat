;; exp and the functions that are built on it, for four float32 lanes. A NaN stays a NaN throughout: pmin and pmax
;; keep one in their first operand.
(module
  (import "python" "memory" (memory 0))
  ;; The fits that special.py describes.
  (import "python" "erf" (global $erf i32))
  (import "python" "centre" (global $centre i32))
  (import "python" "tail" (global $tail i32))
  (import "python" "centre_rate" (global $centre_rate f32))
  (import "python" "tail_start" (global $tail_start f32))

  (func $clip (param $x v128) (param $low f32) (param $high f32) (result v128)
    (f32x4.pmin (f32x4.pmax (local.get $x) (f32x4.splat (local.get $low))) (f32x4.splat (local.get $high))))

  (func $times (param $x v128) (param $factor f32) (result v128)
    (f32x4.mul (local.get $x) (f32x4.splat (local.get $factor))))

  (func $plus (param $x v128) (param $term f32) (result v128)
    (f32x4.add (local.get $x) (f32x4.splat (local.get $term))))

  ;; `terms` holds the degree, and then the coefficients from the constant one up.
  (func $polynomial (param $terms i32) (param $x v128) (result v128)
    (local $term i32) (local $sum v128)
    (local.set $term (i32.add (local.get $terms) (i32.shl (i32.load (local.get $terms)) (i32.const 2))))
    (local.set $sum (v128.load32_splat offset=4 (local.get $term)))
    (loop $horner
      (local.set $sum (f32x4.add (f32x4.mul (local.get $sum) (local.get $x)) (v128.load32_splat (local.get $term))))
      (br_if $horner (i32.ne (local.tee $term (i32.sub (local.get $term) (i32.const 4))) (local.get $terms))))
    (local.get $sum))

  ;; Split e^x as 2^n (1 + q). Return q, and n as integers.
  (func $split (param $x v128) (result v128 v128)
    (local $shifted v128) (local $n v128) (local $r v128) (local $square v128)
    ;; Adding 1.5 * 2^23 rounds x / ln 2 to an integer, and leaves that in the low bits.
    (local.set $shifted (call $plus (call $times (local.get $x) (f32.const 1.442695041)) (f32.const 0x1.8p23)))
    (local.set $n (call $plus (local.get $shifted) (f32.const -0x1.8p23)))
    ;; r = x - n ln 2, with ln 2 in two parts. The first is short, so that its product is exact.
    (local.set $r (f32x4.sub (local.get $x) (call $times (local.get $n) (f32.const 0.693359375))))
    (local.set $r (f32x4.sub (local.get $r) (call $times (local.get $n) (f32.const -2.12194440e-4))))
    ;; Taylor's series of e^r - 1 to r^7, whose relative error is 2e-8 for |r| <= ln 2 / 2. Its terms go in pairs,
    ;; which do not wait for one another.
    (local.set $square (f32x4.mul (local.get $r) (local.get $r)))
    (f32x4.add (local.get $r)
      (f32x4.mul (local.get $square)
        (f32x4.add (call $plus (call $times (local.get $r) (f32.const 0.166666667)) (f32.const 0.5))
          (f32x4.mul (local.get $square)
            (f32x4.add (call $plus (call $times (local.get $r) (f32.const 8.33333333e-3)) (f32.const 4.16666667e-2))
              (f32x4.mul (local.get $square)
                (call $plus (call $times (local.get $r) (f32.const 1.98412698e-4)) (f32.const 1.38888889e-3))))))))
    (i32x4.sub (local.get $shifted) (f32x4.splat (f32.const 0x1.8p23))))

  ;; Multiply by 2^n in two halves, since the result may be subnormal or infinite where neither factor can be.
  (func $scale (param $x v128) (param $n v128) (result v128)
    (local $half v128)
    (local.set $half (i32x4.shr_s (local.get $n) (i32.const 1)))
    (f32x4.mul (f32x4.mul (local.get $x) (call $power (local.get $half)))
               (call $power (i32x4.sub (local.get $n) (local.get $half)))))

  (func $power (param $n v128) (result v128)
    (i32x4.shl (i32x4.add (local.get $n) (i32x4.splat (i32.const 127))) (i32.const 23)))

  ;; The result is 0 below -104 and infinite above 89. The zero is made by a mask: x86 is slow to underflow, and
  ;; a masked softmax is full of such values.
  (func $exp (param $x v128) (result v128)
    (local $q v128) (local $n v128)
    (call $split (call $clip (local.get $x) (f32.const -104) (f32.const 89)))
    (local.set $n)
    (local.set $q)
    (call $scale
      (v128.andnot (call $plus (local.get $q) (f32.const 1)) (f32x4.le (local.get $x) (f32x4.splat (f32.const -104))))
      (local.get $n)))

  ;; e^x - 1 as 2^n q + (2^n - 1), for x from 0 to 20.
  (func $expm1 (param $x v128) (result v128)
    (local $power v128)
    (call $split (local.get $x))
    (local.tee $power (call $power))
    (f32x4.mul)
    (f32x4.add (call $plus (local.get $power) (f32.const -1))))

  ;; With t = e^2|x| - 1, |tanh x| = t / (t + 2), which rounds to 1 from |x| = 10 on.
  (func $tanh (param $x v128) (result v128)
    (local $t v128)
    (local.set $t (f32x4.pmin (f32x4.abs (local.get $x)) (f32x4.splat (f32.const 10))))
    (local.set $t (call $expm1 (f32x4.add (local.get $t) (local.get $t))))
    (v128.or (f32x4.div (local.get $t) (call $plus (local.get $t) (f32.const 2)))
             (v128.and (local.get $x) (f32x4.splat (f32.const -0)))))

  (func $erf (param $x v128) (result v128)
    (local.set $x (call $clip (local.get $x) (f32.const -4) (f32.const 4)))
    (call $tanh
      (f32x4.mul (local.get $x) (call $polynomial (global.get $erf) (f32x4.mul (local.get $x) (local.get $x))))))

  ;; a t P(t), with t = 1 / (1 + rate a).
  (func $mills (param $a v128) (param $rate f32) (param $terms i32) (result v128)
    (local $t v128)
    (local.set $t
      (f32x4.div (f32x4.splat (f32.const 1)) (call $plus (call $times (local.get $a) (local.get $rate)) (f32.const 1))))
    (f32x4.mul (f32x4.mul (local.get $a) (local.get $t)) (call $polynomial (local.get $terms) (local.get $t))))

  ;; e^(-u v / 2)
  (func $bell (param $u v128) (param $v v128) (result v128)
    (call $exp (call $times (f32x4.mul (local.get $u) (local.get $v)) (f32.const -0.5))))

  ;; The steps are those of special.gelu.
  (func $gelu (param $x v128) (result v128)
    (local $a v128) (local $tail v128) (local $far v128) (local $high v128)
    (local.set $a (f32x4.pmin (f32x4.abs (local.get $x)) (f32x4.splat (f32.const 15))))
    (local.set $tail
      (f32x4.mul (call $mills (local.get $a) (global.get $centre_rate) (global.get $centre))
                 (call $bell (local.get $a) (local.get $a))))
    (if (v128.any_true (local.tee $far (f32x4.lt (local.get $x) (f32x4.splat (global.get $tail_start)))))
      (then
        (local.set $high (v128.and (local.get $a) (i32x4.splat (i32.const 0xFFFFF000))))
        (local.set $tail
          (v128.bitselect
            (f32x4.mul
              (f32x4.mul
                (call $mills (local.get $a) (f32.const 0.25) (global.get $tail))
                (call $bell (f32x4.sub (local.get $a) (local.get $high)) (f32x4.add (local.get $a) (local.get $high))))
              (call $bell (local.get $high) (local.get $high)))
            (local.get $tail)
            (local.get $far)))))
    (f32x4.sub (f32x4.pmax (local.get $x) (f32x4.splat (f32.const 0))) (local.get $tail)))

  (table funcref (elem $exp $tanh $erf $gelu))
  (func (export "apply") (param $function i32) (param $x v128) (result v128)
    (call_indirect (param v128) (result v128) (local.get $x) (local.get $function))))
