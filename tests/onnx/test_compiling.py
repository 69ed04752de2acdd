"""A model compiles a few times, in a bounded cache, around one copy of the weights."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.onnx.small_models import Fixed, assert_matches_onnxruntime, assert_same, integers, normal, one_node, parse
from webnn_py.onnx import load
from webnn_py.runtime.open import KEPT

WEIGHT = normal(512, 512)


def product(rows="N"):
    return parse(f"(float[{rows},512] x) => (float[{rows},512] y) {{ [dense] y = MatMul(x, w) }}", w=WEIGHT)


def test_shapes_share_the_weights_and_the_least_recently_used_graph_goes(context):
    model = load(product(), context)
    graphs = [model.prepare({"x": normal(2**power, 512)}) for power in range(KEPT)]
    assert context.memory_usage().constants == WEIGHT.nbytes
    assert model.prepare({"x": -normal(1, 512)}) is graphs[0]
    model.prepare({"x": normal(2**KEPT, 512)})
    assert model.prepare({"x": normal(1, 512)}) is graphs[0]
    assert model.prepare({"x": normal(2, 512)}) is not graphs[1]
    del model, graphs
    assert context.memory_usage().constants == context.memory_usage().tensors == 0


def test_a_model_of_fixed_shapes_keeps_only_the_layout_that_its_graph_reads(context):
    model, inputs = one_node("Gemm", normal(8, 512), Fixed(WEIGHT), transB=1)
    loaded = load(model, context)
    for _ in range(2):
        assert_same(loaded.run(inputs), {"y0": inputs["x0"] @ WEIGHT.T})
    assert context.memory_usage().constants == WEIGHT.nbytes


def test_the_host_drops_its_copy_of_the_weights(context):
    data, inputs = product().SerializeToString(), {"x": normal(1, 512)}
    load(data, context).run(inputs)  # This imports what is imported at first use.
    tracemalloc.start()
    model = load(data, context)
    model.run(inputs)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < WEIGHT.nbytes * (0.5 if context.accelerated else 1.5)


def test_small_weights_stay_small(context):
    packed, scales = integers(np.uint8, 512, 16, 16), normal(512 * 16, dtype=np.float16)
    x, sizes = normal(1, 512, dtype=np.float16), {"K": 512, "N": 512, "block_size": 32}
    model, inputs = one_node("com.microsoft.MatMulNBits", x, Fixed(packed), Fixed(scales), **sizes)
    loaded = load(model, context)
    loaded.run(inputs)
    assert context.memory_usage().constants < 1.5 * (packed.nbytes + scales.nbytes)


def test_a_table_that_is_also_the_output_layer_is_held_once(each_context):
    text = """(int64[9] ids) => (float[9,512] y) <int64[2] rows = {512, -1}> {
        table = Reshape(packed, rows)
        x = com.microsoft.GatherBlockQuantized<block_size=128>(table, ids, scales)
        y = com.microsoft.MatMulNBits<K=512, N=512, block_size=128, accuracy_level=4>(x, packed, scales)
    }"""
    packed = integers(np.uint8, 512, 4, 64)
    loaded = load(parse(text, packed=packed, scales=normal(512, 4)), each_context)
    loaded.run({"ids": np.arange(9)})
    assert packed.nbytes < each_context.memory_usage().constants < 1.5 * packed.nbytes


def test_a_large_table_is_sliced_for_any_length_after_the_host_has_dropped_it(context):
    model = parse(
        """(float[N] x) => (float[N] y) <int64[1] zero = {0}> {
            length = Shape(x)
            positions = Slice(numbers, zero, length)
            next = Add(positions, length)
            picked = Gather(table, next)
            y = Add(x, picked)
        }""",
        numbers=np.arange(2000),
        table=normal(4000),
    )
    assert_matches_onnxruntime(context, model, {"x": normal(1500)}, {"x": normal(3)})


def test_a_shape_may_depend_on_a_small_input_and_other_inputs_cause_no_compiling(context):
    text = """(float[2,3] x, int64[1] axis, float bias) => (float[] y) {
        axes = Neg(axis)
        sum = ReduceSum<keepdims=0>(x, axes)
        y = Add(sum, bias)
    }"""
    model, x, axis = load(parse(text), context), [[1, 2, 3], [4, 5, 6]], np.array([1])
    assert model.run({"x": x, "axis": axis, "bias": 0})["y"].tolist() == [6, 15]
    graph = model.prepare({"x": x, "axis": axis, "bias": 0})
    axis[0] = 2
    assert model.run({"x": x, "axis": axis, "bias": 0})["y"].tolist() == [5, 7, 9]
    assert model.prepare({"x": normal(2, 3), "axis": [1], "bias": 9}) is graph


def test_kernels_carry_the_names_of_the_nodes(context):
    model, inputs = load(product(), context), {"x": normal(4, 512)}
    kernels = model.prepare(inputs).inspect()
    assert "[dense] matmul" in kernels[0].operators
    assert len(model.profile(inputs)) == len(kernels)


def test_threads_share_a_model(context):
    model, batches = load(product(), context), [normal(2, 512) * scale for scale in range(16)]
    with ThreadPoolExecutor(4) as pool:
        for x, outputs in zip(batches, pool.map(lambda x: model.run({"x": x}), batches), strict=True):
            assert_same(outputs, {"y": x @ WEIGHT})


def test_a_shape_may_depend_on_a_chain_of_any_length(context):
    sums = "\n".join(f"s{n + 1} = Add(s{n}, zero)" for n in range(1200))
    text = f"(float[6] x, int64[2] s0) => (float[?,?] y) <int64 zero = {{0}}> {{ {sums} y = Reshape(x, s1200) }}"
    assert load(parse(text), context).run({"x": normal(6), "s0": [3, 2]})["y"].shape == (3, 2)


@pytest.mark.parametrize("order", [(True, False), (False, True)])
def test_one_branch_reads_a_table_as_data_and_the_other_as_a_shape(context, order):
    text = """(bool flag, int64[1] at, int64[2000] x) => (int64[] y) {
        y = If(flag) <
            then_branch = data () => (int64[] sum) { sum = Add(x, table) },
            else_branch = shape () => (int64[] rows) <int64[1] rest = {-1}> {
                count = Gather(table, at)
                to = Concat<axis=0>(count, rest)
                rows = Reshape(x, to)
            }>
    }"""
    model, x = load(parse(text, table=np.arange(2000)), context), np.arange(2000)
    for flag in order:
        wanted = 2 * x if flag else x.reshape(4, -1)
        assert_same(model.run({"flag": flag, "at": [4], "x": x}), {"y": wanted})


def test_one_branch_reads_a_weight_as_nibbles_and_the_other_as_bytes(context):
    text = """(bool flag, float[1,64] x) => (float[] y) {
        y = If(flag) <
            then_branch = nibbles () => (float[] a) {
                a = com.microsoft.MatMulNBits<K=64, N=64, block_size=64>(x, packed, scales)
            },
            else_branch = bytes () => (float[] b) { b = Cast<to=1>(packed) }>
    }"""
    model = parse(text, packed=integers(np.uint8, 64, 1, 32), scales=normal(64))
    for order in [(True, False), (False, True)]:
        assert_matches_onnxruntime(context, model, *({"flag": np.array(flag), "x": normal(1, 64)} for flag in order))
