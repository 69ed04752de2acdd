"""Core ops refuse a bad call where it is made, and mean the same on every backend."""

import numpy as np
import pytest

import webnn_py as webnn
from webnn_py import core
from webnn_py.opsets.transformer import TransformerBuilder

X, ROW = core.scalar(1, "float32", [2, 3]), core.scalar(1, "float32", [3])
INDICES, NIBBLES = core.iota([2]), core.scalar(1, "int4", [2])

BAD_CALLS = {
    "add takes 2 operands, not 1": lambda: core.pointwise("add", X),
    "neg takes 1 operands?, not 2": lambda: core.pointwise("neg", X, X),
    "no pointwise op 'sigmoid', only equal": lambda: core.pointwise("sigmoid", X),
    "no pointwise op 'select'": lambda: core.pointwise("select", X, X, X),
    "exp is not defined on int32": lambda: core.exp(INDICES),
    "add is not defined on int4": lambda: NIBBLES + NIBBLES,
    "one data type": lambda: X + INDICES,
    "do not broadcast": lambda: X + core.cast(INDICES, "float32"),
    "condition must be uint8": lambda: core.select(X, X, 0),
    "data type must be one of .*, not 'float64'": lambda: core.cast(X, "float64"),
    "data type must be one of .*, not 'bool'": lambda: core.scalar(1, "bool"),
    "combiner must be one of add, mul, max, min, not 'sum'": lambda: core.reduce("sum", X, [0]),
    "axis 2 is out of range": lambda: core.reduce("add", X, [2]),
    "axis -1 is out of range": lambda: core.scan(X, -1),
    "axis 3 is out of range": lambda: core.take(X, INDICES, 3),
    "axis 4 is out of range": lambda: core.concat([X, X], 4),
    "axis 5 is out of range": lambda: core.flip(X, [5]),
    "axis 6 is out of range": lambda: core.narrow(X, 6, 0, 1),
    "axis 7 is out of range": lambda: core.iota([2], 7),
    "axis 8 is out of range": lambda: core.view(X, [2], [(8, 1)]),
    "axis 9 is out of range": lambda: core.over_root_mean_square(X, [9], 0),
    "cannot combine int4": lambda: core.reduce("add", NIBBLES, [0]),
    "cannot reshape": lambda: core.reshape(X, [5]),
    r"dimension of \[-2, -3\] must be at least 1": lambda: core.reshape(X, [-2, -3]),
    r"dimension of \[0\] must be at least 1": lambda: core.narrow(ROW, 0, 0, 0),
    "not an order of the axes": lambda: core.transpose(X, [0, 0]),
    "leaves axis 1": lambda: core.narrow(X, 1, 2, 2),
    "needs 2 moves": lambda: core.view(X, [2, 3], [(0, 1)]),
    "does not broadcast to": lambda: core.broadcast(X, [3, 3]),
    "does not lie along axis 0": lambda: core.along(ROW, 0, [2, 3]),
    r"cannot pad .* \[1\] before": lambda: core.pad(X, [1], [1]),
    r"cannot pad .* \[-1, 0\] before": lambda: core.pad(X, [-1, 0], [0, 0]),
    "nothing to join": lambda: core.concat([], 0),
    "cannot join": lambda: core.concat([X, ROW], 0),
    "needs int32 indices": lambda: core.take(X, ROW, 0),
    "cannot scatter": lambda: core.scatter(X, INDICES, ROW),
    "cannot contract the last 3 axes": lambda: core.contract(X, X, 3),
    "cannot contract float32 with int32": lambda: core.contract(X, core.cast(X, "int32"), 1),
    "cannot contract int64": lambda: core.contract(*[core.cast(INDICES, "int64")] * 2, 1),
    "must have rank 2": lambda: core.matmul(X, ROW),
    "has 3 columns": lambda: core.matmul(X, X),
}


@pytest.mark.parametrize("cause", BAD_CALLS)
def test_a_bad_call_is_refused_at_once(cause):
    with pytest.raises(TypeError, match=cause):
        BAD_CALLS[cause]()


def test_an_operator_is_blamed_for_its_bad_core_op():
    class Builder(webnn.MLGraphBuilder):
        @core.operator(input=core.FLOATS)
        def double(self, input: webnn.MLOperand, *, label: str = "") -> webnn.MLOperand:
            return core.pointwise("add", input)

    builder = Builder(webnn.ml.create_context(device_type="cpu"))
    with pytest.raises(TypeError, match=r"\[twice\] double: add takes 2 operands"):
        builder.double(builder.constant("float32", 1), label="twice")


def test_a_root_mean_square_is_right_at_any_magnitude(each_context):
    x = np.outer(10.0 ** np.array([-37, -30, -20, 0, 20, 38]), [1, -1, 1]).astype(np.float32)
    builder = TransformerBuilder(each_context)
    y = builder.rms_norm(builder.input("x", data_type="float32", shape=x.shape), epsilon=0)
    np.testing.assert_allclose(each_context.compute(builder.build({"y": y}), {"x": x})["y"], np.sign(x), rtol=1e-6)
