"""Where web-platform-tests asks for something other than the specification's text, and is followed."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import webnn_py as webnn


def array(values, data_type="float32"):
    return np.array(values, data_type)


def test_an_input_name_may_repeat_unless_the_outputs_reach_both(context):
    builder = webnn.MLGraphBuilder(context)
    first, second = (builder.input("x", data_type="float32", shape=[size]) for size in (1, 2))
    with pytest.raises(TypeError, match="both named 'x'"):
        builder.build({"y": builder.add(first, second)})
    graph = builder.build({"y": builder.neg(second)})
    assert_array_equal(context.compute(graph, {"x": array([1, 2])})["y"], [-1, -2])


@pytest.mark.parametrize(("sizes", "means"), [([2, 2], [1, 2.5]), ([3, 3], [1, 2.5, 4])])
def test_output_sizes_keep_the_padding_and_an_average_counts_only_real_elements(compute, sizes, means):
    image = np.tile(array([1, 2, 3, 4]), (1, 1, 4, 1))
    window = {"window_dimensions": [2, 2], "strides": [2, 2], "padding": [1, 0, 1, 0], "output_sizes": sizes}
    assert_array_equal(compute(lambda b, x: b.average_pool2d(x, **window), image), [[[means] * sizes[0]]])


def test_output_sizes_are_the_floor_or_the_ceiling(numpy):
    builder = webnn.MLGraphBuilder(numpy)
    image = builder.input("image", data_type="float32", shape=[1, 1, 5, 5])
    with pytest.raises(TypeError, match=r"must be \[2, 2\] or \[3, 3\]"):
        builder.max_pool2d(image, window_dimensions=[2, 2], strides=[2, 2], output_sizes=[4, 4])


@pytest.mark.parametrize(
    ("data_type", "indices", "positions"),
    [
        ("int32", [-(2**31), -4, -3, -1, 3, 2**31 - 1], [0, 0, 0, 2, 2, 2]),
        ("uint32", [1, 3, 2**31, 2**32 - 1], [1, 2, 2, 2]),
        ("int64", [-(2**63), -(2**32) + 1, -2, 2**32, 2**63 - 1], [0, 0, 1, 2, 2]),
    ],
)
def test_gathers_clamp_indices_and_then_wrap_negative_ones(compute, data_type, indices, positions):
    def gathers(b, x, i):
        return b.concat([b.gather(x, i), b.gather_elements(x, i), b.gather_nd(x, b.reshape(i, [len(indices), 1]))], 0)

    assert_array_equal(compute(gathers, array([0, 1, 2]), array(indices, data_type)), positions * 3)


def test_scatters_clamp_indices_and_then_wrap_negative_ones(compute):
    def scatters(b, x, i, updates):
        return b.concat([b.scatter_elements(x, i, updates), b.scatter_nd(x, b.reshape(i, [3, 1]), updates)], 0)

    result = compute(scatters, array([0] * 5), array([99, -99, -2], "int32"), array([1, 2, 3]))
    assert_array_equal(result, [2, 0, 0, 3, 1] * 2)


def test_gather_may_give_a_scalar(compute):
    assert_array_equal(compute(lambda b, x, i: b.gather(x, i), array([4, 5]), array(1, "int32")), array(5), strict=True)


def test_quantization_applies_its_formula_to_a_negative_scale(compute):
    factors = array([-0.5]), array([3], "int8")
    assert_array_equal(compute(lambda b, *x: b.quantize_linear(*x), array([2, -1, 99]), *factors), [-1, 5, -128])
    assert_array_equal(compute(lambda b, *x: b.dequantize_linear(*x), array([-1, 5], "int8"), *factors), [2, -1])


def test_the_highest_rank_is_8(numpy):
    builder = webnn.MLGraphBuilder(numpy)
    x = builder.input("x", data_type="int32", shape=[1] * 8)
    for raise_rank in (lambda: builder.reshape(x, [1] * 9), lambda: builder.gather(x, x)):
        with pytest.raises(TypeError, match="but the limit is 8"):
            raise_rank()


@pytest.mark.parametrize(
    ("data_type", "bounds", "values", "clamped"),
    [
        ("float32", {}, [-np.inf, 1, np.inf], [-np.inf, 1, np.inf]),
        ("float32", {"min_value": np.nan, "max_value": 2}, [-9, 9], [-9, 2]),
        ("int32", {"min_value": np.nan, "max_value": np.nan}, [-9, 9], [-9, 9]),
        ("int8", {"min_value": -1000, "max_value": 1000}, [-128, 127], [-128, 127]),
        ("uint8", {"min_value": -np.inf, "max_value": 256}, [0, 255], [0, 255]),
        ("int32", {"min_value": -2.9, "max_value": 2.9}, [-9, 9], [-2, 2]),
        ("int64", {"max_value": 2**60 + 1}, [2**60, 2**62], [2**60, 2**60 + 1]),
    ],
)
def test_clamp_saturates_and_truncates_its_bounds_and_ignores_nan(compute, data_type, bounds, values, clamped):
    assert compute(lambda b, x: b.clamp(x, **bounds), array(values, data_type)).tolist() == clamped


def test_cast_and_gather_elements_do_not_copy_the_input_descriptor(numpy):
    builder = webnn.MLGraphBuilder(numpy)
    x = builder.input("x", data_type="float32", shape=[3])
    assert builder.cast(x, "int8").data_type == "int8"
    assert tuple(builder.gather_elements(x, builder.input("i", data_type="int32", shape=[5])).shape) == (5,)


def test_groups_need_not_divide_the_channels_of_a_transposed_convolution(compute):
    image, weights = array([1, 2, 3]).reshape(1, 3, 1, 1), array([1, 10, 100]).reshape(3, 1, 1, 1)
    assert compute(lambda b, *x: b.conv_transpose2d(*x, groups=2), image, weights).ravel().tolist() == [21, 300]
