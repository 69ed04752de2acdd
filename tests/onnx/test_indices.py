"""An index past its table is an error that names the node, wherever the index came from."""

import numpy as np
import onnx
import pytest

from tests.onnx.small_models import Fixed, integers, normal, one_node, parse
from webnn_py.onnx import load

TABLE = np.float32([10, 20, 30])

# An operator, its inputs with None for the indices, its attributes, indices that just fit, and some that do not.
CASES = [
    ("Gather", [normal(3), None], {}, [2, -3], [[3, 0], [0, -4], [2**32, 0]]),
    ("GatherElements", [normal(3), None], {}, [2, -3], [[3, 0]]),
    ("GatherND", [normal(9, 4), None], {}, [[8, -4]], [[[0, 4]], [[-10, 0]]]),
    ("ScatterElements", [normal(3), None, normal(2)], {"reduction": "add"}, [2, -3], [[0, 3]]),
    ("ScatterND", [normal(9, 4), None, normal(1)], {}, [[8, 3]], [[[0, -5]]]),
    ("ReverseSequence", [normal(3, 2), None], {}, [3, 1], [[3, 4], [-1, 1]]),
    ("TensorScatter", [normal(1, 5, 2), normal(1, 2, 2), None], {"opset": 24}, [3], [[4], [-1]]),
    (
        "com.microsoft.GatherBlockQuantized",
        [Fixed(integers(np.uint8, 10, 16)), None, Fixed(normal(10, 2))],
        {"block_size": 16},
        [9],
        [[10], [-11]],
    ),
]


@pytest.mark.parametrize("computed", [False, True], ids=["input", "computed"])
@pytest.mark.parametrize(("op", "inputs", "options", "good", "faults"), CASES, ids=[case[0] for case in CASES])
def test_every_indexing_operator_refuses_and_the_next_run_works(context, op, inputs, options, good, faults, computed):
    name = f"x{[x is None for x in inputs].index(True)}"
    proto, feeds = one_node(op, *(np.int64(good) if x is None else x for x in inputs), **options)
    if computed:
        proto.graph.node[0].input[int(name[1:])] = "computed"
        proto.graph.node.append(onnx.helper.make_node("Max", [name, name], ["computed"]))
    model = load(proto, context)
    first = model.run(feeds)
    assert list(first) == ["y0"]
    for indices in faults:
        with pytest.raises(ValueError, match=r"node 'y0': .*(index|length|start)"):
            model.run(feeds | {name: indices})
    np.testing.assert_array_equal(model.run(feeds)["y0"], first["y0"])


def test_an_input_is_checked_on_the_host_which_tells_the_value(context):
    model = load(parse("(int64[2] ids) => (float[2] y) { [pick] y = Gather(table, ids) }", table=TABLE), context)
    with pytest.raises(ValueError, match="'pick': input 'ids' holds the index 3, but what it indexes has 3 entries"):
        model.run({"ids": [0, 3]})
    assert list(model.prepare({"ids": [0, 0]}).outputs) == ["y"]


def test_the_length_of_a_recurrence(context):
    model, arrays = one_node("RNN", normal(3, 1, 2), normal(1, 2, 2), normal(1, 2, 2), None, np.int32([-1]))
    with pytest.raises(ValueError, match="input 'x4' holds the length -1"):
        load(model, context).run(arrays)


@pytest.mark.parametrize("size", [3, 2000])
def test_positions_that_follow_from_a_shape_cost_the_device_nothing(context, size):
    text = """(float[N] x) => (float[N] y) <int64 zero = {0}, int64 one = {1}> {
        length = Size(x)
        counted = Range(zero, length, one)
        positions = Abs(counted)
        [place] places = Gather(table, positions)
        y = Add(x, places)
    }"""
    model = load(parse(text, table=normal(size)), context)
    with pytest.raises(ValueError, match=f"'place': a constant holds the index {size}, but"):
        model.run({"x": normal(size + 1)})
    assert list(model.prepare({"x": normal(size)}).outputs) == ["y"]


def test_the_first_node_at_fault_is_named(each_context):
    text = """(int64[2] a, int64[2] b) => (float[2] y) {
        i = Neg(a)
        [first] picked = Gather(steps, i)
        j = Add(picked, b)
        [second] y = Gather(table, j)
    }"""
    model = load(parse(text, steps=np.arange(2), table=TABLE), each_context)
    for a, b, node in [(5, 0, "first"), (0, 5, "second"), (5, 5, "first")]:
        with pytest.raises(ValueError, match=f"node '{node}': its index is out of range"):
            model.run({"a": [0, a], "b": [0, b]})


@pytest.mark.parametrize("node", ["SequenceAt(items, at)", "SequenceErase(items, at)", "SequenceInsert(items, x, at)"])
def test_a_position_in_a_sequence(context, node):
    last = "Identity(z)" if "At" in node else "ConcatFromSequence<axis=0>(z)"
    text = f"(float[1] x, int64 at) => (float[?] y) {{ items = SequenceConstruct(x, x)  z = {node}  y = {last} }}"
    with pytest.raises(ValueError, match="node 'z': its position holds the index 3"):
        load(parse(text), context).run({"x": [1], "at": 3})
