;; A stack of products of one dense float32 vector and a matrix. Each weight is used once, so packing it as
;; gemm.wat does would cost more than the product: these read the matrix where it lies, in order.
;;
;; `pitch` is the bytes from one of the matrix's dense runs to the next. Both kernels add at most a quarter of the
;; terms one after another.
(module
  (import "python" "memory" (memory 0))

  ;; For a matrix with dense rows: add four scaled rows at a time to `out`. Columns and steps are multiples of 4.
  (func $sum_rows (param $out i32) (param $vector i32) (param $matrix i32) (param $pitch i32)
                  (param $columns i32) (param $steps i32)
    (local $end i32) (local $to i32) (local $from i32) (local $half i32)
    (local $a v128) (local $b v128) (local $c v128) (local $d v128)
    (local.set $end (i32.add (local.get $out) (i32.shl (local.get $columns) (i32.const 2))))
    (local.set $half (i32.shl (local.get $pitch) (i32.const 1)))
    (memory.fill (local.get $out) (i32.const 0) (i32.shl (local.get $columns) (i32.const 2)))
    (loop $rows
      (local.set $a (v128.load32_splat (local.get $vector)))
      (local.set $b (v128.load32_splat offset=4 (local.get $vector)))
      (local.set $c (v128.load32_splat offset=8 (local.get $vector)))
      (local.set $d (v128.load32_splat offset=12 (local.get $vector)))
      (local.set $to (local.get $out))
      (local.set $from (local.get $matrix))
      (loop $across
        (v128.store (local.get $to)
          (f32x4.add (v128.load (local.get $to))
            (f32x4.add
              (f32x4.add
                (f32x4.mul (local.get $a) (v128.load (local.get $from)))
                (f32x4.mul (local.get $b) (v128.load (i32.add (local.get $from) (local.get $pitch)))))
              (f32x4.add
                (f32x4.mul (local.get $c) (v128.load (i32.add (local.get $from) (local.get $half))))
                (f32x4.mul (local.get $d)
                  (v128.load (i32.add (i32.add (local.get $from) (local.get $half)) (local.get $pitch))))))))
        (local.set $from (i32.add (local.get $from) (i32.const 16)))
        (br_if $across (i32.ne (local.tee $to (i32.add (local.get $to) (i32.const 16))) (local.get $end))))
      (local.set $vector (i32.add (local.get $vector) (i32.const 16)))
      (local.set $matrix (i32.add (local.get $matrix) (i32.shl (local.get $pitch) (i32.const 2))))
      (br_if $rows (local.tee $steps (i32.sub (local.get $steps) (i32.const 4))))))

  ;; For a matrix with dense columns: one dot product for each. Steps are a multiple of 8.
  (func $dot_columns (param $out i32) (param $vector i32) (param $matrix i32) (param $pitch i32)
                     (param $columns i32) (param $steps i32)
    (local $end i32) (local $x i32) (local $y i32) (local $sum v128)
    (local.set $end (i32.add (local.get $vector) (i32.shl (local.get $steps) (i32.const 2))))
    (loop $column
      (local.set $sum (v128.const i64x2 0 0))
      (local.set $x (local.get $vector))
      (local.set $y (local.get $matrix))
      (loop $down
        (local.set $sum
          (f32x4.add (local.get $sum)
            (f32x4.add (f32x4.mul (v128.load (local.get $x)) (v128.load (local.get $y)))
                       (f32x4.mul (v128.load offset=16 (local.get $x)) (v128.load offset=16 (local.get $y))))))
        (local.set $y (i32.add (local.get $y) (i32.const 32)))
        (br_if $down (i32.ne (local.tee $x (i32.add (local.get $x) (i32.const 32))) (local.get $end))))
      (f32.store (local.get $out)
        (f32.add (f32.add (f32x4.extract_lane 0 (local.get $sum)) (f32x4.extract_lane 1 (local.get $sum)))
                 (f32.add (f32x4.extract_lane 2 (local.get $sum)) (f32x4.extract_lane 3 (local.get $sum)))))
      (local.set $out (i32.add (local.get $out) (i32.const 4)))
      (local.set $matrix (i32.add (local.get $matrix) (local.get $pitch)))
      (br_if $column (local.tee $columns (i32.sub (local.get $columns) (i32.const 1))))))

  ;; Write the products to `out`, which is dense: [stack, columns]. Strides are in bytes.
  (func (export "gemv") (param $out i32) (param $vector i32) (param $matrix i32)
                        (param $stack i32) (param $vector_stride i32) (param $matrix_stride i32)
                        (param $columns i32) (param $column_stride i32) (param $steps i32) (param $step_stride i32)
    (loop $products
      (if (i32.eq (local.get $column_stride) (i32.const 4))
        (then (call $sum_rows (local.get $out) (local.get $vector) (local.get $matrix) (local.get $step_stride)
                (local.get $columns) (local.get $steps)))
        (else (call $dot_columns (local.get $out) (local.get $vector) (local.get $matrix) (local.get $column_stride)
                (local.get $columns) (local.get $steps))))
      (local.set $out (i32.add (local.get $out) (i32.shl (local.get $columns) (i32.const 2))))
      (local.set $vector (i32.add (local.get $vector) (local.get $vector_stride)))
      (local.set $matrix (i32.add (local.get $matrix) (local.get $matrix_stride)))
      (br_if $products (local.tee $stack (i32.sub (local.get $stack) (i32.const 1)))))))
