import numpy as np
import pytest

import webnn_py as webnn
from tests.graphs import build

WEIGHT = np.random.default_rng(0).normal(size=(256, 192)).astype(np.float32)


def dense(context, weight, rows):
    """Use the weight transposed, which a backend may want to repack."""
    x = np.ones((rows, 192), weight.data_type)
    return build(context, lambda builder, x: builder.gemm(x, builder.constant(weight), b_transpose=True), x), {"x0": x}


@pytest.mark.parametrize("data_type", ["float32", "float16"])
def test_graphs_share_a_constant_tensor_and_its_repacked_form(context, data_type):
    weight = context.create_constant_tensor(WEIGHT.astype(data_type))
    assert context.memory_usage().constants == WEIGHT.astype(data_type).nbytes
    first = dense(context, weight, 32)
    held = context.memory_usage().constants
    second = dense(context, weight, 1)
    assert context.memory_usage().constants == held

    weight.destroy()
    for graph, inputs in first, second:
        assert context.memory_usage().constants > 0
        np.testing.assert_allclose(context.compute(graph, inputs)["y"][0], WEIGHT.sum(1), atol=0.05)
        graph.destroy()
    assert context.memory_usage().constants == 0


def test_a_constant_tensor_is_used_without_a_copy(context):
    weight = context.create_constant_tensor(WEIGHT)
    graph = build(context, lambda builder, x: builder.add(x, builder.constant(weight)), WEIGHT)
    assert context.memory_usage().constants == WEIGHT.nbytes
    np.testing.assert_array_equal(context.compute(graph, {"x0": WEIGHT})["y"], 2 * WEIGHT)


def test_a_constant_tensor_cannot_be_read_written_or_bound(context):
    weight = context.create_constant_tensor(WEIGHT)
    other = context.create_tensor(data_type="float32", shape=WEIGHT.shape)
    graph = build(context, lambda builder, x: builder.neg(x), WEIGHT)
    refusals = [
        (lambda: context.read_tensor(weight), "not created readable"),
        (lambda: context.write_tensor(weight, WEIGHT), "not created writable"),
        (lambda: context.dispatch(graph, {"x0": weight}, {"y": other}), "is a constant tensor"),
        (lambda: context.dispatch(graph, {"x0": other}, {"y": weight}), "is a constant tensor"),
        (lambda: webnn.MLGraphBuilder(context).constant(other), "not created constant"),
    ]
    for call, cause in refusals:
        with pytest.raises(TypeError, match=cause):
            call()


def test_a_constant_tensor_must_last_until_the_build(context):
    weight, builder = context.create_constant_tensor(WEIGHT), webnn.MLGraphBuilder(context)
    y = builder.neg(builder.constant(weight))
    weight.destroy()
    with pytest.raises(TypeError, match="constant tensor is destroyed"):
        builder.build({"y": y})
