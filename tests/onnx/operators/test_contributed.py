"""The operators that onnxruntime adds to ONNX, against onnxruntime."""

from itertools import product

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.onnx.small_models import (
    Fixed,
    assert_matches_onnxruntime,
    assert_same,
    int32,
    integers,
    normal,
    one_node,
    reference,
)
from webnn_py.onnx import load

INT4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)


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


@pytest.mark.parametrize(("bits", "depth"), [(4, 64), (4, 96), (4, 70), (8, 64), (2, 96)])
@pytest.mark.parametrize("zeros", ["none", "packed"])
def test_matmul_n_bits(check, bits, depth, zeros):
    blocks = -(-depth // 32)
    weights = Fixed(integers(np.uint8, 6, blocks, 4 * bits)), Fixed(normal(6 * blocks))
    zeros = Fixed(integers(np.uint8, 6 * -(-blocks * bits // 8))) if zeros == "packed" else None
    inputs = normal(2, 3, depth), *weights, zeros, None, Fixed(normal(6))
    check("com.microsoft.MatMulNBits", *inputs, K=depth, N=6, bits=bits, block_size=32)


@pytest.mark.parametrize(("rows", "depth", "block"), [(1, 64, 32), (9, 70, 16), (5, 256, 128)])
def test_matmul_n_bits_rounds_its_input_to_int8_only_if_asked(check, rows, depth, block):
    blocks = -(-depth // block)
    weights = Fixed(integers(np.uint8, 8, blocks, block // 2)), Fixed(normal(8 * blocks))
    x = normal(rows, depth) * (np.arange(depth) >= 32)  # A block of zeros has no scale.
    for level in 0, 4:
        check("com.microsoft.MatMulNBits", x, *weights, K=depth, N=8, block_size=block, accuracy_level=level)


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


@pytest.mark.parametrize("in_order", [False, True])
@pytest.mark.parametrize("zero_points", ["none", "floats", "packed"])
def test_columns_that_gptq_has_regrouped(context, in_order, zero_points):
    """With g_idx, onnxruntime ignores packed zero points. So it is given the same ones as floats."""
    groups = np.arange(40) if in_order else np.random.default_rng(0).permutation(40)
    packed = integers(np.uint8, 5, 2)
    floats = np.float32(np.stack([packed & 15, packed >> 4], -1).reshape(5, 4)[:, :3])

    def regrouped(zeros):
        weights = Fixed(integers(np.uint8, 5, 3, 8)), Fixed(normal(5, 3)), zeros, Fixed(groups // 16, np.int32)
        return one_node("com.microsoft.MatMulNBits", normal(2, 40), *weights, K=40, N=5, block_size=16)

    model, inputs = regrouped({"none": None, "floats": Fixed(floats), "packed": Fixed(packed)}[zero_points])
    wanted = reference(regrouped(None if zero_points == "none" else Fixed(floats))[0])(inputs)
    assert_same(load(model, context).run(inputs), wanted)
