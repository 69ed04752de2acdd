"""What cannot be computed exactly is refused, with every node at fault named."""

import inspect
import re

import numpy as np
import onnx
import pytest

from harness.onnx_table import PAGE, current
from tests.onnx.small_models import Fixed, normal, one_node, parse
from webnn_py import NotSupportedError
from webnn_py.onnx import load
from webnn_py.onnx.operators import MAPPINGS


@pytest.fixture
def device_type():
    return "cpu"


def refusals(call):
    with pytest.raises(NotSupportedError) as caught:
        call()
    return dict(re.findall(r"^  node '(\w+)' \(.*?\): (.*)", str(caught.value), re.MULTILINE))


def test_load_names_every_node_at_once_even_behind_another(context):
    model = parse(
        """(float[N,100] x, int64 count, bool flag) => (float[] y) {
            [custom] a = com.example.Mystery(x)
            [attribute] b = Relu<leak=0.1>(a)
            [value] c = Gelu<approximate="sigmoid">(b)
            [fine] d = Neg(c)
            [positions] e = NonZero(d)
            sizes = ArgMax<keepdims=0>(x)
            [reshaped] f = Reshape(e, sizes)
            [noise] g = RandomNormalLike(f)
            [contributed] h = com.microsoft.QuickGelu<beta=1.0>(g)
            [extra] i = com.microsoft.Gelu(h, h)
            [wide] j = Cast<to=11>(i)
            [loop] y = Loop(count, flag, j) <body = body (int64 n, bool go, float[] s) => (bool on, float[] t) {
                on = Identity(go)
                [inner] t = Det(s)
            }>
            [unused] z = com.example.Mystery(x)
        }"""
    )
    assert refusals(lambda: load(model, context)) == {
        "custom": "unknown operator",
        "attribute": "unknown attribute 'leak'",
        "value": "attribute 'approximate' is 'sigmoid', but must be 'none' or 'tanh'",
        "positions": "the shape of its result depends on computed data",
        "reshaped": "its input 'sizes' depends on computed data, but must be known before the graph is built",
        "noise": "WebNN has no random numbers",
        "contributed": "attribute 'beta' is not supported",
        "extra": "input 1 ('h') is not supported",
        "wide": "WebNN has no type for float64",
        "inner": "this operator is not supported",
    }


def test_a_run_names_every_node_that_its_shapes_rule_out(context):
    model = load(
        parse(
            """(float[N] x) => (float[] a, float[] c) <int64[2] shape = {2, 2}, float[4] four = {1, 1, 1, 1}> {
                [square] a = Reshape(x, shape)
                [fourth] b = Mul(x, four)
                [behind] c = Neg(b)
            }"""
        ),
        context,
    )
    assert sorted(refusals(lambda: model.run({"x": [1, 2, 3]}))) == ["fourth", "square"]
    assert model.run({"x": [1, 2, 3, 4]})["c"].tolist() == [-1, -2, -3, -4]


@pytest.mark.parametrize(
    ("op", "inputs", "options", "reason"),
    [
        ("Mod", [normal(2), Fixed(np.float32(3))], {"fmod": 1}, "exact only by a constant power of two"),
        ("Dropout", [normal(2), np.array(0.5, np.float32), Fixed(True)], {}, "training mode"),
        ("Gemm", [normal(2, 0), normal(0, 2), normal(2)], {}, "no empty tensors"),
        ("Softmax", [Fixed(normal(2, 3, 4), np.float64)], {"opset": 11}, "no type for float64"),
        ("BatchNormalization", [Fixed(normal(2, 2), float), *[Fixed([1.0, 2.0])] * 4], {"opset": 11}, "float64"),
        (
            "com.microsoft.MatMulNBits",
            [normal(16), np.ones((1, 1, 8), np.uint8), normal(1), None, Fixed([1] * 16, np.int32)],
            {"K": 16, "N": 1, "block_size": 16},
            "a group from 0 to 0",
        ),
        ("BatchNormalization", [normal(2, 2), *normal(4, 2)], {"opset": 11, "outputs": 5}, "only 1 are supported"),
        (
            "AveragePool",
            [normal(1, 1, 6)],
            {"kernel_shape": [2], "strides": [2], "dilations": [2], "ceil_mode": 1, "count_include_pad": 1},
            "disagree on the divisor",
        ),
        (
            "com.microsoft.MultiHeadAttention",
            [normal(1, 3, 8), *normal(2, 1, 5, 8)],
            {"num_heads": 2, "unidirectional": 1},
            "not of the same tokens",
        ),
        (
            "com.microsoft.RotaryEmbedding",
            [normal(1, 3, 16), np.array([0]), *normal(2, 9, 4)],
            {"num_heads": 2, "rotary_embedding_dim": 4},
            "wider than rotary_embedding_dim",
        ),
        (
            "com.microsoft.DynamicQuantizeLSTM",
            [normal(3, 2, 1), *np.ones((2, 1, 1, 4), np.int8), *[None] * 5, *[normal(1), np.int8([0])] * 2],
            {"hidden_size": 1},
            "one sequence at a time",
        ),
    ],
)
def test_what_has_no_exact_form(context, op, inputs, options, reason):
    model, feeds = one_node(op, *inputs, **options)
    assert reason in refusals(lambda: load(model, context).run(feeds))["y0"]


@pytest.mark.parametrize(
    ("last", "total", "options", "reason"),
    [
        (5, 6, {}, "the total length is 6, but 2 tokens are cached and 1 are new"),
        (3, 3, {}, "holds the index 3, but what it indexes has 3 entries"),
        (2, 3, {"local_window_size": 0}, "no query sees a key"),
    ],
)
def test_lengths_that_do_not_fit_the_cache(context, last, total, options, reason):
    inputs = *normal(3, 1, 1, 8), *normal(2, 1, 1, 2, 8), np.int32([last]), np.array(total, np.int32)
    model, feeds = one_node("com.microsoft.GroupQueryAttention", *inputs, num_heads=1, kv_num_heads=1, **options)
    with pytest.raises((NotSupportedError, ValueError), match=reason):
        load(model, context).run(feeds)


def test_an_output_must_have_its_declared_type(context):
    model = parse("(float16[2] x) => (float16[2] y) { y = Cast<to=1>(x) }")
    with pytest.raises(NotSupportedError, match="output 'y': the model declares it as float16, but computes float32"):
        load(model, context).run({"x": [1, 2]})


def test_an_upgrade_that_would_change_a_result(context):
    with pytest.raises(NotSupportedError, match="from opset 6: the slopes of its PRelu"):
        load(one_node("PRelu", normal(1, 3, 3), normal(3), opset=6)[0], context)


@pytest.mark.parametrize("op", [op for op in MAPPINGS if onnx.defs.has(op)])
def test_a_mapping_takes_every_attribute_with_the_default_that_onnx_gives_it(op):
    parameters = max(MAPPINGS[op], key=lambda mapping: mapping.since).parameters
    for name, attribute in onnx.defs.get_schema(op).attributes.items():
        default = parameters[name].default
        assert (default is inspect.Parameter.empty) == attribute.required, name
        if attribute.default_value.name:
            value = np.array(onnx.helper.get_attribute_value(attribute.default_value))
            assert np.array_equal(np.array(default, value.dtype if value.dtype.kind == "S" else "f"), value), name


def test_the_documented_table_is_current():
    assert PAGE.read_text(encoding="utf-8") == current(), "run: python -m harness.onnx_table"
