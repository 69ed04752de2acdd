"""Models from before opset 11 give onnxruntime's results, or a refusal in words."""

import pytest

from tests.onnx.small_models import Fixed, assert_matches_onnxruntime, assert_same, normal, one_node, parse, reference
from webnn_py import NotSupportedError
from webnn_py.onnx import load

IMAGE = normal(2, 3, 5, 6)


def statistics(*shape):
    return [Fixed(abs(each) + 0.5) for each in normal(4, *shape)]


@pytest.mark.parametrize(
    ("op", "others", "attributes"),
    [
        ("Add", [Fixed(normal(6))], {}),
        ("Affine", [], {"alpha": 2.0, "beta": -0.5}),
        ("BatchNormalization", statistics(3, 5, 6), {"spatial": 0}),
        ("Crop", [], {"border": [1, 2, 3, 0]}),
        ("Crop", [], {"border": [2, 1, 0, 0], "scale": [2, 3]}),
        ("DynamicSlice", [Fixed([1, -4]), Fixed([9, -1]), Fixed([1, 3])], {}),
        ("ImageScaler", [], {"scale": 0.5, "bias": [1.0, 2.0, -3.0]}),
        ("MeanVarianceNormalization", [], {}),
        ("ParametricSoftplus", [], {"alpha": 2.0, "beta": -0.5}),
        ("Scale", [], {"scale": 3.0}),
        ("ScaledTanh", [], {"alpha": 2.0, "beta": -0.5}),
        ("ThresholdedRelu", [], {"alpha": 0.25}),
    ],
)
def test_a_node_of_ir_version_3_whose_weights_are_no_inputs(context, op, others, attributes):
    model, inputs = one_node(op, IMAGE, *others, opset=8, **attributes)
    model.ir_version = 3
    before = model.SerializeToString()
    assert_matches_onnxruntime(context, model, inputs)
    assert model.SerializeToString() == before


def test_spatial_0_with_statistics_for_each_channel_as_mxnet_writes_it(context):
    model, inputs = one_node("BatchNormalization", IMAGE, *statistics(3), opset=7, spatial=0)
    plain, _ = one_node("BatchNormalization", IMAGE, *statistics(3), opset=7)
    assert_same(load(model, context).run(inputs), reference(plain)(inputs))


def test_the_nodes_after_a_retired_one_are_upgraded(context):
    text = """(float[2,3,5,6] x) => (float[2,3,5,6] y) {
        z = ImageScaler<scale=2.0, bias=[1.0, 0.0, 1.0]>(x)
        y = Clip<min=0.5>(z)
    }"""
    assert_matches_onnxruntime(context, parse(text, 8), {"x": IMAGE})


@pytest.mark.parametrize(
    ("body", "opset", "cause"),
    [
        ("y = GRUUnit(x)", 8, r"\(GRUUnit\): unknown operator"),
        ("y = Add<broadcast=1>(x, x)", 6, "from opset 6: N Dimension is a param"),
        ("y = Split(x)", 1, "from opset 1: it has no rule for Split"),
        ("y = Crop<border=[0,4,0,4]>(x)", 8, "do not fit"),
    ],
)
def test_a_refusal_is_in_words(context, body, opset, cause):
    with pytest.raises((NotSupportedError, ValueError), match=cause) as refusal:
        load(parse(f"(float[N,3,5,6] x) => (float[N,3,5,6] y) {{ {body} }}", opset), context).run({"x": IMAGE})
    assert "Assertion" not in str(refusal.value)
