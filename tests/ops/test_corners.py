"""Graphs that the conformance data has nothing like, on every backend, here and in a page."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.fuzz import oracle
from tests.places import PLACES, evaluator
from wpt.cases import ulp_distance

LARGEST = 2**32 - 1


@pytest.fixture(scope="module", params=PLACES)
def evaluate(request, chromium, server):
    with evaluator(request.param, chromium, server) as evaluate:
        yield evaluate


def halves(*values):
    return np.array(values, np.float16)


def whole_numbers(*shape, low=-3, high=3, dtype=np.float32):
    """Small, so that any order of summing is exact."""
    return np.random.default_rng(sum(shape)).integers(low, high + 1, shape).astype(dtype)


@pytest.mark.parametrize("x", [halves(300, 10, -20, 30), halves(65504, -65504, 1), halves(*range(-900, 900, 7))])
def test_a_spelled_out_float16_rms_norm_survives_squares_beyond_float16(evaluate, x):
    def rms_norm(b, x):
        mean = b.reduce_mean(b.pow(x, b.constant(halves(2))), axes=[0], keep_dimensions=True)
        return b.div(x, b.sqrt(b.add(mean, b.constant(halves(1e-5)))))

    exact = x / np.sqrt(np.mean(x.astype(float) ** 2) + 1e-5)
    assert ulp_distance(evaluate(rms_norm, x), exact.astype(np.float16)).max() <= 1


MOVES = {
    "identity": lambda b, x: b.identity(x),
    "views": lambda b, x: b.reshape(b.transpose(b.reshape(b.reverse(b.reverse(x)), [1, 2])), [2]),
    "pad and slice": lambda b, x: b.slice(b.pad(x, [1], [2], mode="edge"), [1], [2]),
    "concat": lambda b, x: b.slice(b.concat([x, b.constant(halves(1, 2))], 0), [0], [2]),
    "gather": lambda b, x: b.gather(x, b.input(np.int32([0, 1]))),
    "scatter": lambda b, x: b.scatter_elements(b.constant(halves(0, 0)), b.input(np.int32([0, 1])), x),
    "where": lambda b, x: b.where(b.input(np.uint8([1, 1])), x, b.constant(halves(0))),
    "max": lambda b, x: b.relu(b.max(x, b.constant(halves(0)))),
    "pool": lambda b, x: b.reshape(b.max_pool2d(b.reshape(x, [1, 2, 1, 1])), [2]),
    "product": lambda b, x: b.reshape(b.matmul(b.reshape(x, [1, 2]), b.constant(np.eye(2, dtype=np.float16))), [2]),
}


@pytest.mark.parametrize("constant", [False, True], ids=["input", "constant"])
@pytest.mark.parametrize("move", MOVES)
def test_float16_is_not_rounded_between_operators(evaluate, move, constant):
    def square_and_root(b):
        x = b.input(halves(300, 2**-14), constant=constant)
        return b.sqrt(MOVES[move](b, b.mul(x, x)))

    assert_array_equal(evaluate(square_and_root), halves(300, 2**-14))


def test_float16_is_rounded_at_an_output_and_at_a_cast(evaluate):
    x = halves(300, 2**-14, 47)
    assert_array_equal(evaluate(lambda b, x: b.mul(x, x), x), halves(np.inf, 0, 2208))
    found = evaluate(lambda b, x: b.cast(b.cast(b.mul(x, x), "float16"), "float32"), x)
    assert_array_equal(found, [np.inf, 0, 2208])


def test_gelu_is_bent_to_no_test_and_keeps_its_subnormal_tail(evaluate):
    x = np.float32([-2, -13.5, -14, -1.25, -2.25])
    exact = oracle.FORMULAS["gelu"](x.astype(float)).astype(np.float32)
    assert ulp_distance(evaluate(lambda b, x: b.gelu(x), x), exact).max() <= 6


@pytest.mark.parametrize("constant", [False, True], ids=["input", "constant"])
@pytest.mark.parametrize(("data_type", "shape"), [("int4", [3, 1]), ("uint4", [3, 3, 1]), ("int4", [17, 1, 2])])
def test_four_bit_operands_can_be_reshaped(evaluate, data_type, shape, constant):
    values = whole_numbers(np.prod(shape), low=0, high=7, dtype=np.int8) - 4 * (data_type == "int4")

    def reshaped(b):
        return b.reshape(b.input(values, data_type, constant), shape)

    def dequantized(b):
        zero = b.constant(np.ones(shape, np.int8), data_type)
        return b.dequantize_linear(reshaped(b), b.input(np.full(shape, 2, np.float32)), zero)

    assert_array_equal(evaluate(reshaped), values.reshape(shape))
    assert_array_equal(evaluate(dequantized), 2 * (values.reshape(shape) - 1))


@pytest.mark.parametrize("strides", [[LARGEST, 1], [2, 2**31], [LARGEST, LARGEST]])
def test_a_stride_may_be_far_longer_than_the_image(evaluate, strides):
    x, one = whole_numbers(1, 1, 5, 5, low=0), np.ones((1, 1, 1, 1), np.float32)
    wanted = x[..., :: strides[0], :: strides[1]]
    assert_array_equal(evaluate(lambda b, *x: b.conv2d(*x, strides=strides), x, one), wanted, strict=True)
    for pool in "max_pool2d", "average_pool2d", "l2_pool2d":
        found = evaluate(lambda b, x, pool=pool: getattr(b, pool)(x, window_dimensions=[1, 1], strides=strides), x)
        assert_allclose(found, wanted, rtol=1e-6, strict=True)


@pytest.mark.parametrize(
    "options", [{"strides": [LARGEST, 1]}, {"strides": [LARGEST] * 2}, {"dilations": [LARGEST, 2**31]}], ids=str
)
def test_a_transposed_convolution_of_one_element_takes_any_stride(evaluate, options):
    x, w = np.float32([[[[7]]]]), np.float32([[[[1]]]])
    assert evaluate(lambda b, *x: b.conv_transpose2d(*x, **options), x, w).tolist() == [[[[7]]]]


@pytest.mark.parametrize(
    ("image", "window", "strides", "dilations"),
    [((3, 4), (16, 16), [8, 8], [1, 1]), ((1, 5), (1, 96), [1, 40], [1, 1]), ((4, 3), (5, 2), [12, 35], [9, 4])],
)
def test_a_transposed_convolution_is_exact_at_long_strides(evaluate, image, window, strides, dilations):
    x, w = whole_numbers(1, 3, *image), whole_numbers(3, 2, *window)
    options = {"padding": [0, 0, 3, 2], "strides": strides, "dilations": dilations, "groups": 1}
    options |= {"input_layout": "nchw", "filter_layout": "iohw"}
    found = evaluate(lambda b, x: b.conv_transpose2d(x, b.constant(w), **options), x)
    assert_array_equal(found, oracle.conv_transpose2d(x, w, **options))


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize(
    ("groups", "window", "strides"), [(1, (4, 3), [2, 2]), (2, (2, 3), [1, 1]), (1, (1, 9), [1, 1])]
)
def test_a_weight_that_is_not_finite_spoils_only_what_it_reaches(evaluate, layout, groups, window, strides):
    x, w = whole_numbers(1, 2, 3, 4), whole_numbers(2, 3, *window)
    w[0, 0, 0, 0], w[1, 1, -1, -1], w[1, 2, 0, -1] = np.inf, -np.inf, np.nan
    x = oracle.laid_out(x, "nchw", layout)
    options = {"padding": [0] * 4, "strides": strides, "dilations": [1, 1], "groups": groups}
    options |= {"input_layout": layout, "filter_layout": "iohw"}
    with np.errstate(invalid="ignore"):
        expected = oracle.conv_transpose2d(x, w, **options)
    assert np.isinf(expected).any()
    assert_array_equal(evaluate(lambda b, x: b.conv_transpose2d(x, b.constant(w), **options), x), expected)


@pytest.mark.parametrize(
    ("image", "filter", "groups"),
    [((2, 2, 24, 24), (2, 5, 4, 4), 1), ((1, 4, 40, 40), (4, 1, 5, 6), 2), ((1, 1, 2, 5000), (1, 1, 3, 37), 1)],
    ids=["outputs", "groups and taps", "lone products"],
)
def test_a_transposed_convolution_that_is_cut_into_parts_is_exact(evaluate, image, filter, groups):
    x, w = whole_numbers(*image), whole_numbers(*filter)
    options = {"padding": [1, 0, 3, 2], "strides": [1, 2], "dilations": [1, 1], "groups": groups}
    options |= {"input_layout": "nchw", "filter_layout": "iohw"}
    found = evaluate(lambda b, x: b.conv_transpose2d(x, b.constant(w), **options), x)
    assert_array_equal(found, oracle.conv_transpose2d(x, w, **options))


def rows_of_all_sizes(length):
    """Rows whose sums overflow, also on the way to a small one; and those that must not suffer for it."""
    most, least = np.finfo(np.float32).max, np.finfo(np.float32).smallest_normal
    rows = [[most], [-most], [3e38, 2e38, -1e38], [2.0**127, 2.0**127, -(2.0**127), -(2.0**127)], [3 * least], [1, 2]]
    return np.float32([np.resize(row, length) for row in rows])


@pytest.mark.parametrize("length", [12, 9000])
def test_a_mean_is_right_where_its_sum_overflows(evaluate, length):
    x = np.vstack([rows_of_all_sizes(length), np.resize(np.float32([np.inf, 1]), length)])
    expected = x.astype(float).mean(1)
    assert_allclose(evaluate(lambda b, x: b.reduce_mean(x, axes=[1]), x), expected, rtol=1e-5)
    pooled = evaluate(lambda b, x: b.average_pool2d(x, window_dimensions=[1, length]), x[None, None])
    assert_allclose(pooled.ravel(), expected, rtol=1e-5)


@pytest.mark.parametrize("epsilon", [1e-5, 0])
def test_a_normalisation_is_right_at_every_magnitude(evaluate, epsilon):
    scaled = [np.ldexp(row, power) for row in ([3, -3, -3, -3], [2, 2 + 2**-20] * 2) for power in range(-126, 127, 4)]
    x = np.float32(scaled + [[2.0**100] * 4] * (epsilon > 0))
    deviations = x - x.astype(float).mean(1, keepdims=True)
    expected = deviations / np.sqrt((deviations**2).mean(1, keepdims=True) + epsilon)
    found = evaluate(lambda b, x: b.layer_normalization(x, epsilon=epsilon), x)
    assert_allclose(found, expected, rtol=1e-5, atol=1e-35)


@pytest.mark.parametrize("batch", [(), (2,)])
def test_a_product_of_rows_of_which_only_the_first_is_evenly_spaced(evaluate, batch):
    x, w = whole_numbers(4, 6, low=-9, high=9), whole_numbers(4, 8)
    shape = [*batch, -1, 4]
    sliced, turned = x[:, : 5 - len(batch)].reshape(shape), x.reshape(6, 4).T.reshape(shape)

    def products(b, x):
        rows = b.reshape(b.slice(x, [0, 0], [4, sliced.size // 4]), sliced.shape)
        others = b.reshape(b.transpose(b.reshape(x, [6, 4])), turned.shape)
        return b.concat([b.matmul(each, b.constant(w)) for each in (rows, others)], len(batch))

    assert_array_equal(evaluate(products, x), np.concatenate([sliced @ w, turned @ w], len(batch)))


def test_no_graph_sees_another_graphs_bytes(evaluate):
    evaluate(lambda b, x: b.transpose(b.cumulative_sum(x, 0)), np.full((64, 64), 12345, np.float32))
    wild = np.array([-(2**63), 2**63 - 1, 2**32, 4, -5, 2**31], np.int64)
    got = evaluate(lambda b, x, at: b.gather(b.cumulative_sum(b.pad(x, [1], [1]), 0), at), np.ones(2, "f"), wild)
    assert got.tolist() == [0, 2, 2, 2, 0, 2]


def test_integer_division_truncates_and_by_zero_gives_zero(evaluate):
    for dtype in np.int32, np.int64:
        low = np.iinfo(dtype).min
        found = evaluate(lambda b, *x: b.div(*x), np.array([7, -7, 5, low], dtype), np.array([2, 2, 0, -1], dtype))
        assert found.tolist() == [3, -3, 0, low]


def test_nan_becomes_zero_in_a_cast_and_the_zero_point_in_a_quantisation(evaluate):
    x = np.float32([np.nan, -1e9, 2.9, 1e9])
    assert evaluate(lambda b, x: b.cast(x, "int8"), x).tolist() == [0, -128, 2, 127]
    quantized = evaluate(lambda b, *x: b.quantize_linear(*x), x, np.float32([1]), np.int8([5]))
    assert quantized.tolist() == [5, -128, 8, 127]


def test_nan_passes_through_extremes_and_is_the_first_of_them(evaluate):
    x = np.float32([[1, np.nan, 9, np.nan, 9], [3, 9, 9, 0, 0]])
    assert_array_equal(evaluate(lambda b, x: b.reduce_max(b.relu(b.clamp(x, max_value=8)), axes=[1]), x), [np.nan, 8])
    assert evaluate(lambda b, x: b.concat([b.arg_max(x, 1), b.arg_min(x, 1)], 0), x).tolist() == [1, 1, 1, 3]


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_norms_survive_squares_beyond_float32(evaluate, size):
    x = np.float32([[[[3, -4]]]]) * np.float32(size)
    assert_allclose(evaluate(lambda b, x: b.reduce_l2(x), x), 5 * size, rtol=1e-6)
    assert_allclose(evaluate(lambda b, x: b.l2_pool2d(x), x), 5 * size, rtol=1e-6)
    assert_allclose(evaluate(lambda b, x: b.layer_normalization(x, epsilon=0), x).ravel(), [1, -1], rtol=1e-6)


def test_a_long_sum_does_not_drift(evaluate):
    found = evaluate(lambda b, x: b.reduce_sum(b.expand(x, [3_000_000])), np.float32([0.1]))
    assert_allclose(found, 300_000, rtol=1e-4)
