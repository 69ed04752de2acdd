"""Work that passes a driver's budget of loop iterations, or a device's limits: right, or refused at the build."""

import numpy as np
import pytest

import webnn_py as webnn
from tests.fuzz import oracle
from tests.graphs import build, evaluate, gpu_context
from tests.stress.backends import usually_on

pytestmark = pytest.mark.slow
COUNT = 10_000_019
RANDOM = np.random.default_rng(0)


def test_reductions_scans_and_dot_products_of_ten_million(each_context):
    x = RANDOM.random(COUNT, np.float32)
    exact = x.astype(float)
    assert evaluate(each_context, lambda b, x: b.reduce_sum(x), x) == pytest.approx(exact.sum(), rel=1e-5)
    assert evaluate(each_context, lambda b, x: b.arg_max(x, 0), x) == x.argmax()
    np.testing.assert_allclose(
        evaluate(each_context, lambda b, x: b.cumulative_sum(x, 0), x), exact.cumsum(), rtol=1e-5
    )
    dot = evaluate(each_context, lambda b, *x: b.matmul(*x), x[None], x[:, None])
    assert dot.item() == pytest.approx(exact @ exact, rel=1e-5)


def test_long_sums_across_memory_and_in_a_tile(each_context):
    x = RANDOM.random((300_001, 9), np.float32)
    exact = x.astype(float)
    np.testing.assert_allclose(
        evaluate(each_context, lambda b, x: b.reduce_sum(x, axes=[0]), x), exact.sum(0), rtol=1e-5
    )
    np.testing.assert_allclose(
        evaluate(each_context, lambda b, x: b.gemm(x, x, a_transpose=True), x), exact.T @ exact, rtol=1e-5
    )
    np.testing.assert_allclose(
        evaluate(each_context, lambda b, x: b.softmax(x, 1), x.T), oracle.softmax(exact.T, 1), rtol=1e-5
    )


def test_a_convolution_thousands_of_channels_deep(each_context):
    x, w = (RANDOM.integers(-2, 3, shape).astype(np.float32) for shape in [(1, 8191, 5, 5), (9, 8191, 3, 3)])
    expected = oracle.conv2d(x, w, [1] * 4, [1, 1], [1, 1], 1, "nchw", "oihw")
    np.testing.assert_array_equal(evaluate(each_context, lambda b, *x: b.conv2d(*x, padding=[1] * 4), x, w), expected)


def test_tensors_past_the_binding_limit():
    x = np.arange(6000 * 6000, dtype=np.int32).reshape(6000, 6000)
    result = evaluate(gpu_context(max_binding_bytes=2**27), lambda b, x: b.sub(b.reverse(x), x), x)
    assert np.array_equal(result, x[::-1, ::-1] - x)


def test_an_intermediate_past_the_devices_limit_is_refused_by_label():
    """As float16 the operand would fit the device, and only its float32 sums are too large."""

    def graph(b, x):
        total = b.cumulative_sum(b.expand(x, [2**12, 2**12 + 8, 4]), 2, label="huge")
        return b.reduce_max(total)

    with pytest.raises(webnn.NotSupportedError, match=r"\[huge\] cumulative_sum: .* limit is 268435456"):
        build(gpu_context(max_binding_bytes=2**27, max_buffer_bytes=2**28), graph, np.ones(4, np.float16))


def test_a_concat_of_8192(each_context):
    def graph(b, x):
        return b.concat([b.add(x, b.constant("int32", i)) for i in range(8192)], 0)

    assert evaluate(each_context, graph, np.zeros(1, np.int32)).tolist() == list(range(8192))


@usually_on("each_context", "wgsl")  # test_page.py has a chain on the others.
def test_a_chain_of_100000_operators(each_context):
    def graph(b, x):
        one = b.constant("int32", 1)
        for _ in range(100_000):
            x = b.add(x, one)
        return x

    assert evaluate(each_context, graph, np.arange(3, dtype=np.int32)).tolist() == [100_000, 100_001, 100_002]


def test_an_lstm_of_1000_steps(each_context):
    arrays = [RANDOM.uniform(-0.5, 0.5, shape).astype(np.float32) for shape in [(1000, 2, 4), (1, 32, 4), (1, 32, 8)]]
    options = {
        "direction": "forward",
        "return_sequence": True,
        "layout": "iofg",
        "activations": ["sigmoid", "tanh", "tanh"],
    }
    got = evaluate(each_context, lambda b, *x: b.lstm(*x, 1000, 8, **options)[2], *arrays)
    np.testing.assert_allclose(got, oracle.FORMULAS["lstm"](*arrays, 1000, 8, **options)[2], atol=1e-5)
