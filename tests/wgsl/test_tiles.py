"""Every tile of every class of adapter, on shapes that straddle its edges."""

import numpy as np
import pytest

from tests.fuzz import oracle
from tests.graphs import TILES, evaluate, gpu_context
from webnn_py.wgsl.tuning import TUNINGS


@pytest.fixture(params=TILES)
def context(request, monkeypatch):
    monkeypatch.setitem(TUNINGS, request.param, TILES[request.param])
    return gpu_context(tuning=request.param)


def integers(*shape):
    """Small whole numbers, so that any order of summing is exact."""
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("rows", "terms", "columns"), [(129, 33, 131), (32, 256, 128), (1, 515, 70), (70, 64, 1), (9, 1, 9)]
)
def test_a_product_is_exact(context, rows, terms, columns):
    a, b = integers(2, rows, terms), integers(2, terms, columns)
    np.testing.assert_array_equal(evaluate(context, lambda builder, *x: builder.matmul(*x), a, b), a @ b)


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_a_convolution_with_a_tail_is_exact(context, layout):
    x, w, bias = oracle.laid_out(integers(2, 32, 9, 11), "nchw", layout), integers(20, 16, 3, 3), integers(20)
    options = {"padding": [1, 0, 1, 2], "strides": [1, 2], "dilations": [2, 1], "groups": 2}
    options |= {"input_layout": layout, "filter_layout": "oihw"}
    got = evaluate(context, lambda b, x: b.relu(b.conv2d(x, b.constant(w), bias=b.constant(bias), **options)), x)
    np.testing.assert_array_equal(got, np.maximum(oracle.conv2d(x, w, bias=bias, **options), 0))
