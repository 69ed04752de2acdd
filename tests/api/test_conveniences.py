"""What a Python user expects beyond the IDL: NumPy's types, descriptions, `with`, and errors in Python's names."""

import array
import asyncio
import json

import numpy as np
import pytest

import webnn_py as webnn
from tests.graphs import gpu_context
from webnn_py.bridge.messages import encode_error

PAIR = np.array([1, -2], np.float32)


def in_a_page(error):
    return json.loads(encode_error(error))["message"]


def negation(context):
    builder = webnn.MLGraphBuilder(context)
    builder.input("unused", data_type="int8", shape=[1])
    return builder.build({"y": builder.neg(builder.input("x", data_type="float32", shape=[2]), label="flip")})


def test_a_graph_describes_its_inputs_and_outputs(context):
    graph = negation(context)
    assert graph.inputs == {"x": webnn.Descriptor("float32", (2,))}
    assert (graph.outputs["y"].data_type, graph.outputs["y"].shape) == ("float32", (2,))
    with pytest.raises(TypeError):
        graph.inputs["z"] = graph.inputs["x"]


@pytest.mark.parametrize("kind", [np.int64, np.dtype("int64")])
def test_a_numpy_type_is_a_data_type(context, kind):
    builder = webnn.MLGraphBuilder(context)
    x = builder.input("x", data_type=np.float32, shape=[2])
    made = [
        builder.cast(x, kind),
        builder.arg_max(x, 0, output_data_type=kind),
        builder.constant(kind, 3),
        builder.constant([1, 2], data_type=kind),
        context.create_tensor(data_type=kind, shape=[1]),
        context.create_constant_tensor([1], data_type=kind),
    ]
    assert [repr(each.data_type) for each in made] == ["'int64'"] * 6
    with pytest.raises(TypeError, match=r"data_type must be one of .* not 'float64'"):
        builder.cast(x, np.float64)


@pytest.mark.parametrize(
    "data", [PAIR, PAIR.astype(">f4"), np.repeat(PAIR, 2)[::2], [1, -2], PAIR.tobytes(), array.array("f", PAIR)]
)
def test_constant_takes_what_compute_takes(context, data):
    builder = webnn.MLGraphBuilder(context)
    described = {"data_type": "float32", "shape": [2]} if isinstance(data, list | bytes) else {}
    y = builder.constant(data, **described) + builder.input("x", data_type="float32", shape=[2])
    assert context.compute(builder.build({"y": y}), {"x": data})["y"].tolist() == [2, -4]


def test_numpy_reads_a_readable_tensor(context):
    tensor = context.create_tensor(data_type="float32", shape=[2], readable=True, writable=True)
    context.write_tensor(tensor, PAIR)
    np.testing.assert_array_equal(np.asarray(tensor), PAIR, strict=True)
    assert np.asarray(tensor, np.int8).tolist() == [1, -2]
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(tensor, copy=False)
    with pytest.raises(TypeError, match="not created readable"):
        np.asarray(context.create_tensor(data_type="float32", shape=[2]))
    with pytest.raises(TypeError, match="numbers or bytes, not <MLTensor"):
        context.compute(negation(context), {"x": tensor})


def test_objects_describe_themselves_and_a_with_block_destroys_a_context():
    with webnn.ml.create_context(device_type="cpu") as context:
        builder = webnn.MLGraphBuilder(context)
        x = builder.input("x", data_type="float32", shape=[2])
        tensor = context.create_tensor(data_type="int8", shape=[3], readable=True)
        assert list(map(repr, [x, x > 0, builder, negation(context), tensor])) == [
            "<MLOperand 'x' float32 [2]>",
            "<MLOperand uint8 [2]>",
            "<MLGraphBuilder inputs=['x'] operators=1>",
            "<MLGraph {'x': float32 [2]} -> {'y': float32 [2]}>",
            "<MLTensor int8 [3], readable>",
        ]
    assert context.lost.done()
    assert repr(context) == f"<MLContext numpy on {context.backend_info.adapter}, lost>"
    with pytest.raises(webnn.InvalidStateError):
        np.asarray(tensor)


def test_a_profile_from_arrays_is_a_list_that_prints_as_a_table(context):
    graph = negation(context)
    for profile in context.profile(graph, {"x": PAIR}), asyncio.run(context.profile_async(graph, {"x": PAIR})):
        assert isinstance(profile, list)
        assert [type(seconds) for seconds in profile] == [float] * len(graph.inspect())
        header, row, *_, total = str(profile).splitlines()
        assert header.split() == ["ms", "share", "kernel", "operators"]
        assert row.endswith("[flip] neg")
        assert total.split() == [f"{sum(profile) * 1000:.3f}", "total"]
    with pytest.raises(TypeError, match="profile: input 'x' is missing"):
        context.profile(graph, {})


def test_an_error_has_the_names_of_python_and_for_a_page_those_of_the_idl(context):
    builder = webnn.MLGraphBuilder(context)
    x = builder.input("x", data_type="float32", shape=[1, 1, 2, 2])
    with pytest.raises(TypeError) as caught:
        builder.conv_transpose2d(x, x, input_layout="my_way", label="up_1] a_b: it's")
    cause = "must be one of nchw, nhwc, not 'my_way'"
    assert str(caught.value) == f"[up_1] a_b: it's] conv_transpose2d: input_layout {cause}"
    assert f"[up_1] a_b: it's] convTranspose2d: inputLayout {cause}" == in_a_page(caught.value)


def test_a_refusal_of_the_compiler_is_respelled_too():
    with gpu_context(max_buffer_bytes=16) as context:
        builder = webnn.MLGraphBuilder(context)
        y = builder.cumulative_sum(builder.input("x", data_type="float32", shape=[64]), 0, label="my_sum] a: b")
        with pytest.raises(webnn.NotSupportedError, match=r"^build: \[my_sum\] a: b\] cumulative_sum: ") as caught:
            builder.build({"y": y})
    assert in_a_page(caught.value) == str(caught.value).replace("cumulative_sum", "cumulativeSum")
