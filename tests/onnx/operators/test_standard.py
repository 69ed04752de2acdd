"""What ONNX's node tests leave out of its operators, such as attributes in combination, against onnxruntime."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.onnx.small_models import (
    Fixed,
    assert_matches_onnxruntime,
    int32,
    integers,
    normal,
    one_node,
    parse,
)
from webnn_py.onnx import load

BFLOAT16, INT4 = (helper.tensor_dtype_to_np_dtype(each) for each in (TensorProto.BFLOAT16, TensorProto.INT4))
EXTREMES = np.float32([0, 1e-30, -1e-6, 0.3, -0.999, 1, -1, 1.001, 7, -89, 1e10, -1e30, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize("op", ["Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"])
def test_a_composed_function_is_precise_over_its_whole_range(op, context):
    model, inputs = one_node(op, EXTREMES)
    with np.errstate(all="ignore"):
        exact = getattr(np, op.lower())(EXTREMES.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(load(model, context).run(inputs)["y0"], exact, rtol=2e-6)


def test_a_cast_to_bfloat16_rounds_as_numpy_does(context):
    ties = (np.arange(0x0880, 0x7F80, 37, dtype=np.uint32) << 16 | 0x8000).view(np.float32)
    powers = np.float32(2.0 ** np.arange(-100, 128))
    x = np.concatenate([EXTREMES, ties, -np.nextafter(ties, 0), np.nextafter(ties, np.inf), np.nextafter(powers, 0)])
    model = parse("(float[N] x) => (float[N] y) { narrow = Cast<to=16>(x) y = Cast<to=1>(narrow) }")
    np.testing.assert_array_equal(load(model, context).run({"x": x})["y"], x.astype(BFLOAT16).astype(np.float32))


def test_bfloat16_weights(context):
    weight, x = normal(40, 40, dtype=BFLOAT16), normal(2, 40)
    model = parse("(float[2,40] x) => (float[2,40] y) { wide = Cast<to=1>(w) y = MatMul(x, wide) }", w=weight)
    assert_matches_onnxruntime(context, model, {"x": x})


def test_a_cast_to_bool_asks_for_any_value_but_zero(check):
    check("Cast", np.float32([0, -0.0, 0.25, 256, np.nan]), to=TensorProto.BOOL)


@pytest.mark.parametrize("fmod", [0, 1])
def test_remainders(check, fmod):
    check("Mod", np.int64([7, -7, 7, -7, 6, 2**40 + 1]), np.int64([3, 3, -3, -3, -3, 7]), fmod=fmod)
    check("Mod", np.float32([0.3, -7.25, 1e20, 8, np.inf]), Fixed(2, np.float32), fmod=1)


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "Hardmax"])
@pytest.mark.parametrize("opset", [9, 11, 13])
def test_the_axis_of_a_softmax_changed_its_meaning(check, op, opset):
    check(op, 100 * normal(2, 3, 4), axis=1, opset=opset)


def test_attributes_that_later_became_inputs(check):
    x = normal(4, 1, 6)
    check("Squeeze", x, axes=[1], opset=11)
    check("Split", x, axis=2, split=[1, 5], outputs=2, opset=11)
    check("ReduceSum", x, axes=[-1], keepdims=0, opset=11)
    check("Slice", x, starts=[1], ends=[3], axes=[0], opset=9)
    check("Clip", x, min=-0.5, max=0.25, opset=7)
    check("Clip", x.astype(np.float16), min=-0.5, opset=9)
    check("Pad", x, pads=[0, 1, 2, 0, 0, 1], value=3.0, opset=7)


def test_slices(check):
    bounds = [-(2**63) + 1, -9, -2, 0, 3, 9]
    for start, end, step in product(bounds, bounds, [-2, 3]):
        for x in (normal(5), Fixed(normal(5))):
            check("Slice", x, *(Fixed([each]) for each in (start, end, 0, step)))


def test_the_host_takes_axes_in_any_order(check):
    check("Unsqueeze", Fixed(normal(5)), axes=[1, 0], opset=11)
    check("Squeeze", Fixed(normal(1, 3, 1, 1)), axes=[2, 0], opset=11)
    check("Squeeze", Fixed(normal(1, 3, 1)), Fixed([], np.int64))


def test_a_large_constant_may_pass_through_float64(context):
    model = parse(
        """(float[N] x) => (float[N] y) <int64[1] zero = {0}> {
            size = Shape(x) part = Slice(w, zero, size) wide = Cast<to=11>(part) waves = Sin(wide)
            narrow = Cast<to=1>(waves) y = Mul(x, narrow) }""",
        w=normal(3000),
    )
    assert_matches_onnxruntime(context, model, {"x": normal(3)}, {"x": normal(2000)})


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resizing_before_opset_11(check, mode):
    check("Resize", normal(1, 2, 7, 5), Fixed([1, 1, 0.6, 1.5], np.float32), mode=mode, opset=10)
    check("Upsample", normal(1, 2, 7, 5), Fixed([1, 1, 3, 1.5], np.float32), mode=mode, opset=9)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
def test_resizing(check, mode, coordinates):
    x, options = normal(1, 2, 7, 5), {"mode": mode, "coordinate_transformation_mode": coordinates}
    for rounding in ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"] if mode == "nearest" else ["floor"]:
        check("Resize", x, None, Fixed([1, 1, 1.5, 0.6], np.float32), nearest_mode=rounding, **options)
        check("Resize", x, None, None, Fixed([1, 2, 3, 15]), nearest_mode=rounding, **options)


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil"])
@pytest.mark.parametrize("coordinates", ["half_pixel", "asymmetric"])
def test_a_tie_that_float32_misses_by_a_last_bit_is_still_one(check, rounding, coordinates):
    for old, new in [(14, 64), (20, 6), (26, 64), (14, 19)]:
        options = {"nearest_mode": rounding, "coordinate_transformation_mode": coordinates}
        check("Resize", normal(old), None, None, Fixed([new]), **options)


def test_an_average_counts_the_padding_but_not_what_lies_beyond(check):
    for rank, pad in product([1, 2, 3], [0, 1]):
        options = {"kernel_shape": [3] * rank, "strides": [2] * rank, "pads": [pad] * 2 * rank}
        check("AveragePool", normal(1, 2, *[6, 8, 4][:rank]), ceil_mode=1, count_include_pad=1, **options)


def test_a_variance_is_precise_beside_a_large_mean(context):
    model, inputs = one_node("MeanVarianceNormalization", x := 1000 + normal(2, 50), axes=[-1])
    exact = (x - x.mean(1, np.float64, keepdims=True)) / x.std(1, np.float64, keepdims=True)
    np.testing.assert_allclose(load(model, context).run(inputs)["y0"], exact, atol=1e-3)


def test_nothing_to_do(check):
    check("ScatterND", normal(3, 2), np.zeros((0, 1), np.int64), normal(0, 2))
    check("ScatterElements", normal(3, 2), np.zeros((0, 2), np.int64), normal(0, 2))
    check("TopK", normal(3, 4), Fixed([0]), outputs=2)
    check("Flatten", normal(0, 3))
    check("ReduceSumSquare", np.zeros((2, 0), np.int32), Fixed([1]))


def test_the_host_takes_an_axis_as_a_list_of_one(check):
    check("CumSum", Fixed([1, 2, 3]), Fixed([0]))


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("padding", ["NOTSET", "SAME_UPPER", "SAME_LOWER"])
def test_windows(check, rank, padding):
    x, kernel = normal(2, 4, *[7, 6, 5][:rank]), [3, 2, 3][:rank]
    options = {"strides": [2, 1, 3][:rank], "auto_pad": padding}
    if padding == "NOTSET":
        options |= {"pads": [1, 0, 2][:rank] + [2, 1, 0][:rank], "dilations": [2, 2, 1][:rank]}
    check("Conv", x, normal(6, 2, *kernel), normal(6), group=2, **options)
    check("ConvTranspose", x, normal(4, 3, *kernel), normal(6), group=2, output_padding=[1, 0, 2][:rank], **options)
    check("ConvInteger", integers(np.uint8, *x.shape), integers(np.uint8, 6, 4, *kernel), np.uint8([9]), **options)
    for ceil_mode in (0, 1):
        check("MaxPool", x, kernel_shape=kernel, ceil_mode=ceil_mode, outputs=2, **options)
        check("AveragePool", x, kernel_shape=kernel, ceil_mode=ceil_mode, **options)
    check("AveragePool", x, kernel_shape=kernel, count_include_pad=1, **options)
    check("LpPool", x, kernel_shape=kernel, p=3, **options)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "gates", "options"),
    [
        ("RNN", 1, {"clip": 0.7}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1, "clip": 0.7}),
        ("LSTM", 4, {}),
        ("LSTM", 4, {"input_forget": 1, "clip": 0.7}),
    ],
)
def test_recurrent_networks(check, direction, op, gates, options):
    count, width = 1 + (direction == "bidirectional"), 5 * gates
    inputs = [normal(4, 3, 2), normal(count, width, 2), normal(count, width, 5), normal(count, 2 * width)]
    inputs += [int32(4, 2, 0), normal(count, 3, 5)]
    inputs += [-normal(count, 3, 5), normal(count, 15)] if op == "LSTM" else []
    check(op, *inputs, hidden_size=5, direction=direction, outputs=2 + (op == "LSTM"), **options)


def test_each_direction_has_its_own_activations(check):
    activations = {
        "activations": ["HardSigmoid", "LeakyRelu", "Sigmoid", "ScaledTanh"],
        "activation_alpha": [0.3, 0.1, 0.8],
        "activation_beta": [0.4, 1.5],
    }
    inputs = normal(3, 2, 2), normal(2, 12, 2), normal(2, 12, 4)
    check("GRU", *inputs, hidden_size=4, direction="bidirectional", outputs=2, **activations)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (2, 5, 4, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("iij,k->kj", [(3, 3, 2), (4,)]),
    ],
)
def test_einsum(check, equation, shapes):
    check("Einsum", *(normal(*shape) for shape in shapes), equation=equation)


@pytest.mark.parametrize(("k", "largest"), [(3, 1), (3, 0), (70, 1), (70, 0)])
def test_top_k_breaks_ties_by_position(check, k, largest):
    check("TopK", normal(90, 2).round(1), Fixed([k]), axis=0, largest=largest, outputs=2)


def test_integer_products_are_exact_past_what_float32_holds(check):
    a, b = (integers(np.uint8, *shape) | 0xE1 for shape in [(3, 1999), (1999, 4)])
    check("MatMulInteger", a, Fixed(b), np.uint8([1]), Fixed(np.uint8([0, 1, 2, 3])))
    check("ConvInteger", a.reshape(1, 3, -1), b.reshape(-1)[:5400].reshape(1, 3, -1))


def test_dynamic_quantisation(check):
    for x in (normal(7, 64), abs(normal(9)), np.zeros(3, np.float32)):
        check("DynamicQuantizeLinear", x, outputs=3)


def test_blocks_that_do_not_divide_their_axis(check):
    weight, zeros = (integers(np.int8, *shape) >> 4 for shape in [(5, 3), (3, 3)])
    check("DequantizeLinear", Fixed(weight, INT4), abs(normal(3, 3)), Fixed(zeros, INT4), axis=0, block_size=2)
    check("QuantizeLinear", 9 * normal(5, 3), abs(normal(3, 3)), zeros, axis=0, block_size=2)


def test_sequences_and_branches_are_resolved_when_the_graph_is_built(context):
    model = parse(
        """(float[N,6] x) => (float[N,2] y) <int64 one = {1}, int64 two = {2}> {
            parts = SplitToSequence<axis=1>(x, two)
            more = SequenceInsert(parts, x, one)
            fewer = SequenceErase(more, one)
            count = SequenceLength(fewer)
            last = Sub(count, one)
            part = SequenceAt(fewer, last)
            rows = Shape<end=1>(x)
            single = Equal(rows, one)
            y = If(single) <
                then_branch = a () => (float[N,2] z) { z = Neg(part) },
                else_branch = b () => (float[N,2] z) { z = Exp(part) }>
        }"""
    )
    assert_matches_onnxruntime(context, model, {"x": normal(1, 6)}, {"x": normal(3, 6)})


@pytest.mark.parametrize("alpha", [2.0, -1.5])
def test_celu_of_a_scalar_and_with_a_negative_alpha(check, alpha):
    check("Celu", normal(), alpha=alpha)
    check("Celu", normal(9), alpha=alpha)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge"])
def test_padding_before_opset_11_may_have_a_value_in_any_mode(check, mode):
    check("Pad", normal(3, 4), pads=[0, 2, 1, 1], mode=mode, value=1.5, opset=9)


def test_a_mean_of_integers_whose_sum_overflows(check):
    check("ReduceMean", np.int32([[2**31 - 1, 2**31 - 4], [-(2**31), -7]]), Fixed([1]))


@pytest.mark.parametrize(
    ("op", "options", "size"),
    [
        ("LpNormalization", {"p": 1}, 0.25),
        ("LpNormalization", {}, 0.5),
        ("MeanVarianceNormalization", {"axes": [1]}, 1),
    ],
)
def test_a_normalisation_whose_sums_overflow(each_context, op, options, size):
    signs = np.float32([1, -1, -1, 1])
    proto, feeds = one_node(op, np.float32([[3e38], [1e20], [7]]) * signs, **options)
    (found,) = load(proto, each_context).run(feeds).values()
    np.testing.assert_allclose(found, [signs * size] * 3, rtol=1e-6)


def test_a_large_odd_power_keeps_its_sign(check):
    check("Pow", np.float32([-1, -1, -1, -2, 2]), int32(2**24 + 1, 2**24 + 2, -(2**24) - 1, 3, 3))


def test_a_quantised_product_of_vectors_is_a_scalar(check):
    scale, zero = np.float32([0.05]), np.uint8([100])
    check("QLinearMatMul", *[integers(np.uint8, 4), scale, zero] * 2, 20 * scale, zero)
