"""The keywords of `constant`, and which constants a context holds only once."""

import numpy as np
import pytest

import webnn_py as webnn
from tests.graphs import build

WEIGHTS = np.arange(2048, dtype=np.float32)


@pytest.fixture
def builder():
    return webnn.MLGraphBuilder(webnn.ml.create_context(device_type="cpu"))


@pytest.mark.parametrize("shape", [[7], [2, 1, 3], []])
def test_a_number_fills_the_shape_that_is_asked_for(each_context, shape):
    builder = webnn.MLGraphBuilder(each_context)
    graph = builder.build({"y": builder.identity(builder.constant("float32", 2, shape=shape))})
    np.testing.assert_array_equal(each_context.compute(graph, {})["y"], np.full(shape, 2, np.float32), strict=True)


@pytest.mark.parametrize("keywords", [{"shape": [3, 2]}, {"shape": []}, {"data_type": "int32"}], ids=str)
def test_keywords_that_contradict_a_tensor_are_refused(keywords):
    context = webnn.ml.create_context(device_type="cpu")
    tensor, builder = context.create_constant_tensor(np.ones((2, 3), np.float32)), webnn.MLGraphBuilder(context)
    with pytest.raises(TypeError, match=r"but the constant is float32"):
        builder.constant(tensor, **keywords)
    assert builder.constant(tensor, data_type="float32", shape=[2, 3]).shape == (2, 3)


def test_a_number_cannot_have_two_types(builder):
    with pytest.raises(TypeError, match="data_type and shape say int32"):
        builder.constant("float32", 2, data_type="int32")


@pytest.mark.parametrize(("data_type", "value"), [("int4", -2), ("uint4", 1)])
def test_a_number_cannot_have_four_bits(builder, data_type, value):
    with pytest.raises(TypeError, match=f"constant: .*{data_type}"):
        builder.constant(data_type, value)


def adding(context, weights):
    return build(context, lambda b, x: b.add(x, b.constant(weights)), weights)


def test_equal_constants_are_held_once_and_until_the_last_graph_goes(each_context):
    first, second = (adding(each_context, WEIGHTS.copy()) for _ in range(2))
    assert each_context.memory_usage().constants == WEIGHTS.nbytes
    first.destroy()
    np.testing.assert_array_equal(each_context.compute(second, {"x0": WEIGHTS})["y"], 2 * WEIGHTS)
    second.destroy()
    assert each_context.memory_usage().constants == 0


@pytest.mark.parametrize("position", [0, 1001, -1])
def test_constants_that_differ_in_one_bit_are_told_apart(each_context, position):
    other = WEIGHTS.copy()
    other[position] *= -1  # which at 0 leaves an equal number
    graphs = [adding(each_context, weights) for weights in (WEIGHTS, other)]
    assert each_context.memory_usage().constants == 2 * WEIGHTS.nbytes
    np.testing.assert_array_equal(each_context.compute(graphs[1], {"x0": 0 * other})["y"], other)


def test_the_same_bytes_in_another_shape_or_type_keep_their_own_meaning(each_context):
    views = [WEIGHTS.reshape(32, 64), WEIGHTS.reshape(64, 32), WEIGHTS.view(np.int32).reshape(32, 64)]
    graphs = []
    for view in views:
        builder = webnn.MLGraphBuilder(each_context)
        graphs.append(builder.build({"y": builder.neg(builder.transpose(builder.constant(view)))}))
    for graph, view in zip(graphs, views, strict=True):
        np.testing.assert_array_equal(each_context.compute(graph, {})["y"], -view.T, strict=True)


def test_graphs_share_their_scratch_and_keep_their_results_apart(each_context):
    def sums(factor):
        return build(each_context, lambda b, x: b.cumulative_sum(b.cumulative_sum(b.linear(x, alpha=factor), 0), 0), x)

    x = np.ones(512, np.float32)
    graphs = [sums(1)]
    alone = each_context.memory_usage().pooled
    graphs.append(sums(2))
    assert each_context.memory_usage().pooled == alone > 0
    found = [each_context.compute(graph, {"x0": x})["y"][-1] for graph in graphs * 2]
    assert found == [512 * 513 / 2, 512 * 513] * 2


def test_a_small_graph_does_not_keep_the_scratch_of_a_large_one(each_context):
    def sums(size):
        return build(each_context, lambda b, x: b.cumulative_sum(b.cumulative_sum(x, 0), 1), np.ones((size, size), "f"))

    large, small = sums(512), sums(4)
    assert each_context.memory_usage().pooled >= 4 * 512**2
    large.destroy()
    assert each_context.memory_usage().pooled < 1024
    assert each_context.compute(small, {"x0": np.ones((4, 4), "f")})["y"][-1, -1] == 16
