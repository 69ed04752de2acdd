"""What a builder says of named dimensions before there are sizes."""

import numpy as np
import pytest

import webnn_py as webnn
from tests.graphs import context_on
from webnn_py import core
from webnn_py.opsets.transformer import TransformerBuilder


@pytest.fixture
def builder():
    return webnn.MLGraphBuilder(context_on("numpy"))


def inputs(builder, *shapes):
    return [builder.input(f"x{number}", data_type="float32", shape=shape) for number, shape in enumerate(shapes)]


def sizes(builder, *values):
    return builder.constant(np.array(values, np.uint32))


@pytest.mark.parametrize(
    ("call", "shapes", "wanted"),
    [
        (lambda b, x, y: x + y, [["n", 4], [4]], ("n", 4)),
        (lambda b, x, y: x + y, [["n", "m"], [3, 1]], (3, "m")),
        (lambda b, x, y: x + y, [["n", 1], [1, "m"]], ("n", "m")),
        (lambda b, x, y: x @ y, [["b", "n", "k"], [4, 5]], ("b", "n", 5)),
        (lambda b, x, y: x @ y, [["n", "k"], ["k"]], ("n",)),
        (lambda b, x, y: b.concat([x, y], 1), [["b", "n"], ["b", "n"]], ("b", "2 * 'n'")),
        (lambda b, x: b.reduce_mean(x, axes=[1]), [["b", "n", 8]], ("b", 8)),
        (lambda b, x: b.reshape(x, [2, 4]), [["n", 4]], (2, 4)),
        (lambda b, x, w: b.conv2d(x, w, padding=[1] * 4), [["b", 3, "h", "w"], [8, 3, 3, 3]], ("b", 8, "h", "w")),
        (lambda b, x: b.shape(x), [["b", "n", 8]], (3,)),
        (lambda b, x: b.squeeze(x), [["b", 1, 8]], None),
        (lambda b, x: b.relu(b.squeeze(x)), [["b", 1, 8]], None),
        (lambda b, x: b.squeeze(x, axes=[1]), [["b", 1, 8]], ("b", 8)),
        (lambda b, x: b.reshape(b.squeeze(x), [8]), [["b", 1, 8]], (8,)),
        (lambda b, x: b.reshape_to2d(x, axis=2), [["b", 1, 8]], ("b", 8)),
        (lambda b, x, y: b.expand_dynamic(x, b.shape(y)), [[1], ["b", "n"]], ("b", "n")),
        (
            lambda b, x: b.reshape_dynamic(x, b.concat([b.slice(b.shape(x), [0], [2]), sizes(b, 8, 64)], 0)),
            [[1, "n", 512]],
            (1, "n", 8, 64),
        ),
    ],
)
def test_a_shape_has_names_where_sizes_decide(builder, call, shapes, wanted):
    assert call(builder, *inputs(builder, *shapes)).shape == wanted


def test_a_dimension_with_no_formula_gets_a_name_of_its_own(builder):
    x, y, image = inputs(builder, ["n"], ["m"], [1, 3, "h", "w"])
    (either,) = (x + y).shape
    _, channels, height, width = builder.resample2d(image, scales=[0.7, 0.7]).shape
    assert channels == 3
    assert all(isinstance(name, str) for name in (either, height, width))
    assert len({either, height, width, "n", "m", "h", "w"}) == 7


@pytest.mark.parametrize(
    ("call", "shapes", "message"),
    [
        (lambda b, x, y: b.add(x, y, label="sum"), [["n", 4], ["n", 3]], r"^\[sum\] add: shapes \['n', 4\] and"),
        (lambda b, x: b.reshape(x, [7]), [["n", 2]], "^reshape: cannot reshape"),
        (lambda b, x: b.softmax(x, 2), [["n", 2]], "^softmax: axis 2"),
        (lambda b, x: b.softmax(x, "last", label="s"), [["n", 2]], r"^\[s\] softmax: axis must be an integer"),
        (lambda b, x: b.add(x, b.cast(x, "int32")), [["n"]], "^add: b is int32"),
        (lambda b, x: b.unsqueeze(x, range(8)), [["n"]], "^unsqueeze: the output has rank 9"),
        (lambda b, x: b.reshape_dynamic(b.concat([x, x], 0), b.shape(x)), [["n"]], "^reshape_dynamic: reshape:"),
        (lambda b, x, y: b.reshape_dynamic(x, b.cast(y, "uint32")), [["n"], [2]], "new_shape depends on a tensor's"),
        (lambda b, x, y: b.tile_dynamic(y, b.cast(b.slice(x, [0], [1]), "int32")), [["n"], [2]], "on a tensor's data"),
        (lambda b, x: b.split_dynamic(x, b.tile_dynamic(sizes(b, 1), b.shape(x))), [["n"]], "number and types"),
        (lambda b: inputs(b, [""]), [], r"shape\[0\] is a name, which must not be empty"),
        (lambda b: inputs(b, ["n", 0]), [], "at least 1"),
        (lambda b, x: b.build({"y": x}), [["n"]], "is an input or a constant"),
        (lambda b, x: b.build({"y": x + inputs(b, [2])[0]}), [["n"]], "both named 'x0'"),
        (lambda b, x: x + inputs(webnn.MLGraphBuilder(context_on("numpy")), ["n"])[0], [["n"]], "b was not returned"),
    ],
)
def test_what_no_sizes_could_mend_is_refused_at_the_call(builder, call, shapes, message):
    with pytest.raises(TypeError, match=message):
        call(builder, *inputs(builder, *shapes))


def test_outputs_that_no_name_reaches_make_an_ordinary_graph(builder):
    _, y = inputs(builder, ["n"], [2])
    graph = builder.build({"y": -y})
    assert list(graph.inputs) == ["x1"]
    assert graph.inspect()
    assert graph.compute_shapes({"x0": [9], "x1": [2]}) == {"y": (2,)}


def test_an_op_set_takes_named_dimensions_and_may_make_constants():
    class Builder(TransformerBuilder):
        @core.operator(input=core.FLOATS)
        def numbered(self, input: webnn.MLOperand) -> webnn.MLOperand:
            return self.add(input, self.constant(np.arange(int(input.shape[-1]), dtype=np.float32)))

    context = context_on("numpy")
    builder = Builder(context)
    y = builder.numbered(*inputs(builder, ["b", "n"]))
    assert y.shape == ("b", "n")
    graph = builder.build({"y": y})
    for shape in [(1, 3), (2, 300), (2, 5), (1, 3)]:
        found = context.compute(graph, {"x0": np.ones(shape, np.float32)})["y"]
        np.testing.assert_array_equal(found, np.ones(shape) + np.arange(shape[1]))
    with pytest.raises(webnn.InvalidStateError):
        builder.relu(y)
