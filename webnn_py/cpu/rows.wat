;; Kernels that fill a float32 array row by row, four elements at a time, from two strided operands.
;; `map` is pointwise. `fold` combines a list of "taps", such as a window's elements, for each element.
;; The ops are numbered in simd.py. Along a row, `a` may have any step, and `b` is dense or repeats one element.
;; Inner loops repeat code sooner than call it: engines inline unreliably, and a call there is four times slower.
(module
  (import "python" "memory" (memory 0))
  (import "functions" "apply" (func $apply (param i32 i32 i32)))

  ;; The current call's arguments that are the same for every row.
  (global $op (mut i32) (i32.const 0))
  (global $low (mut f32) (f32.const 0))
  (global $high (mut f32) (f32.const 0))
  (global $neutral (mut f32) (f32.const 0))
  (global $taps (mut i32) (i32.const 0))
  (global $taps_end (mut i32) (i32.const 0))  ;; 0 in a map

  ;; Both row functions compute `count` elements: a multiple of 4, or else one, in all four lanes, with steps of 0.
  (func $map_row (param $out i32) (param $a i32) (param $b i32) (param $a_step i32) (param $b_step i32) (param $count i32)
    (local $op i32) (local $x v128) (local $y v128) (local $low v128) (local $high v128)
    (local.set $op (global.get $op))
    (local.set $low (f32x4.splat (global.get $low)))
    (local.set $high (f32x4.splat (global.get $high)))
    (loop $next
      (local.set $x
        (if (result v128) (i32.eq (local.get $a_step) (i32.const 4))
          (then (v128.load (local.get $a)))
          (else
            (v128.load32_lane 3 (i32.add (local.get $a) (i32.mul (local.get $a_step) (i32.const 3)))
              (v128.load32_lane 2 (i32.add (local.get $a) (i32.shl (local.get $a_step) (i32.const 1)))
                (v128.load32_lane 1 (i32.add (local.get $a) (local.get $a_step))
                  (v128.load32_zero (local.get $a))))))))
      (local.set $y
        (if (result v128) (local.get $b_step) (then (v128.load (local.get $b))) (else (v128.load32_splat (local.get $b)))))
      (local.set $x
        (block $done (result v128)
          (block $sqrt (block $abs (block $neg (block $clip (block $min (block $max
          (block $div (block $mul (block $sub (block $add (block $copy
            (br_table $copy $add $sub $mul $div $max $min $clip $neg $abs $sqrt $copy (local.get $op)))
          (; copy ;) (br $done (local.get $x)))
          (; add ;) (br $done (f32x4.add (local.get $x) (local.get $y))))
          (; sub ;) (br $done (f32x4.sub (local.get $x) (local.get $y))))
          (; mul ;) (br $done (f32x4.mul (local.get $x) (local.get $y))))
          (; div ;) (br $done (f32x4.div (local.get $x) (local.get $y))))
          (; max ;) (br $done (f32x4.max (local.get $x) (local.get $y))))
          (; min ;) (br $done (f32x4.min (local.get $x) (local.get $y))))
          ;; pmax and pmin are far cheaper than max and min, and keep a NaN in their first operand.
          (; clip ;) (br $done (f32x4.pmin (f32x4.pmax (local.get $x) (local.get $low)) (local.get $high))))
          (; neg ;) (br $done (f32x4.neg (local.get $x))))
          (; abs ;) (br $done (f32x4.abs (local.get $x))))
          (; sqrt ;) (f32x4.sqrt (local.get $x))))
      (if (i32.eq (local.get $count) (i32.const 1))
        (then (v128.store32_lane 0 (local.get $out) (local.get $x)) (return)))
      (v128.store (local.get $out) (local.get $x))
      (local.set $out (i32.add (local.get $out) (i32.const 16)))
      (local.set $a (i32.add (local.get $a) (i32.shl (local.get $a_step) (i32.const 2))))
      (local.set $b (i32.add (local.get $b) (i32.shl (local.get $b_step) (i32.const 2))))
      (br_if $next (local.tee $count (i32.sub (local.get $count) (i32.const 4))))))

  (func $fold_row (param $out i32) (param $a i32) (param $b i32) (param $a_step i32) (param $b_step i32) (param $count i32)
    (local $op i32) (local $tap i32) (local $end i32) (local $at i32) (local $x v128) (local $total v128)
    (local.set $op (global.get $op))
    (local.set $end (global.get $taps_end))
    (loop $next
      (local.set $tap (global.get $taps))
      (local.set $total (f32x4.splat (global.get $neutral)))
      (loop $taps
        (local.set $at (i32.add (local.get $a) (i32.load (local.get $tap))))
        (local.set $x
          (if (result v128) (i32.eq (local.get $a_step) (i32.const 4))
            (then (v128.load (local.get $at)))
            (else
              (v128.load32_lane 3 (i32.add (local.get $at) (i32.mul (local.get $a_step) (i32.const 3)))
                (v128.load32_lane 2 (i32.add (local.get $at) (i32.shl (local.get $a_step) (i32.const 1)))
                  (v128.load32_lane 1 (i32.add (local.get $at) (local.get $a_step))
                    (v128.load32_zero (local.get $at))))))))
        (local.set $total
          (block $done (result v128)
            (if (i32.eqz (local.get $op))
              (then
                (local.set $at (i32.add (local.get $b) (i32.load offset=4 (local.get $tap))))
                (br $done
                  (f32x4.add (local.get $total)
                    (f32x4.mul (local.get $x)
                      (if (result v128) (local.get $b_step)
                        (then (v128.load (local.get $at)))
                        (else (v128.load32_splat (local.get $at)))))))))
            (if (i32.eq (local.get $op) (i32.const 1)) (then (br $done (f32x4.add (local.get $total) (local.get $x)))))
            (if (i32.eq (local.get $op) (i32.const 2)) (then (br $done (f32x4.max (local.get $total) (local.get $x)))))
            (f32x4.min (local.get $total) (local.get $x))))
        (br_if $taps (i32.ne (local.tee $tap (i32.add (local.get $tap) (i32.const 8))) (local.get $end))))
      (if (i32.eq (local.get $count) (i32.const 1))
        (then (v128.store32_lane 0 (local.get $out) (local.get $total)) (return)))
      (v128.store (local.get $out) (local.get $total))
      (local.set $out (i32.add (local.get $out) (i32.const 16)))
      (local.set $a (i32.add (local.get $a) (i32.shl (local.get $a_step) (i32.const 2))))
      (local.set $b (i32.add (local.get $b) (i32.shl (local.get $b_step) (i32.const 2))))
      (br_if $next (local.tee $count (i32.sub (local.get $count) (i32.const 4))))))

  ;; Compute the innermost axis in pieces. They are short because an engine optimises a function only between calls.
  (func $row (param $out i32) (param $a i32) (param $b i32) (param $axis i32)
    (local $size i32) (local $done i32) (local $count i32) (local $a_step i32) (local $b_step i32) (local $wide i32)
    (local.set $size (i32.load (local.get $axis)))
    (local.set $a_step (i32.load offset=8 (local.get $axis)))
    (local.set $b_step (i32.load offset=12 (local.get $axis)))
    (loop $piece
      (local.set $count (i32.and (i32.sub (local.get $size) (local.get $done)) (i32.const -4)))
      (if (i32.gt_u (local.get $count) (i32.const 4096)) (then (local.set $count (i32.const 4096))))
      (if (i32.eqz (local.get $count))
        (then
          ;; A fold is never in place, so it can finish by computing some elements again.
          (if (i32.and (i32.ne (global.get $taps_end) (i32.const 0)) (i32.ge_u (local.get $size) (i32.const 4)))
            (then (local.set $done (i32.sub (local.get $size) (local.tee $count (i32.const 4)))))
            (else (local.set $count (i32.const 1))))))
      (local.set $wide (i32.ne (local.get $count) (i32.const 1)))
      (call_indirect (param i32 i32 i32 i32 i32 i32)
        (i32.add (local.get $out) (i32.shl (local.get $done) (i32.const 2)))
        (i32.add (local.get $a) (i32.mul (local.get $done) (local.get $a_step)))
        (i32.add (local.get $b) (i32.mul (local.get $done) (local.get $b_step)))
        (i32.mul (local.get $a_step) (local.get $wide))
        (i32.mul (local.get $b_step) (local.get $wide))
        (local.get $count)
        (i32.ne (global.get $taps_end) (i32.const 0)))
      ;; Ops from 11 on are those of functions.wat, for which the piece has so far only been copied.
      (if (i32.ge_u (global.get $op) (i32.const 11))
        (then
          (call $apply (i32.sub (global.get $op) (i32.const 11))
            (i32.add (local.get $out) (i32.shl (local.get $done) (i32.const 2))) (local.get $count))))
      (br_if $piece (i32.lt_u (local.tee $done (i32.add (local.get $done) (local.get $count))) (local.get $size)))))
  (table funcref (elem $map_row $fold_row))

  ;; Each of the `rank` axes, outermost first, is its size and then the byte strides of `out`, `a` and `b`.
  ;; Along the last, `out` is dense.
  (func $walk (param $out i32) (param $a i32) (param $b i32) (param $axes i32) (param $rank i32)
    (local $left i32)
    (if (i32.eq (local.get $rank) (i32.const 1))
      (then (return (call $row (local.get $out) (local.get $a) (local.get $b) (local.get $axes)))))
    (local.set $left (i32.load (local.get $axes)))
    (loop $next
      (call $walk (local.get $out) (local.get $a) (local.get $b)
        (i32.add (local.get $axes) (i32.const 16)) (i32.sub (local.get $rank) (i32.const 1)))
      (local.set $out (i32.add (local.get $out) (i32.load offset=4 (local.get $axes))))
      (local.set $a (i32.add (local.get $a) (i32.load offset=8 (local.get $axes))))
      (local.set $b (i32.add (local.get $b) (i32.load offset=12 (local.get $axes))))
      (br_if $next (local.tee $left (i32.sub (local.get $left) (i32.const 1))))))

  ;; `out` may be `a` or `b`. An op of one operand reads `b` but ignores it.
  (func (export "map") (param $op i32) (param $out i32) (param $a i32) (param $b i32) (param $axes i32) (param $rank i32)
                       (param $low f32) (param $high f32)
    (global.set $op (local.get $op))
    (global.set $low (local.get $low))
    (global.set $high (local.get $high))
    (global.set $taps_end (i32.const 0))
    (call $walk (local.get $out) (local.get $a) (local.get $b) (local.get $axes) (local.get $rank)))

  ;; Each of the `count` taps is a byte offset into `a` and one into `b`.
  (func (export "fold") (param $op i32) (param $out i32) (param $a i32) (param $b i32) (param $axes i32) (param $rank i32)
                        (param $taps i32) (param $count i32) (param $neutral f32)
    (global.set $op (local.get $op))
    (global.set $neutral (local.get $neutral))
    (global.set $taps (local.get $taps))
    (global.set $taps_end (i32.add (local.get $taps) (i32.shl (local.get $count) (i32.const 3))))
    (call $walk (local.get $out) (local.get $a) (local.get $b) (local.get $axes) (local.get $rank))))
