import gc

import numpy as np
import pytest

import webnn_py as webnn
from tests.graphs import build

VECTOR = {"data_type": "float32", "shape": [1000]}


def test_a_builder_builds_once_and_then_holds_no_constants(context):
    builder = webnn.MLGraphBuilder(context)
    x, weight = builder.input("x", **VECTOR), builder.constant(np.ones(1000, np.float32))
    y = builder.add(x, weight)
    graph = builder.build({"y": y})
    for call in (lambda: builder.build({"y": y}), lambda: builder.relu(x), lambda: builder.input("z", **VECTOR)):
        with pytest.raises(webnn.InvalidStateError, match="already built"):
            call()
    assert context.memory_usage().constants == 4000
    graph.destroy()
    assert context.memory_usage() == (0, 0, 0)  # though the builder and its operands are still here


def test_a_build_that_fails_validation_leaves_the_builder_usable(context):
    builder = webnn.MLGraphBuilder(context)
    x, twin = builder.input("x", **VECTOR), builder.input("x", **VECTOR)
    refusals = [
        ({}, "at least one"),
        ({"y": x}, "is an input or a constant"),
        ({"": builder.neg(x)}, "must not be empty"),
        ({"y": builder.add(x, twin)}, "both named 'x'"),
    ]
    for outputs, cause in refusals:
        with pytest.raises(TypeError, match=cause):
            builder.build(outputs)
    result = context.compute(builder.build({"y": builder.neg(x)}), {"x": np.ones(1000, np.float32)})
    assert (result["y"] == -1).all()


def test_constant_copies_at_the_call(context):
    builder, data = webnn.MLGraphBuilder(context), np.arange(4, dtype=np.int32)
    constant = builder.constant(data)
    data[:] = 0
    assert context.compute(builder.build({"y": builder.identity(constant)}), {})["y"].tolist() == [0, 1, 2, 3]


def test_unused_inputs_and_constants_cost_nothing_and_may_be_bound(context):
    builder = webnn.MLGraphBuilder(context)
    builder.relu(builder.constant(np.ones(10**6, np.float32)))
    builder.input("spare", **VECTOR)
    graph = builder.build({"y": builder.neg(builder.input("x", **VECTOR))})
    assert context.memory_usage().constants == 0
    x, spare, y = (context.create_tensor(**VECTOR, readable=True) for _ in range(3))
    context.dispatch(graph, {"x": x}, {"y": y})
    context.dispatch(graph, {"x": x, "spare": spare}, {"y": y})
    assert np.signbit(context.read_tensor(y)).all()


def test_one_operand_may_be_two_outputs(context):
    builder = webnn.MLGraphBuilder(context)
    y = builder.neg(builder.input("x", data_type="int8", shape=[3]))
    result = context.compute(builder.build({"a": y, "b": y}), {"x": [1, 2, 3]})
    assert result["a"].tolist() == result["b"].tolist() == [-1, -2, -3]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, r"filter has 4 input channels, but input has 3 \(groups = 1\)"),
        ({"groups": -1}, "groups must be an integer from 0"),
        ({"input_layout": "chw"}, "input_layout must be one of nchw, nhwc"),
        ({"strides": 2}, "strides must be a sequence"),
        ({"bias": np.zeros(2)}, "bias must be an MLOperand, not ndarray"),
        ({"stride": [1, 1]}, "got an unexpected keyword argument 'stride'"),
    ],
)
def test_an_error_names_the_label_the_operator_and_the_cause(options, cause):
    image, weights = np.zeros((1, 3, 8, 8), np.float32), np.zeros((2, 4, 3, 3), np.float32)
    with pytest.raises(TypeError, match=rf"^\[stem\] conv2d: {cause}"):
        build(
            webnn.ml.create_context(device_type="cpu"),
            lambda builder, x, w: builder.conv2d(x, w, label="stem", **options),
            image,
            weights,
        )


def test_names_and_labels_stay_text(context):
    text = "*/ }\n@compute fn main() {{0}} \x00 '\"\\"
    builder = webnn.MLGraphBuilder(context)
    graph = builder.build({text: builder.neg(builder.input(text, data_type="int32", shape=[1]), label=text)})
    assert context.compute(graph, {text: [5]})[text].tolist() == [-5]
    assert all("\n" not in name for kernel in graph.inspect() for name in kernel.operators)


@pytest.mark.parametrize("running", [True, False])
def test_a_build_leaves_the_cycle_collector_as_it_found_it(context, running):
    (gc.enable if running else gc.disable)()
    try:
        build(context, lambda builder, x: builder.relu(x), np.ones(4, np.float32))
        assert gc.isenabled() == running
    finally:
        gc.enable()
