"""What today's web-platform-tests asks for, and its snapshot of 2025-05-07 does not."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import webnn_py as webnn
from wpt.cases import Case, check_outputs, ulp_distance
from wpt.cases_in_page import PageContext

EVERY_HALF = np.arange(2**16, dtype=np.uint16).view(np.float16)
TINY = np.array([1, 2, 3, 1000, 2**22 + 1, 2**23 - 1], np.uint32).view(np.float32)  # subnormals


def assert_same_bits(actual, expected):
    """Zeros must agree in sign. One NaN is as good as another."""
    assert_array_equal(actual, expected, strict=True)
    numbers = ~np.isnan(expected)
    assert_array_equal(np.signbit(actual[numbers]), np.signbit(expected[numbers]))


def narrow(values):
    with np.errstate(over="ignore"):
        return values.astype(np.float16)


def around_every_tie():
    """The midpoint of each two neighbouring float16 values, and the float32 on each side of it."""
    halves = np.append(EVERY_HALF[:0x7C00].astype(np.float32), np.float32(2**16))
    ties = (halves[:-1] + halves[1:]) / 2
    values = np.concatenate([ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [0, 1e-30, 1e30, np.inf, np.nan]])
    return np.concatenate([values, -values]).astype(np.float32)


@pytest.mark.parametrize("data_type", ["float32", "float16"])
def test_round_even_takes_ties_to_even(compute, data_type):
    values = np.array([0.5, 1.5, 2.5, -2.5, -3.5, 2.6, 1023.5, np.inf, np.nan], data_type)
    assert_array_equal(compute(lambda b, x: b.round_even(x), values), [0, 2, 2, -2, -4, 3, 1024, np.inf, np.nan])


@pytest.mark.parametrize("data_type", ["float32", "float16"])
def test_nan_and_infinity_are_recognised(compute, data_type):
    values = np.array([np.nan, -np.nan, np.inf, -np.inf, np.finfo(data_type).max, 0], data_type)
    result = compute(lambda b, x: b.concat([b.is_nan(x), b.is_infinite(x)], 0), values)
    assert_array_equal(result.reshape(2, 6), [[1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 0, 0]])


def test_a_constant_tensor_outlives_its_destruction_in_each_graph_that_has_it(context):
    tensor = context.create_constant_tensor(np.array([1, -2], np.float32))
    graphs = []
    for operator in ("neg", "abs"):
        builder = webnn.MLGraphBuilder(context)
        graphs.append(builder.build({"y": getattr(builder, operator)(builder.constant(tensor))}))
    assert (tensor.constant, tensor.readable, tensor.writable) == (True, False, False)
    tensor.destroy()
    assert [context.compute(graph, {})["y"].tolist() for graph in graphs] == [[-1, 2], [1, 2]]
    with pytest.raises(TypeError, match="destroyed"):
        webnn.MLGraphBuilder(context).constant(tensor)


def test_widening_is_exact_for_every_float16(compute):
    assert_same_bits(compute(lambda b, x: b.cast(x, "float32"), EVERY_HALF), EVERY_HALF.astype(np.float32))


def test_narrowing_is_exact_around_every_tie(compute):
    values = around_every_tie()
    assert_same_bits(compute(lambda b, x: b.cast(x, "float16"), values), narrow(values))


@pytest.mark.parametrize("values", [around_every_tie(), np.array(1 + 3 * 2**-11, np.float32)], ids=["many", "scalar"])
def test_narrowing_and_then_widening_is_not_folded_away(compute, values):
    result = compute(lambda b, x: b.cast(b.cast(x, "float16"), "float32"), values)
    assert_same_bits(result, narrow(values).astype(np.float32))


def test_int32_is_exact_past_2_to_the_24(compute):
    a = np.array([2**24 + 1, -(2**25) - 3, 2**31 - 1, -(2**31) + 1], np.int32)
    near, divisor = a - 1, np.array([1, 2, -3, 1], np.int32)

    def results(b, a, near, divisor):
        pairs = b.reshape(b.concat([near, a], 0), [2, 4])
        exact = [b.max(near, a), b.min(a, near), b.sub(a, near), b.identity(b.div(a, divisor))]
        return b.concat([*exact, b.arg_max(pairs, 0), b.reduce_max(pairs, axes=[0])], 0)

    expected = [a, near, [1] * 4, np.trunc(a / divisor), [1] * 4, a]
    assert_array_equal(compute(results, a, near, divisor).reshape(6, 4), expected)


@pytest.mark.parametrize("data_type", ["float32", "float16"])
def test_an_epsilon_of_zero_is_honoured(compute, data_type):
    signs = np.array([1, -1, -1, 1], data_type).reshape(1, 1, 2, 2)

    def normalised(b, x, mean, variance):
        given = b.batch_normalization(x, mean, variance, epsilon=0)
        return b.concat([given, b.instance_normalization(x, epsilon=0), b.layer_normalization(x, epsilon=0)], 0)

    result = compute(normalised, signs * 2**-12, np.zeros(1, data_type), np.full(1, 2**-24, data_type))
    assert ulp_distance(result, np.tile(signs, (3, 1, 1, 1))).max() <= 6  # WPT's allowance for batchNormalization


@pytest.mark.parametrize("data_type", ["float32", "float16"])
def test_matmul_reaches_the_last_of_8193_terms(compute, data_type):
    a, b = np.full((2, 8193), 2**-7, data_type), np.full((8193, 3), 1, data_type)
    b[-1] = [128, 256, -128]
    assert_array_equal(compute(lambda builder, *x: builder.matmul(*x), a, b), [[65, 66, 63]] * 2)


each_underflow = pytest.mark.parametrize(
    ("operator", "operands", "allowed"),
    [
        ("exp", [[-103, -100, -96.5, -91, -87.5, -87]], 32),
        ("sqrt", [TINY], 1),
        ("mul", [TINY, [2.0**120]], 1),
        ("mul", [[2.0**-100, -3e-20], [2.0**-40, 5e-22]], 1),
        ("div", [-TINY, [2.0**-120]], 2),
        ("div", [[2.0**-100], TINY], 2),
        ("div", [[2.0**-100, -3e-20], [2.0**40, 5e21]], 2),
    ],
)


def rounded_once(operator, arrays):
    reference = {"exp": np.exp, "sqrt": np.sqrt, "mul": np.multiply, "div": np.divide}[operator]
    return reference(*(array.astype(np.float64) for array in arrays)).astype(np.float32)


@each_underflow
def test_float32_subnormals_survive(compute, operator, operands, allowed):
    arrays = [np.array(values, np.float32) for values in operands]
    result = compute(lambda b, *x: getattr(b, operator)(*x), *arrays)
    assert ulp_distance(result, rounded_once(operator, arrays)).max() <= allowed, result


@each_underflow
def test_float32_subnormals_survive_on_the_adapter_of_chromium(shared_page, operator, operands, allowed):
    def tensor(array):
        return {"data": array.tolist(), "descriptor": {"dataType": "float32", "shape": array.shape}}

    arrays = {name: np.array(values, np.float32) for name, values in zip("ab", operands, strict=False)}
    graph = {
        "inputs": {name: tensor(array) for name, array in arrays.items()},
        "operators": [{"name": operator, "arguments": [{name: name} for name in arrays], "outputs": "y"}],
        "expectedOutputs": {"y": tensor(rounded_once(operator, arrays.values()))},
    }
    case, context = Case("", operator, {"metricType": "ULP", "value": allowed}, graph), PageContext(shared_page, "gpu")
    assert context.backend == "wgsl"
    check_outputs(case, context.run_case(case))
