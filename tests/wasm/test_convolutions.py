"""Results that are written in pieces, and windows that are read where they lie. Whole numbers keep the sums exact."""

import numpy as np
import pytest

from tests.fuzz import oracle
from tests.graphs import build, context_on, evaluate


def integers(*shape):
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(np.float32)


def assert_as_on_numpy(function, *arrays):
    got, wanted = (evaluate(context_on(backend), function, *arrays) for backend in ("wasm", "numpy"))
    np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("outputs", [1, 2, 11, 13])
@pytest.mark.parametrize(
    ("image", "window", "strides"),
    [((6, 22), (3, 3), [1, 1]), ((5, 33), (2, 11), [1, 2]), ((1, 150), (1, 20), [1, 2]), ((7, 9), (5, 5), [1, 1])],
)
def test_a_convolution_of_few_channels(outputs, image, window, strides):
    x, w = integers(2, 5, *image), integers(outputs, 5, *window)
    options = {"padding": [0, 0, 1, 1], "strides": strides, "dilations": [1, 1], "groups": 1}
    options |= {"input_layout": "nchw", "filter_layout": "oihw"}
    got = evaluate(context_on("wasm"), lambda b, x: b.conv2d(x, b.constant(w), **options), x)
    np.testing.assert_array_equal(got, oracle.conv2d(x, w, **options))


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("side", [2, 7, 12])
def test_branches_are_written_into_their_padded_concatenation(layout, side):
    def block(b, x):
        branches = [b.conv2d(x, b.constant(integers(count, 3, 1, 1)), input_layout=layout) for count in (9, 10)]
        joined = b.concat([*branches, b.abs(x)], layout.index("c"))
        return b.max_pool2d(joined, window_dimensions=[3, 3], padding=[1] * 4, layout=layout)

    x = oracle.laid_out(integers(2, 3, side, side), "nchw", layout)
    assert_as_on_numpy(block, x)
    names = [kernel.name for kernel in build(context_on("wasm"), block, x).inspect()]
    assert sorted(names) == ["map"] * 3 + ["matmul"] * 2  # the padding, abs and the pool


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_part_that_is_read_again_is_copied(axis):
    def joined(b, x):
        twice, total = b.matmul(x, x), b.cumulative_sum(x, 1)
        inner = b.concat([twice, x, twice, b.pad(b.slice(total, [0, 1, 0], [3, 4, 5]), [0, 1, 0], [0, 0, 0])], axis)
        return b.concat(
            [b.cumulative_sum(x, 2), inner, b.sub(x, b.reduce_max(x, axes=[2], keep_dimensions=True))], axis
        )

    assert_as_on_numpy(joined, integers(3, 5, 5))
