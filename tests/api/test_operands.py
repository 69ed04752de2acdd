"""Python's operators on operands mean what they mean in NumPy, or are refused."""

import operator
import subprocess
import sys
from collections.abc import Iterable, Sequence, Sized

import numpy as np
import pytest

import webnn_py as webnn
from harness.fixtures import CHECKOUT
from webnn_py import core

X = np.array([[1, 2, 3], [4, 0.5, 2]], np.float32)
ROW = np.array([2, 1, 3], np.float32)
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


@pytest.fixture
def context():
    with webnn.ml.create_context(device_type="cpu") as context:
        yield context


@pytest.fixture
def builder(context):
    return webnn.MLGraphBuilder(context)


@pytest.fixture
def value(context, builder):
    return lambda y: context.compute(builder.build({"y": y}), {})["y"]


@pytest.mark.parametrize("function", [*ARITHMETIC, *COMPARISONS, np.add, np.less, np.equal])
def test_a_binary_operator_takes_operands_numbers_and_arrays_on_either_side(context, builder, function):
    x = builder.input("x", data_type="float32", shape=X.shape)
    others = [(builder.constant(ROW), ROW), *((each, each) for each in (2, 0.5, np.float64(2), np.array(3), ROW))]
    cases = [(function(x, given), function(X, plain)) for given, plain in others]
    cases += [(function(given, x), function(plain, X)) for given, plain in others]
    results = context.compute(builder.build({str(i): y for i, (y, _) in enumerate(cases)}), {"x": X})
    for i, (_, expected) in enumerate(cases):
        assert results[str(i)].dtype == (np.uint8 if expected.dtype == bool else np.float32)
        np.testing.assert_allclose(results[str(i)], expected, rtol=1e-6)


@pytest.mark.parametrize(
    "formula",
    [
        lambda x: abs(-x + 2) * -x,
        lambda x: (x > 1) & (x < 4),
        lambda x: (x == 1) | ~(x != 2),
        lambda x: True ^ (x >= 2),
        lambda x: (x == 2) == (x > 1),
        lambda x: sum([x, x]),
        lambda x: +x @ x.T,
        lambda x: (x == 2).T,
    ],
)
def test_a_formula_gives_what_numpy_gives(builder, value, formula):
    np.testing.assert_array_equal(value(formula(builder.constant(X))), formula(X))


@pytest.mark.parametrize("left", [(3,), (2, 3), (4, 2, 3)])
@pytest.mark.parametrize("right", [(3,), (3, 5), (4, 3, 1)])
@pytest.mark.parametrize("array_first", [False, True])
def test_matmul_treats_vectors_as_numpy_does(builder, value, left, right, array_first):
    a, b = (np.arange(np.prod(shape), dtype=np.float32).reshape(shape) for shape in (left, right))
    y = a @ builder.constant(b) if array_first else builder.constant(a) @ b
    np.testing.assert_array_equal(value(y), a @ b, strict=True)


def test_a_large_integer_stays_exact(builder, value):
    assert value(builder.constant("uint64", 1) + (2**64 - 2)) == 2**64 - 1


@pytest.mark.parametrize(
    ("data_type", "formula", "message"),
    [
        ("int32", lambda x: x * 0.5, "mul: int32 holds integers .* not 0.5"),
        ("int32", lambda x: x < np.nan, "not nan"),
        ("uint8", lambda x: np.int64(256) + x, "from 0 to 255, not 256"),
        ("uint8", lambda x: x == -1, "equal: uint8 holds"),
        ("float16", lambda x: x - 1e9, "would become inf"),
        ("float16", lambda x: x + 1e-12, "would become 0"),
        ("float32", lambda x: x + 10**400, "would become inf"),
        ("float32", lambda x: x + np.complex64(1), "not a real number"),
        ("float32", lambda x: np.ones(3) + x, r"astype\('float32'\)"),
        ("float32", lambda x: [1, 2, 3] * x, "make it an array"),
        ("float32", lambda x: x + "1", "unsupported operand"),
        ("float32", lambda x: x @ 2, "must have rank 2"),
        ("float32", lambda x: x & x, "must be uint8"),
        ("uint8", lambda x: x & 15, "not bits"),
        ("int32", lambda x: x / 2, r"call div\(\)"),
        ("int32", lambda x: x**-1, "negative power"),
        ("int32", lambda x: x // 2, r"div\(\)"),
        ("int32", lambda x: 2 % x, r"div\(\)"),
        ("float32", lambda x: 0 < x < 1, r"where\(\)"),
        ("float32", lambda x: not (x == 0) | (x == 1), "is not None"),
        ("float32", lambda x: (x == 0) and (x > 6), r"where\(\)"),
        ("float32", lambda x: (x != 0) or (x > 6), r"where\(\)"),
        ("float32", lambda x: x if x == 0 else -x, r"where\(\)"),
        ("float32", lambda x: 0 == x < 1, r"where\(\)"),
        ("float32", lambda x: np.float32(0) != x < 1, r"where\(\)"),
        ("float32", lambda x: x in [-x, x], "with `is`"),
        ("float32", len, r"no len\(\)"),
        ("float32", list, r"split\(\)"),
        ("float32", lambda x: x[0], r"slice\(\)"),
        ("float32", float, r"compute\(\)"),
        ("float32", np.asarray, r"compute\(\)"),
        ("float32", np.exp, "method of its builder"),
        ("float32", lambda x: operator.iadd(ROW.copy(), x), "in place"),
    ],
)
def test_the_rest_is_refused_with_what_to_do(builder, data_type, formula, message):
    with pytest.raises(TypeError, match=message):
        formula(builder.input("x", data_type=data_type, shape=[3]))


@pytest.mark.parametrize("mistake", [len, lambda x: x << 1, lambda x: (x == 1) + None, lambda x: x.reshape(3, 2)])
def test_python_calls_an_operand_by_its_public_name(builder, mistake):
    with pytest.raises((TypeError, AttributeError), match="'MLOperand'"):
        mistake(builder.constant(X))


def test_an_operand_is_not_taken_for_a_list_of_them(builder):
    with pytest.raises(TypeError, match="inputs must be a sequence"):
        builder.concat(builder.constant(X), 0)
    assert not isinstance(builder.constant(X), Iterable | Sized)


def test_an_optional_operand_is_true(builder):
    bias, zero_point = builder.constant(ROW), builder.constant("uint8", 0)
    assert all([bias, builder.relu(bias), zero_point])


def test_operands_are_keys_even_once_their_builder_is_used_up(builder):
    x, equal = builder.constant(X), builder.constant(X)
    same = builder.identity(x)
    graph = builder.build({"z": -x})
    assert [{x: 0, equal: 1, same: 2, 0: 3}[key] for key in (x, equal, same, 0)] == [0, 1, 2, 3]
    assert same not in {x, equal}
    assert [None, "x", graph, x].index(x) == 3
    with pytest.raises(webnn.InvalidStateError, match="already built"):
        x + 1


def test_equality_takes_an_array_as_it_was(builder, value):
    x, row = builder.constant(X), ROW.copy()
    same = x == row
    row[:] = 0
    np.testing.assert_array_equal(value(builder.where(same, x, -x)), np.where(X == ROW, X, -X))


def test_operands_need_their_own_builder(context, builder):
    orphan = webnn.MLGraphBuilder(context).constant(X)
    assert orphan in {builder.constant(X), orphan}
    with pytest.raises(webnn.InvalidStateError, match="no longer exists"):
        orphan + 1
    with pytest.raises(TypeError, match="b was not returned by a method of this builder"):
        builder.constant(X) + orphan


def test_an_operand_that_an_op_set_captured_has_the_arithmetic_of_the_core(context):
    class Builder(webnn.MLGraphBuilder):
        @core.operator(input=core.ANY)
        def mix(self, input: webnn.MLOperand) -> webnn.MLOperand:
            assert (captured == input) is False
            return core.select(chosen, (captured or input) / 2 + input * captured, core.maximum(captured, 0))

    builder = Builder(context)
    captured = builder.constant(np.array([7, 9], np.int32))
    chosen = captured == 7
    graph = builder.build({"y": builder.mix(builder.constant("int32", 10))})
    assert context.compute(graph, {})["y"].tolist() == [73, 9]


class Flexible(webnn.MLGraphBuilder):
    formula = None

    @core.operator(inputs=core.FLOATS)
    def apply(self, inputs: Sequence[webnn.MLOperand | None]) -> webnn.MLOperand:
        return self.formula(*inputs)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        (lambda x: x if x > 0 else -x, "neither true nor false"),
        (lambda x: core.equal(x, 0) and x, "neither true nor false"),
        (lambda x: x if x == 0 else -x, r"core\.equal"),
        (lambda x: x**2, "no formula stands for pow"),
    ],
)
def test_an_op_set_drops_no_condition_either(context, formula, message):
    builder = Flexible(context)
    builder.formula = formula
    with pytest.raises(TypeError, match=message):
        builder.apply([builder.constant(X)])


def test_an_op_set_deals_in_operands_which_only_its_methods_may_use(context):
    def formula(x, again):
        builder.inner = core.concat(parts=[x, core.exp(x=x)], axis=0)
        assert all(isinstance(each, webnn.MLOperand) for each in (x, x + 1, builder.inner, builder.relu(x)))
        assert (x == again, x != again, x == builder.inner, {x: 1}[again]) == (True, False, False, 1)
        return builder.inner

    builder = Flexible(context)
    builder.formula = formula
    assert builder.apply([builder.constant(X)] * 2).shape == (4, 3)
    with pytest.raises(TypeError, match="not returned by a method of this builder"):
        builder.relu(builder.inner)


def test_an_op_set_checks_the_operands_that_follow_a_none(context, builder):
    with pytest.raises(TypeError, match="inputs was not returned by a method of this builder"):
        Flexible(context).apply([None, builder.constant(ROW)])


@pytest.mark.parametrize("kind", ["constant", "input"])
def test_an_op_set_cannot_capture_an_operand_of_another_builder(context, builder, kind):
    """It would be taken for the one with the same number or name."""
    own = Flexible(context)
    x, foreign = (
        each.constant(ROW) if kind == "constant" else each.input("x", data_type="float32", shape=[3])
        for each in (own, builder)
    )
    own.formula = lambda x: x + core.reshape(foreign, [1, 3])
    with pytest.raises(TypeError, match="not returned by a method of this builder"):
        own.build({"y": own.apply([x])})


def test_a_constant_that_an_op_set_made_may_be_used_outside_it(context):
    builder = Flexible(context)

    def add_table(x):
        builder.table = builder.constant(ROW)
        return x + builder.table

    builder.formula = add_table
    y = builder.apply([builder.constant(X)])
    graph = builder.build({"y": builder.mul(y, builder.table)})
    np.testing.assert_array_equal(context.compute(graph, {})["y"], (X + ROW) * ROW)


TYPED = """
import numpy as np
from webnn_py import MLGraphBuilder, MLOperand

def layer(builder: MLGraphBuilder, x: MLOperand, w: np.typing.NDArray[np.float32]) -> MLOperand:
    y: MLOperand = w @ x
    y = abs(-y @ w + 1) ** 2 / np.float32(3) - 2**x * w
    y = builder.where((x == 0) | ~(x > w) & (1 <= x) ^ (x != y), w + x, y)
    return builder.cast(y, np.float16) + builder.input("z", data_type=w.dtype, shape=[1])
"""


@pytest.mark.slow
def test_formulas_pass_a_type_checker(tmp_path):
    (tmp_path / "formulas.py").write_text(TYPED)
    command = [sys.executable, "-m", "mypy", tmp_path / "formulas.py"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
