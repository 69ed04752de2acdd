"""A language model's layers at real vocabulary and context sizes. Memory is counted, never timed."""

import tracemalloc

import numpy as np
import pytest

from tests.graphs import BACKENDS, build, context_on, evaluate, gpu_context
from tests.stress.test_costs import DEFAULT_LIMITS
from webnn_py.opsets.transformer import TransformerBuilder

MOST_SCRATCH = 64e6
BLOCK = 32
PERIOD = 61  # The rows of a table repeat after this many, so that the expected result is cheap.
RANDOM = np.random.default_rng(0)


def quantised_table(builder, rows, columns):
    """Return a matrix of 4-bit weights as MatMulNBits has them, and its first PERIOD rows as numbers."""
    blocks = columns // BLOCK
    levels = RANDOM.integers(0, 16, (PERIOD, blocks, BLOCK), np.uint8)
    scales = RANDOM.uniform(0.01, 0.02, (PERIOD, blocks, 1)).astype(np.float16)
    packed = np.resize(levels[..., ::2] | levels[..., 1::2] << 4, rows * columns // 2)
    widened = builder.dequantize_linear(
        builder.constant(packed.data, data_type="uint4", shape=[rows, blocks, BLOCK]),
        builder.constant(np.resize(scales, (rows, blocks, 1))),
        builder.constant(b"\x88" * (rows * blocks // 2), data_type="uint4", shape=[rows, blocks, 1]),
    )
    return builder.reshape(widened, [rows, columns]), ((levels - 8.0) * scales).reshape(PERIOD, columns)


def scratch_and_result(context, graph, x):
    """Count what the context pools, and whatever more NumPy takes during the run."""
    context._backend.player.purge()  # of the read buffers that other tests left on the shared device
    tracemalloc.start()
    result = context.compute(graph, {"x0": x})["y"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return context.memory_usage().pooled + peak, result


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("vocabulary", "width"),
    [(200_064, 3072), *(pytest.param(*size, marks=pytest.mark.complete) for size in [(151_936, 896), (262_144, 1152)])],
)
def test_an_output_layer_is_never_widened_whole(backend, vocabulary, width):
    context, x, rows = context_on(backend), RANDOM.normal(size=(1, width)).astype(np.float16), []

    def layer(b, x):
        matrix, first_rows = quantised_table(b, vocabulary, width)
        rows.extend(first_rows)
        return b.matmul(x, b.transpose(matrix))

    scratch, logits = scratch_and_result(context, build(context, layer, x), x)
    context.destroy()
    assert scratch < MOST_SCRATCH
    np.testing.assert_allclose(logits[0], np.resize(np.array(rows) @ x[0], vocabulary), rtol=1e-3, atol=1e-4)


def test_a_gather_widens_only_its_rows_and_a_tied_table_is_held_once(each_context):
    vocabulary, width, tokens, rows = 16_384, 1024, np.array([5, 16_383], np.int32), []

    def tied(b, tokens):
        matrix, first_rows = quantised_table(b, vocabulary, width)
        rows.extend(first_rows)
        return b.gemm(b.gather(matrix, tokens), matrix, b_transpose=True)

    graph = build(each_context, tied, tokens)
    scratch, logits = scratch_and_result(each_context, graph, tokens)
    assert scratch < 8e6  # of the 67 MB that the widened table would take
    assert 0 < each_context.memory_usage().constants <= vocabulary * width * (1 / 2 + 4.5 / BLOCK)  # with wide scales
    table = np.array(rows)
    expected = (table[tokens % PERIOD] @ table.T)[:, np.arange(vocabulary) % PERIOD]
    np.testing.assert_allclose(logits, expected, rtol=1e-3, atol=1e-4)


def test_a_float_matrix_that_is_gathered_and_multiplied_is_held_once(each_context):
    table, tokens = RANDOM.normal(size=(512, 64)).astype(np.float32), np.arange(20, dtype=np.int32)

    def tied(b, tokens):
        matrix = b.constant(table)
        return b.gemm(b.gather(matrix, tokens), matrix, b_transpose=True)

    graph = build(each_context, tied, tokens)
    assert each_context.memory_usage().constants == table.nbytes
    found = each_context.compute(graph, {"x0": tokens})["y"]
    np.testing.assert_allclose(found, table[:20] @ table.T, atol=1e-4)


def causal_attention(b, x):
    """Spell it out as clients do. The mask comes from positions, so it need not be held either."""
    tokens, width = x.shape[-2:]
    positions = np.arange(tokens, dtype=np.int32)
    seen = b.lesser_or_equal(b.constant(positions), b.constant(positions.reshape(-1, 1)))
    scores = b.mul(b.matmul(x, b.transpose(x, permutation=[0, 1, 3, 2])), b.constant(x.data_type, width**-0.5))
    return b.matmul(b.softmax(b.where(seen, scores, b.constant(x.data_type, -np.inf)), 3), x)


@pytest.fixture(params=["wgsl", "wasm"])
def compiling_context(request):
    context = gpu_context(**DEFAULT_LIMITS) if request.param == "wgsl" else context_on("wasm")
    yield context
    context.destroy()


@pytest.mark.parametrize(("heads", "data_type"), [(7, np.float32), (12, np.float16)])
def test_attention_over_8192_tokens_holds_no_scores(compiling_context, heads, data_type):
    """The scores are still an operand, so they must be within `max_tensor_byte_length`."""
    graph = build(compiling_context, causal_attention, np.empty((1, heads, 8192, 64), data_type))
    assert graph.inspect()[0].name == "attention"
    usage = compiling_context.memory_usage()
    assert usage.pooled + usage.constants < MOST_SCRATCH


def test_the_op_sets_attention_has_no_such_operand(compiling_context):
    builder = TransformerBuilder(compiling_context)
    x = builder.input("x", data_type="float32", shape=[1, 12, 8192, 64])
    graph = builder.build({"y": builder.scaled_dot_product_attention(x, x, x, causal=True)})
    assert [kernel.name for kernel in graph.inspect()] == ["attention"]
    usage = compiling_context.memory_usage()
    assert usage.pooled + usage.constants < MOST_SCRATCH


@pytest.mark.slow
def test_attention_over_8192_tokens_is_right(compiling_context):
    x = RANDOM.normal(size=(1, 1, 8192, 16)).astype(np.float32)
    found = compiling_context.compute(build(compiling_context, causal_attention, x), {"x0": x})["y"]
    for query in [0, 1, 4097, 8191]:
        keys = x[0, 0, : query + 1].astype(float)
        weights = np.exp(keys @ keys[-1] / 4)
        np.testing.assert_allclose(found[0, 0, query], weights @ keys / weights.sum(), atol=2e-5)


def test_attention_of_one_query_to_values_of_one_element(each_context):
    def attend(b, x):
        query = b.slice(x, [0, 0], [1, 1])
        return b.matmul(b.softmax(b.matmul(query, b.transpose(x)), 1), x)

    x = np.array([[1], [2], [3], [4]], np.float32)
    weights = np.exp(x[:, 0])
    assert evaluate(each_context, attend, x).item() == pytest.approx(weights @ x[:, 0] / weights.sum())
