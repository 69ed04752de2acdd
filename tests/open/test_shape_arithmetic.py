"""The host's values for a small node are the device's, and follow the sizes without pinning them."""

import pytest

from tests.graphs import context_on
from webnn_py import MLGraphBuilder, MLOperand
from webnn_py.ir.movement import concat, iota, scalar
from webnn_py.ir.shape_arithmetic import values_of
from webnn_py.ir.sizes import Assumptions, Size, expression_of


def shape(builder, *sizes):
    node = concat([scalar(size, "int64", [1]) for size in sizes], 0)
    return MLOperand(node, builder.internal.owner, True)


def floats(b, s):
    return b.cast(s, "float32")


STAY_OPEN = {
    "integers": lambda b, s: b.div(abs(1 - s * s), s) + b.div(-s, shape(b, 2)) + s**2,
    "choices": lambda b, s: b.where(s == -1, s * 0, b.min(s, s * 0 + 1000)),
    "moves": lambda b, s: b.pad(b.transpose(b.tile(b.reshape(b.reverse(s), [1, 3]), [2, 1])), [1, 0], [0, 1], value=7),
    "gather": lambda b, s: b.gather(b.concat([b.reshape(s, [3, 1])] * 2, 1), shape(b, -1, 0), axis=0),
    "scatter": lambda b, s: b.scatter_elements(s, shape(b, 1), b.slice(s, [2], [1])),
    "reductions": lambda b, s: b.cumulative_sum(s, 0) + b.reduce_product(s),
    "scaling": lambda b, s: b.cast(b.floor(floats(b, s) * 1.5 + 0.25), "int32"),
    "dividing": lambda b, s: b.cast(b.ceil(floats(b, s) / 3), "int64") + b.cast(floats(b, s) / 7, "int64"),
}
PIN = {
    "root": lambda b, s: b.sqrt(floats(b, s)),
    "inexact": lambda b, s: b.cast(floats(b, s) * 0.7, "int32"),
    "rounded twice": lambda b, s: floats(b, s) / 3 * 5,
    "wrapping": lambda b, s: b.cast(s * 50, "int8"),
}


@pytest.mark.parametrize("name", STAY_OPEN | PIN)
def test_the_values_are_the_devices(name):
    compose, context, assumptions = (STAY_OPEN | PIN)[name], context_on("numpy"), Assumptions({"n": 10, "m": 7})
    builder = MLGraphBuilder(context)
    result = compose(builder, shape(builder, assumptions.size("n", 2), 4, assumptions.size("m", 2)))
    values = values_of(result.node, lambda _: None)
    for sizes in [assumptions.at_hand, *([{"n": 21, "m": 3}] if name in STAY_OPEN else [])]:
        assert all(condition.holds(sizes) for condition in assumptions.conditions)
        builder = MLGraphBuilder(context)
        graph = builder.build({"y": compose(builder, builder.input("s", data_type="int64", shape=[3]))})
        wanted = context.compute(graph, {"s": [sizes["n"], 4, sizes["m"]]})["y"].ravel().tolist()
        assert [expression_of(x).evaluate(sizes) if isinstance(x, Size) else x for x in values] == wanted


def test_data_and_large_nodes_have_no_values_and_constants_are_read():
    builder = MLGraphBuilder(context_on("numpy"))
    constant = builder.constant([1, 2], data_type="int32")
    assert values_of((constant + builder.input("x", data_type="int32", shape=[2])).node, lambda _: [1, 2]) is None
    assert values_of(iota([5000]), lambda _: None) is None
    assert values_of((constant * 2).node, lambda _: None) is None
    assert values_of((constant * 2).node, lambda _: [1, 2]) == [2, 4]
