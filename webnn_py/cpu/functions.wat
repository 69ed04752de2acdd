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

  ;; `terms` holds the degree, and then the coefficients from the constant one up.
  (func $polynomial (param $terms i32) (param $x v128) (result v128)
    (local $term i32) (local $sum v128)
    (local.set $term (i32.add (local.get $terms) (i32.shl (i32.load (local.get $terms)) (i32.const 2))))
    (local.set $sum (v128.load32_splat offset=4 (local.get $term)))
    (loop $horner
      (local.set $sum (f32x4.add (f32x4.mul (local.get $sum) (local.get $x)) (v128.load32_splat (local.get $term))))
      (br_if $horner (i32.ne (local.tee $term (i32.sub (local.get $term) (i32.const 4))) (local.get $terms))))
    (local.get $sum))

  ;; Return e^x or, for x from 0 to 20, e^x - 1. Both come from e^x = 2^n (1 + q).
  (func $exponential (param $x v128) (param $less_one i32) (result v128)
    (local $r v128) (local $n v128) (local $square v128) (local $q v128) (local $half v128) (local $power v128)
    ;; The result is 0 below -104 and infinite above 89.
    (local.set $r (f32x4.pmin (f32x4.pmax (local.get $x) (f32x4.splat (f32.const -104))) (f32x4.splat (f32.const 89))))
    (local.set $n (f32x4.nearest (f32x4.mul (local.get $r) (f32x4.splat (f32.const 1.442695041)))))
    ;; r = x - n ln 2, with ln 2 in two parts. The first is short, so that its product is exact.
    (local.set $r (f32x4.sub (local.get $r) (f32x4.mul (local.get $n) (f32x4.splat (f32.const 0.693359375)))))
    (local.set $r (f32x4.sub (local.get $r) (f32x4.mul (local.get $n) (f32x4.splat (f32.const -2.12194440e-4)))))
    ;; q is Taylor's series of e^r - 1 up to r^7, whose relative error is 2e-8 for |r| <= ln 2 / 2. The terms go in
    ;; pairs, which do not wait for one another.
    (local.set $square (f32x4.mul (local.get $r) (local.get $r)))
    (f32x4.add (f32x4.splat (f32.const 1.38888889e-3)) (f32x4.mul (local.get $r) (f32x4.splat (f32.const 1.98412698e-4))))
    (f32x4.mul (local.get $square))
    (f32x4.add (f32x4.splat (f32.const 4.16666667e-2)) (f32x4.mul (local.get $r) (f32x4.splat (f32.const 8.33333333e-3))))
    (f32x4.add)
    (f32x4.mul (local.get $square))
    (f32x4.add (f32x4.splat (f32.const 0.5)) (f32x4.mul (local.get $r) (f32x4.splat (f32.const 0.166666667))))
    (f32x4.add)
    (f32x4.mul (local.get $square))
    (local.set $q (f32x4.add (local.get $r)))
    ;; Adding 1.5 * 2^23 puts n in the low bits, from which a shift makes it an exponent.
    (local.set $n (i32x4.sub (f32x4.add (local.get $n) (f32x4.splat (f32.const 0x1.8p23))) (f32x4.splat (f32.const 0x1.8p23))))
    (if (local.get $less_one)
      (then
        (local.set $power (i32x4.add (i32x4.shl (local.get $n) (i32.const 23)) (f32x4.splat (f32.const 1))))
        (return
          (f32x4.add (f32x4.mul (local.get $power) (local.get $q))
                     (f32x4.sub (local.get $power) (f32x4.splat (f32.const 1)))))))
    ;; A mask makes the zero: x86 is slow to underflow, and a masked softmax is full of such values.
    (v128.andnot (f32x4.add (local.get $q) (f32x4.splat (f32.const 1)))
                 (f32x4.le (local.get $x) (f32x4.splat (f32.const -104))))
    ;; 2^n comes in two halves, since the result may be subnormal or infinite where neither factor can be.
    (local.set $half (i32x4.shr_s (local.get $n) (i32.const 1)))
    (local.set $n (i32x4.sub (local.get $n) (local.get $half)))
    (f32x4.mul (i32x4.add (i32x4.shl (local.get $half) (i32.const 23)) (f32x4.splat (f32.const 1))))
    (f32x4.mul (i32x4.add (i32x4.shl (local.get $n) (i32.const 23)) (f32x4.splat (f32.const 1)))))

  (func $exp (param $x v128) (result v128)
    (call $exponential (local.get $x) (i32.const 0)))

  ;; With t = e^2|x| - 1, |tanh x| = t / (t + 2), which rounds to 1 from |x| = 10 on.
  (func $tanh (param $x v128) (result v128)
    (local $t v128)
    (local.set $t (f32x4.pmin (f32x4.abs (local.get $x)) (f32x4.splat (f32.const 10))))
    (local.set $t (call $exponential (f32x4.add (local.get $t) (local.get $t)) (i32.const 1)))
    (v128.or (f32x4.div (local.get $t) (f32x4.add (local.get $t) (f32x4.splat (f32.const 2))))
             (v128.and (local.get $x) (f32x4.splat (f32.const -0)))))

  ;; The number whose tanh is erf x.
  (func $erf_argument (param $x v128) (result v128)
    (local.set $x (f32x4.pmin (f32x4.pmax (local.get $x) (f32x4.splat (f32.const -4))) (f32x4.splat (f32.const 4))))
    (f32x4.mul (local.get $x) (call $polynomial (global.get $erf) (f32x4.mul (local.get $x) (local.get $x)))))

  ;; a t P(t) e^(-u v / 2), with t = 1 / (1 + rate a).
  (func $tail (param $a v128) (param $rate f32) (param $terms i32) (param $u v128) (param $v v128) (result v128)
    (local $t v128)
    (local.set $t (f32x4.add (f32x4.mul (local.get $a) (f32x4.splat (local.get $rate))) (f32x4.splat (f32.const 1))))
    (local.set $t (f32x4.div (f32x4.splat (f32.const 1)) (local.get $t)))
    (f32x4.mul (f32x4.mul (local.get $a) (local.get $t)) (call $polynomial (local.get $terms) (local.get $t)))
    (f32x4.mul (call $exp (f32x4.mul (f32x4.mul (local.get $u) (local.get $v)) (f32x4.splat (f32.const -0.5))))))

  ;; The steps are those of special.gelu.
  (func $gelu (param $x v128) (result v128)
    (local $a v128) (local $tail v128) (local $far v128) (local $high v128)
    (local.set $a (f32x4.pmin (f32x4.abs (local.get $x)) (f32x4.splat (f32.const 15))))
    (local.set $tail
      (call $tail (local.get $a) (global.get $centre_rate) (global.get $centre) (local.get $a) (local.get $a)))
    (if (v128.any_true (local.tee $far (f32x4.lt (local.get $x) (f32x4.splat (global.get $tail_start)))))
      (then
        (local.set $high (v128.and (local.get $a) (i32x4.splat (i32.const 0xFFFFF000))))
        (call $tail (local.get $a) (f32.const 0.25) (global.get $tail)
          (f32x4.sub (local.get $a) (local.get $high)) (f32x4.add (local.get $a) (local.get $high)))
        (f32x4.mul (call $exp (f32x4.mul (f32x4.mul (local.get $high) (local.get $high)) (f32x4.splat (f32.const -0.5)))))
        (local.set $tail (v128.bitselect (local.get $tail) (local.get $far)))))
    (f32x4.sub (f32x4.pmax (local.get $x) (f32x4.splat (f32.const 0))) (local.get $tail)))

  (table funcref (elem $exp $tanh $erf_argument $gelu))

  ;; Replace `count` elements, which is one or a multiple of four, by a function of them.
  (func $apply (export "apply") (param $function i32) (param $row i32) (param $count i32)
    (local $at i32) (local $end i32)
    (if (i32.eq (local.get $count) (i32.const 1))
      (then
        (v128.store32_lane 0 (local.get $row)
          (call_indirect (param v128) (result v128) (v128.load32_splat (local.get $row)) (local.get $function))))
      (else
        (local.set $end (i32.add (local.tee $at (local.get $row)) (i32.shl (local.get $count) (i32.const 2))))
        (loop $next
          (v128.store (local.get $at)
            (call_indirect (param v128) (result v128) (v128.load (local.get $at)) (local.get $function)))
          (br_if $next (i32.ne (local.tee $at (i32.add (local.get $at) (i32.const 16))) (local.get $end))))))
    ;; erf takes two passes, since the processor overlaps short chains of dependent steps better than one long one.
    (if (i32.eq (local.get $function) (i32.const 2))
      (then (call $apply (i32.const 1) (local.get $row) (local.get $count))))))
