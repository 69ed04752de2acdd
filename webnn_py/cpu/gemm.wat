;; A stack of float32 matrix products, whose operands may be any strided views: a convolution's windows too.
;;
;; A "line" is a row of A or a column of B, and a "step" is one term of the sum. Lines, steps and the stack may each
;; span several axes. A block of up to 256 steps of 256 columns is packed, then multiplied by four rows at a time.
;; A packed "panel" holds four lines, as one vector for each step. Where lines run out, the last is repeated and
;; its results are dropped, so nothing outside the operands is ever read.
(module
  (import "python" "memory" (memory 0))
  (import "strip" "multiply" (func $multiply (param i32 i32 i32 i32 i32)))

  ;; Scratch memory, which wasm.py sizes.
  (import "python" "row_table" (global $row_table i32))
  (import "python" "column_table" (global $column_table i32))
  (import "python" "a_step_table" (global $a_step_table i32))
  (import "python" "b_step_table" (global $b_step_table i32))
  (import "python" "sums" (global $sums i32))
  (import "python" "a_panel" (global $a_panel i32))
  (import "python" "b_panels" (global $b_panels i32))
  ;; The odd 64 bytes in each pitch spread neighbours over the cache's sets.
  (global $sums_pitch i32 (i32.const 1088))
  (global $panel_pitch i32 (i32.const 4160))

  (func $min (param $a i32) (param $b i32) (result i32)
    (select (local.get $a) (local.get $b) (i32.lt_u (local.get $a) (local.get $b))))

  ;; The byte offset of an index that spans several axes. They are pairs of size and stride, innermost first, and
  ;; the outermost has size 0.
  (func $offset (param $axes i32) (param $index i32) (result i32)
    (local $size i32) (local $outer i32) (local $sum i32)
    (loop $axis
      (if (local.tee $size (i32.load (local.get $axes)))
        (then
          (local.set $outer (i32.div_u (local.get $index) (local.get $size)))
          (local.set $index (i32.sub (local.get $index) (i32.mul (local.get $outer) (local.get $size))))
          (local.set $sum (i32.add (local.get $sum) (i32.mul (local.get $index) (i32.load offset=4 (local.get $axes)))))
          (local.set $index (local.get $outer))
          (local.set $axes (i32.add (local.get $axes) (i32.const 8)))
          (br $axis))))
    (i32.add (local.get $sum) (i32.mul (local.get $index) (i32.load offset=4 (local.get $axes)))))

  ;; Write the offsets of `count` indices from `index` on, and then the last of them eight more times.
  (func $tabulate (param $table i32) (param $axes i32) (param $index i32) (param $count i32)
    (local $offset i32)
    (loop $entry
      (i32.store (local.get $table) (local.tee $offset (call $offset (local.get $axes) (local.get $index))))
      (local.set $table (i32.add (local.get $table) (i32.const 4)))
      (local.set $index (i32.add (local.get $index) (i32.const 1)))
      (br_if $entry (local.tee $count (i32.sub (local.get $count) (i32.const 1)))))
    (v128.store (local.get $table) (i32x4.splat (local.get $offset)))
    (v128.store offset=16 (local.get $table) (i32x4.splat (local.get $offset))))

  ;; Whether four offsets in a table are those of neighbouring elements.
  (func $adjacent (param $table i32) (result i32)
    (i32x4.all_true
      (i32x4.eq (v128.load (local.get $table))
                (i32x4.add (v128.load32_splat (local.get $table)) (v128.const i32x4 0 4 8 12)))))

  ;; Pack `count` steps of four lines of `x`. `lines` and `steps` are tables of their offsets.
  (func $pack (param $panel i32) (param $x i32) (param $lines i32) (param $steps i32) (param $count i32)
    (local $line0 i32) (local $line1 i32) (local $line2 i32) (local $line3 i32) (local $step i32) (local $end i32)
    (local $a v128) (local $b v128) (local $c v128) (local $d v128) (local $ab v128) (local $cd v128)
    (local.set $end (i32.add (local.get $steps) (i32.shl (local.get $count) (i32.const 2))))
    (local.set $line0 (i32.add (local.get $x) (i32.load (local.get $lines))))
    (if (call $adjacent (local.get $lines))
      (then
        (loop $copy
          (v128.store (local.get $panel) (v128.load (i32.add (local.get $line0) (i32.load (local.get $steps)))))
          (local.set $panel (i32.add (local.get $panel) (i32.const 16)))
          (br_if $copy (i32.ne (local.tee $steps (i32.add (local.get $steps) (i32.const 4))) (local.get $end))))
        (return)))
    (local.set $line1 (i32.add (local.get $x) (i32.load offset=4 (local.get $lines))))
    (local.set $line2 (i32.add (local.get $x) (i32.load offset=8 (local.get $lines))))
    (local.set $line3 (i32.add (local.get $x) (i32.load offset=12 (local.get $lines))))
    (loop $next
      (local.set $step (i32.load (local.get $steps)))
      ;; Where four steps are adjacent, transpose a 4 x 4 block. Past the last, which the table repeats, none are.
      (if (i32x4.all_true
            (i32x4.eq (v128.load (local.get $steps))
                      (i32x4.add (v128.load32_splat (local.get $steps)) (v128.const i32x4 0 4 8 12))))
        (then
          (local.set $a (v128.load (i32.add (local.get $line0) (local.get $step))))
          (local.set $b (v128.load (i32.add (local.get $line1) (local.get $step))))
          (local.set $c (v128.load (i32.add (local.get $line2) (local.get $step))))
          (local.set $d (v128.load (i32.add (local.get $line3) (local.get $step))))
          (local.set $ab (i8x16.shuffle 0 1 2 3 16 17 18 19 4 5 6 7 20 21 22 23 (local.get $a) (local.get $b)))
          (local.set $cd (i8x16.shuffle 0 1 2 3 16 17 18 19 4 5 6 7 20 21 22 23 (local.get $c) (local.get $d)))
          (v128.store offset=0 (local.get $panel)
            (i8x16.shuffle 0 1 2 3 4 5 6 7 16 17 18 19 20 21 22 23 (local.get $ab) (local.get $cd)))
          (v128.store offset=16 (local.get $panel)
            (i8x16.shuffle 8 9 10 11 12 13 14 15 24 25 26 27 28 29 30 31 (local.get $ab) (local.get $cd)))
          (local.set $ab (i8x16.shuffle 8 9 10 11 24 25 26 27 12 13 14 15 28 29 30 31 (local.get $a) (local.get $b)))
          (local.set $cd (i8x16.shuffle 8 9 10 11 24 25 26 27 12 13 14 15 28 29 30 31 (local.get $c) (local.get $d)))
          (v128.store offset=32 (local.get $panel)
            (i8x16.shuffle 0 1 2 3 4 5 6 7 16 17 18 19 20 21 22 23 (local.get $ab) (local.get $cd)))
          (v128.store offset=48 (local.get $panel)
            (i8x16.shuffle 8 9 10 11 12 13 14 15 24 25 26 27 28 29 30 31 (local.get $ab) (local.get $cd)))
          (local.set $panel (i32.add (local.get $panel) (i32.const 64)))
          (local.set $steps (i32.add (local.get $steps) (i32.const 16))))
        (else
          (v128.store (local.get $panel)
            (v128.load32_lane 3 (i32.add (local.get $line3) (local.get $step))
              (v128.load32_lane 2 (i32.add (local.get $line2) (local.get $step))
                (v128.load32_lane 1 (i32.add (local.get $line1) (local.get $step))
                  (v128.load32_zero (i32.add (local.get $line0) (local.get $step)))))))
          (local.set $panel (i32.add (local.get $panel) (i32.const 16)))
          (local.set $steps (i32.add (local.get $steps) (i32.const 4)))))
      (br_if $next (i32.lt_u (local.get $steps) (local.get $end)))))

  ;; Pack the block of B that the tables describe. If its rows are dense, take 16 of them at a time across all the
  ;; panels, which reads memory nearly in order.
  (func $pack_b (param $b i32) (param $tiles i32) (param $depth i32)
    (local $chunk i32) (local $step i32) (local $panel i32)
    (local.set $chunk (select (i32.const 16) (i32.const 256) (call $adjacent (global.get $column_table))))
    (loop $chunks
      (local.set $panel (i32.const 0))
      (loop $panels
        (call $pack
          (i32.add (global.get $b_panels)
            (i32.add (i32.mul (local.get $panel) (global.get $panel_pitch)) (i32.shl (local.get $step) (i32.const 4))))
          (local.get $b)
          (i32.add (global.get $column_table) (i32.shl (local.get $panel) (i32.const 4)))
          (i32.add (global.get $b_step_table) (i32.shl (local.get $step) (i32.const 2)))
          (call $min (local.get $chunk) (i32.sub (local.get $depth) (local.get $step))))
        (local.set $panel (i32.add (local.get $panel) (i32.const 1)))
        (br_if $panels (i32.lt_u (local.get $panel) (i32.shl (local.get $tiles) (i32.const 1)))))
      (br_if $chunks (i32.lt_u (local.tee $step (i32.add (local.get $step) (local.get $chunk))) (local.get $depth)))))

  ;; Write `count` sums to a row of the result, or add them to what earlier blocks left there.
  (func $deliver (param $out i32) (param $sums i32) (param $count i32) (param $add i32)
    (local $sum v128)
    (loop $vectors
      (if (i32.ge_u (local.get $count) (i32.const 4))
        (then
          (local.set $sum (v128.load (local.get $sums)))
          (if (local.get $add) (then (local.set $sum (f32x4.add (local.get $sum) (v128.load (local.get $out))))))
          (v128.store (local.get $out) (local.get $sum))
          (local.set $out (i32.add (local.get $out) (i32.const 16)))
          (local.set $sums (i32.add (local.get $sums) (i32.const 16)))
          (local.set $count (i32.sub (local.get $count) (i32.const 4)))
          (br $vectors))))
    (loop $rest
      (if (local.get $count)
        (then
          (f32.store (local.get $out)
            (f32.add (f32.load (local.get $sums)) (select (f32.load (local.get $out)) (f32.const 0) (local.get $add))))
          (local.set $out (i32.add (local.get $out) (i32.const 4)))
          (local.set $sums (i32.add (local.get $sums) (i32.const 4)))
          (local.set $count (i32.sub (local.get $count) (i32.const 1)))
          (br $rest)))))

  ;; Multiply all the rows of A by the packed block of B. `pitch` is the bytes in a row of the result.
  (func $block (param $out i32) (param $a i32) (param $row_axes i32) (param $rows i32) (param $width i32)
               (param $depth i32) (param $pitch i32) (param $add i32)
    (local $row i32) (local $height i32) (local $sums i32)
    (loop $strip
      (local.set $height (call $min (i32.const 4) (i32.sub (local.get $rows) (local.get $row))))
      (call $tabulate (global.get $row_table) (local.get $row_axes) (local.get $row) (local.get $height))
      (call $pack (global.get $a_panel) (local.get $a)
        (global.get $row_table) (global.get $a_step_table) (local.get $depth))
      (call $multiply (global.get $a_panel) (global.get $b_panels)
        (local.tee $sums (global.get $sums))
        (i32.shl (local.get $depth) (i32.const 4)) (call $tiles (local.get $width)))
      (loop $rows
        (call $deliver (local.get $out) (local.get $sums) (local.get $width) (local.get $add))
        (local.set $out (i32.add (local.get $out) (local.get $pitch)))
        (local.set $sums (i32.add (local.get $sums) (global.get $sums_pitch)))
        (br_if $rows (local.tee $height (i32.sub (local.get $height) (i32.const 1)))))
      (br_if $strip (i32.lt_u (local.tee $row (i32.add (local.get $row) (i32.const 4))) (local.get $rows)))))

  (func $tiles (param $width i32) (result i32)
    (i32.shr_u (i32.add (local.get $width) (i32.const 7)) (i32.const 3)))

  ;; A plan starts with the offsets within it of six lists of axes: A's stack, rows and steps, then B's stack,
  ;; columns and steps.
  (func $axes (param $plan i32) (param $list i32) (result i32)
    (i32.add (local.get $plan) (i32.load (i32.add (local.get $plan) (i32.shl (local.get $list) (i32.const 2))))))

  ;; Write the products to `out`, which is dense: [stack, rows, columns].
  (func (export "gemm") (param $out i32) (param $a i32) (param $b i32) (param $plan i32)
                        (param $stack i32) (param $rows i32) (param $columns i32) (param $steps i32)
    (local $matrix i32) (local $column i32) (local $step i32) (local $width i32) (local $depth i32) (local $pitch i32)
    (local.set $pitch (i32.shl (local.get $columns) (i32.const 2)))
    (loop $matrices
      (local.set $column (i32.const 0))
      (loop $across
        (local.set $width (call $min (i32.const 256) (i32.sub (local.get $columns) (local.get $column))))
        (call $tabulate (global.get $column_table)
          (call $axes (local.get $plan) (i32.const 4)) (local.get $column) (local.get $width))
        (local.set $step (i32.const 0))
        (loop $down
          (local.set $depth (call $min (i32.const 256) (i32.sub (local.get $steps) (local.get $step))))
          (call $tabulate (global.get $a_step_table)
            (call $axes (local.get $plan) (i32.const 2)) (local.get $step) (local.get $depth))
          (call $tabulate (global.get $b_step_table)
            (call $axes (local.get $plan) (i32.const 5)) (local.get $step) (local.get $depth))
          (call $pack_b
            (i32.add (local.get $b) (call $offset (call $axes (local.get $plan) (i32.const 3)) (local.get $matrix)))
            (call $tiles (local.get $width)) (local.get $depth))
          (call $block
            (i32.add (local.get $out) (i32.shl (local.get $column) (i32.const 2)))
            (i32.add (local.get $a) (call $offset (call $axes (local.get $plan) (i32.const 0)) (local.get $matrix)))
            (call $axes (local.get $plan) (i32.const 1))
            (local.get $rows) (local.get $width) (local.get $depth) (local.get $pitch) (local.get $step))
          (local.set $step (i32.add (local.get $step) (local.get $depth)))
          (br_if $down (i32.lt_u (local.get $step) (local.get $steps))))
        (local.set $column (i32.add (local.get $column) (local.get $width)))
        (br_if $across (i32.lt_u (local.get $column) (local.get $columns))))
      (local.set $out (i32.add (local.get $out) (i32.mul (local.get $rows) (local.get $pitch))))
      (local.set $matrix (i32.add (local.get $matrix) (i32.const 1)))
      (br_if $matrices (i32.lt_u (local.get $matrix) (local.get $stack))))))
