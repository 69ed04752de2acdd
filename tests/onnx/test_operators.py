"""What ONNX's node tests leave out, against onnxruntime: its own operators, and attributes in combination."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.onnx.small_models import Fixed, assert_matches_onnxruntime, integers, normal, one_node, parse
from webnn_py.onnx import load

BFLOAT16, INT4 = (helper.tensor_dtype_to_np_dtype(each) for each in (TensorProto.BFLOAT16, TensorProto.INT4))
EXTREMES = np.float32([0, 1e-30, -1e-6, 0.3, -0.999, 1, -1, 1.001, 7, -89, 1e10, -1e30, np.inf, -np.inf, np.nan])


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.slow)])
def device_type(request):
    return request.param


@pytest.fixture
def check(context):
    def check(op, *inputs, tolerance=1e-5, **options):
        assert_matches_onnxruntime(context, *one_node(op, *inputs, **options), tolerance=tolerance)

    return check


def int32(*values):
    return np.array(values, np.int32)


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


@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
@pytest.mark.parametrize(("dtype", "columns"), [(np.int8, ()), (np.uint8, (20,))])
def test_a_quantised_lstm(check, direction, dtype, columns):
    count = 1 + (direction == "bidirectional")
    weights = [Fixed(integers(dtype, count, rows, 20) // 2) for rows in (3, 5)]
    scale, zero = abs(normal(count, *columns)) / 50, np.full((count, *columns), 0 if dtype == np.int8 else 64, dtype)
    steps = Fixed(scale), Fixed(zero), Fixed(scale / 2), Fixed(zero)
    op, x = "com.microsoft.DynamicQuantizeLSTM", normal(4, 1, 3) * np.float32([1, 1, 1, 9])[:, None, None]
    for extras in ([None] * 5, [normal(count, 40), int32(3), *normal(2, count, 1, 5), normal(count, 15)]):
        check(op, x, *weights, *extras, *steps, hidden_size=5, direction=direction, outputs=3)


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


@pytest.mark.parametrize(("bits", "depth"), [(4, 64), (4, 96), (4, 70), (8, 64), (2, 96)])
@pytest.mark.parametrize("zeros", ["none", "packed"])
def test_matmul_n_bits(check, bits, depth, zeros):
    blocks = -(-depth // 32)
    weights = Fixed(integers(np.uint8, 6, blocks, 4 * bits)), Fixed(normal(6 * blocks))
    zeros = Fixed(integers(np.uint8, 6 * -(-blocks * bits // 8))) if zeros == "packed" else None
    inputs = normal(2, 3, depth), *weights, zeros, None, Fixed(normal(6))
    check("com.microsoft.MatMulNBits", *inputs, K=depth, N=6, bits=bits, block_size=32)


def test_matmul_n_bits_with_float_zero_points(check):
    inputs = normal(3, 64), Fixed(integers(np.uint8, 6, 2, 16)), Fixed(normal(12)), Fixed(8 - normal(12))
    check("com.microsoft.MatMulNBits", *inputs, K=64, N=6, bits=4, block_size=32)


def test_gather_block_quantized(check):
    op, indices, scales = "com.microsoft.GatherBlockQuantized", np.array([[4, 0], [-1, 2]]), Fixed(normal(5, 2))
    check(op, Fixed(integers(np.int8, 5, 32) >> 4, INT4), indices, scales, block_size=16)
    check(op, Fixed(integers(np.uint8, 5, 16)), indices, scales, block_size=16)
    check(op, Fixed(integers(np.uint8, 5, 16)), indices, scales, Fixed(integers(np.uint8, 5, 1)), block_size=16)


def test_the_contributed_activations_and_normalisations(check):
    x, skip, (scale, shift, bias) = 3 * normal(2, 3, 8), normal(3, 2, 8).reshape(2, 3, 8), normal(3, 8)
    check("com.microsoft.Gelu", x)
    check("com.microsoft.BiasGelu", x, bias)
    check("com.microsoft.FastGelu", x, bias)
    check("com.microsoft.QuickGelu", x, alpha=1.5)
    check("SimplifiedLayerNormalization", x, scale, epsilon=0.1, outputs=2)
    check("com.microsoft.SkipLayerNormalization", x, skip, scale, shift, bias, epsilon=0.1, outputs=4)
    check("com.microsoft.SkipSimplifiedLayerNormalization", x, skip, scale, bias, epsilon=0.1, outputs=4)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_the_contributed_rotary_embedding(check, interleaved):
    op, positions = "com.microsoft.RotaryEmbedding", np.array([[0, 5, 2], [7, 1, 1]])
    check(op, normal(2, 3, 16), positions, *normal(2, 9, 4), interleaved=interleaved)
    check(op, normal(2, 2, 3, 8), np.array([4]), *normal(2, 9, 4), interleaved=interleaved)
    check(
        op, normal(2, 3, 16), positions, *normal(2, 9, 2), interleaved=interleaved, num_heads=2, rotary_embedding_dim=4
    )


@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize("padding", [None, int32(7, 5), int32([1] * 7, [1, 0, 1, 1, 0, 1, 1])])
def test_multi_head_attention(check, unidirectional, padding):
    inputs = *normal(3, 2, 3, 8), normal(24), padding, normal(1, 2, 3, 7), *normal(2, 2, 2, 4, 4)
    check("com.microsoft.MultiHeadAttention", *inputs, num_heads=2, unidirectional=unidirectional, outputs=3)


def test_multi_head_attention_across_sequences(check):
    op = "com.microsoft.MultiHeadAttention"
    check(op, normal(2, 3, 8), normal(2, 5, 8), normal(2, 5, 6), normal(22), num_heads=2, scale=0.3)
    check(op, normal(2, 3, 8), *normal(2, 2, 2, 5, 4), num_heads=2)
    check(op, normal(2, 1, 8), *normal(2, 2, 2, 5, 4), num_heads=2, unidirectional=1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_rotary": 1, "scale": 0.3},
        {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 2},
        {"softcap": 1.5, "smooth_softmax": 1},
    ],
)
@pytest.mark.parametrize(
    ("tokens", "held", "lengths"),
    [(3, 0, [3, 3]), (1, 4, [5, 3]), (3, 2, [5]), (1, 8, [4, 6]), (3, 8, [3])],
    ids=["prompt", "next token", "next prompt", "roomy cache", "prompt in a roomy cache"],
)
def test_group_query_attention(check, options, tokens, held, lengths):
    batch = len(lengths)
    inputs = [normal(batch, tokens, 64), *normal(2, batch, tokens, 32), *normal(2, batch, 2, held, 16)]
    inputs += [int32(*lengths) - 1, np.array(max(lengths), np.int32)]
    inputs += list(normal(2, 9, 8)) if options.get("do_rotary") else []
    check("com.microsoft.GroupQueryAttention", *inputs, num_heads=4, kv_num_heads=2, outputs=3, **options)


def test_group_query_attention_of_packed_heads_with_every_extra(check):
    inputs = [normal(2, 1, 128), None, None, *normal(2, 2, 2, 4, 16), int32(4, 4), np.array(5, np.int32)]
    inputs += [*normal(2, 9, 8), np.array([[7], [2]]), normal(2, 4, 1, 5), normal(4)]
    check("com.microsoft.GroupQueryAttention", *inputs, num_heads=4, kv_num_heads=2, do_rotary=1, outputs=3)


def test_a_first_prompt_counts_on_from_its_first_position(check):
    inputs = [normal(2, 3, 64), *normal(2, 2, 3, 32), None, None, int32(2, 2), np.array(3, np.int32)]
    inputs += [*normal(2, 9, 8), np.array([[3, 1, 5], [0, 1, 2]])]
    check("com.microsoft.GroupQueryAttention", *inputs, num_heads=4, kv_num_heads=2, do_rotary=1, outputs=3)


@pytest.mark.parametrize("tokens", [1, 3, 5])
def test_group_query_attention_over_the_cache_of_another_layer(check, tokens):
    inputs = [normal(1, tokens, 64), *normal(2, 1, 0, 32), *normal(2, 1, 2, 5, 16), int32(4), np.array(5, np.int32)]
    inputs += list(normal(2, 9, 8))
    check("com.microsoft.GroupQueryAttention", *inputs, num_heads=4, kv_num_heads=2, do_rotary=1, outputs=3)


@pytest.mark.parametrize(
    ("activation", "parameters"), [("Relu", []), ("Tanh", []), ("LeakyRelu", [0.3]), ("HardSigmoid", [0.3, 0.4])]
)
def test_a_layer_with_its_activation(check, activation, parameters):
    image = normal(1, 4, 5, 5), normal(6, 2, 3, 3), normal(6), normal(1, 6, 2, 2)
    options = {"activation": activation, "activation_params": parameters or None}
    check("com.microsoft.FusedConv", *image, group=2, strides=[2, 2], **options)
    options = dict(zip(["activation", "activation_alpha", "activation_beta"], [activation, *parameters], strict=False))
    check("com.microsoft.FusedGemm", normal(2, 3), normal(4, 3), normal(4), transB=1, beta=0.5, **options)


def test_a_convolution_with_its_bounds(check):
    inputs = normal(1, 2, 5, 5), normal(3, 2, 3, 3)
    check("com.microsoft.FusedConv", *inputs, activation="Clip", activation_params=[-1.0, 2.0])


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


def test_a_product_with_its_transposes_and_factor(check):
    for flags in product([0, 1], repeat=4):
        options = dict(zip(["transA", "transB", "transBatchA", "transBatchB"], flags, strict=True))
        check("com.microsoft.FusedMatMul", normal(3, 3, 3, 3), normal(81).reshape(3, 3, 3, 3), alpha=0.3, **options)
    check("com.microsoft.FusedMatMul", normal(3), normal(2, 3), transA=1, transB=1)


@pytest.mark.parametrize("columns", [1, 5])
def test_integer_products_with_their_scales(check, columns):
    b, scale, zero = integers(np.uint8, 7, 5), abs(normal(columns)), integers(np.uint8, columns)
    a = integers(np.uint8, 2, 3, 7)
    check("com.microsoft.MatMulIntegerToFloat", a, b, np.float32([0.1]), scale, np.uint8([9]), zero, 99 * normal(5))
    check("com.microsoft.DynamicQuantizeMatMul", normal(2, 3, 7), b, scale, zero, normal(5))


@pytest.mark.parametrize("quant_type", [0, 1])
@pytest.mark.parametrize(("n", "k"), [(8, 32), (5, 7)])
def test_bitsandbytes_weights(check, quant_type, n, k):
    weights = Fixed(integers(np.uint8, (n * k + 1) // 2)), Fixed(normal(-(-n * k // 16)))
    options = {"K": k, "N": n, "block_size": 16, "quant_type": quant_type}
    check("com.microsoft.MatMulBnb4", normal(2, 3, k), *weights, tolerance=1e-6, **options)


def test_attention_with_its_projection(check):
    op, inputs = "com.microsoft.Attention", (normal(2, 3, 6), normal(6, 24), normal(24))
    mask = np.int32([[1, 1, 1, 1, 1], [0, 1, 1, 1, 1]])
    check(op, *inputs, np.int32([3, 2]), num_heads=2, qkv_hidden_sizes=[6, 6, 12])
    check(op, *inputs, np.int32([3, 2, 1, 0]), num_heads=2)
    check(op, *inputs, mask[:, :1], num_heads=2, mask_filter_value=-2.0)
    check(op, *inputs, mask[:, :3], None, normal(1, 2, 3, 3), num_heads=2, scale=0.2, mask_filter_value=-2.0)
    check(op, *inputs, mask, normal(2, 2, 2, 2, 4), num_heads=2, unidirectional=1, outputs=2)
    check(op, *inputs, None, normal(2, 2, 2, 0, 4), num_heads=2, unidirectional=1, outputs=2)


@pytest.mark.parametrize("columns", [(), (24,)])
def test_quantised_attention(check, columns):
    weight, scale = Fixed(integers(np.uint8, 8, 24)), Fixed(abs(normal(*columns)) / 99, np.float32)
    inputs = integers(np.uint8, 2, 3, 8), weight, normal(24), Fixed(0.01, np.float32), scale, int32(5, 4)
    zeros = Fixed(120, np.uint8), Fixed(integers(np.uint8, *columns))
    check("com.microsoft.QAttention", *inputs, *zeros, normal(2, 2, 2, 2, 4), num_heads=2, unidirectional=1, outputs=2)


def test_embeddings_with_their_normalisation(check):
    op, tokens = "com.microsoft.EmbedLayerNormalization", np.int32([[4, 0, 2], [1, 3, 0]])
    tables, affine = (normal(5, 8), normal(4, 8)), (normal(8), -normal(8))
    check(op, tokens, tokens % 2, *tables, normal(2, 8), *affine, np.sign(tokens), epsilon=0.1, outputs=3)
    check(op, tokens, None, *tables, None, *affine, None, np.int32([[3, 1, 0]]), outputs=2)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_operators_from_steps_to_steps(check, context, dtype):
    def steps(scale, zero):
        return Fixed(scale, np.float32), Fixed(zero, dtype)

    a, b = (integers(dtype, 2, 3, 5, 3), *steps(0.0213, 90)), (integers(dtype, 1, 3, 5, 3), *steps(0.0171, 7))
    result = steps(0.0377, 60)
    check("com.microsoft.QLinearAdd", *a, *b, *result)
    check("com.microsoft.QLinearMul", *a, *b, result[0])
    check("com.microsoft.QLinearSigmoid", *a, *result)
    check("com.microsoft.QLinearLeakyRelu", *a, *result, alpha=0.3)
    check("com.microsoft.QLinearConcat", *result, *a, *b, axis=0)
    check("com.microsoft.QLinearWhere", normal(5, 1) > 0, *a, *b, *result)
    for opset, scale in product([11, 13], [1 / 256, 0.0071]):
        model, inputs = one_node("com.microsoft.QLinearSoftmax", *a, *steps(scale, np.iinfo(dtype).min), axis=1)
        model.graph.node[0].attribute.append(helper.make_attribute("opset", opset))
        assert_matches_onnxruntime(context, model, inputs)
    for channels_last in (0, 1):
        check("com.microsoft.QLinearGlobalAveragePool", *a, *result, channels_last=channels_last)
        window = {"kernel_shape": [2, 3], "pads": [0, 1, 0, 1], "strides": [2, 1], "channels_last": channels_last}
        for counted, ceil_mode in product([0, 1], repeat=2):
            options = window | {"count_include_pad": counted, "ceil_mode": ceil_mode}
            check("com.microsoft.QLinearAveragePool", *a, *steps(0.03771, 60), **options)  # no mean is then a tie
    matrices = integers(dtype, 4, 3) // 4, *a[1:], integers(dtype, 2, 4) // 4, *steps([0.011, 0.023], [0, 3])
    for output in (result, ()):
        check("com.microsoft.QGemm", *matrices, int32(900, -700), *output, alpha=0.7, transA=1, transB=1)
