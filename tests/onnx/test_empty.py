"""Empty tensors, which ONNX has and WebNN does not."""

import numpy as np
import pytest

from tests.onnx.small_models import Fixed, assert_matches_onnxruntime, integers, normal, one_node, parse
from webnn_py import NotSupportedError
from webnn_py.onnx import load

WEIGHTS = Fixed(integers(np.uint8, 70, 2, 8)), Fixed(normal(70, 2))


@pytest.fixture
def device_type():
    return "cpu"


@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        ("GlobalAveragePool", [normal(0, 3, 4, 4)], {}),
        ("MaxPool", [normal(0, 3, 5, 5)], {"kernel_shape": [2, 2], "strides": [2, 2], "outputs": 2}),
        ("ConvTranspose", [normal(0, 4, 3), normal(4, 3, 2)], {"group": 2, "strides": [2]}),
        ("Resize", [normal(0, 1, 2, 3), None, Fixed([1, 1, 2, 1.5], np.float32)], {}),
        ("Softmax", [normal(2, 0, 3)], {"opset": 11}),
        ("DynamicQuantizeLinear", [normal(0, 3)], {"outputs": 3}),
        ("com.microsoft.MatMulNBits", [normal(2, 0, 32), *WEIGHTS], {"K": 32, "N": 70, "block_size": 16}),
        ("com.microsoft.SkipLayerNormalization", [*normal(2, 0, 3, 4), normal(4)], {}),
        ("com.microsoft.MultiHeadAttention", normal(3, 0, 3, 4), {"num_heads": 2}),
        ("Pad", [normal(1, 2), Fixed([-1, 1, 0, 1]), normal()], {}),
        ("Resize", [normal(1, 1, 1, 3), None, Fixed([1, 1, 0.5, 2], np.float32)], {"mode": "linear"}),
    ],
)
def test_an_empty_result(context, op, inputs, options):
    assert_matches_onnxruntime(context, *one_node(op, *inputs, **options))


def test_an_empty_batch_is_split_into_heads_of_a_number_that_is_left_open(context):
    text = "(float[N,5,6] x) => (float[N,5,?,2] y) <int64[4] to = {0, 5, -1, 2}> { y = Reshape(x, to) }"
    assert load(parse(text), context).run({"x": normal(0, 5, 6)})["y"].shape == (0, 5, 3, 2)


def test_an_empty_batch_leaves_the_weights_for_the_next(context):
    model = parse(
        "(float[N,32] x) => (float[N,70] y) { y = com.microsoft.MatMulNBits<K=32, N=70, block_size=16>(x, w, s) }",
        w=WEIGHTS[0].array,
        s=WEIGHTS[1].array,
    )
    assert_matches_onnxruntime(context, model, *({"x": normal(batch, 32)} for batch in (0, 2, 0, 3)))


@pytest.mark.parametrize("op", ["GlobalMaxPool", "ArgMax"])
def test_nothing_has_no_largest(context, op):
    model, feeds = one_node(op, normal(2, 3, 0), **({"axis": 2} if op == "ArgMax" else {}))
    with pytest.raises(NotSupportedError, match=rf"'y0' \({op}\): one of its inputs is empty but its result is not"):
        load(model, context).run(feeds)
