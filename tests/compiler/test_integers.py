"""Products of quantised operands are exact, and get the dot instructions."""

import numpy as np
import pytest

import webnn_py as webnn
from tests.compiler.integer_cases import CASES, built
from tests.graphs import context_on, gpu_context
from tests.open.runs import Open, assert_alike
from tests.places import evaluator
from tests.wasm.engine import wasm_context
from webnn_py.onnx import extras, integers


def run(context, name):
    builder = webnn.MLGraphBuilder(context)
    output, inputs, expected = built(builder, name)
    graph = builder.build({"y": output})
    np.testing.assert_array_equal(context.compute(graph, inputs)["y"], expected, strict=True)
    return graph


def listing(graph):
    return "".join(kernel.source for kernel in graph.inspect())


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("relaxed", [False, True])
def test_on_webassembly(name, relaxed):
    code = listing(run(wasm_context(relaxed=relaxed), name))
    assert ("dot_i16x8_s" in code) == CASES[name].is_dot
    assert relaxed or "relaxed" not in code


@pytest.mark.parametrize("name", CASES)
def test_on_numpy(name):
    run(context_on("numpy"), name)


TILED = [
    "odd sizes",
    "4 bits by channel",
    "lowest by lowest",
    "short blocks",
    "blocks with zero points on both sides",
    "blocks of bytes",
    "groups",
]


@pytest.mark.slow
@pytest.mark.parametrize("name", TILED)
@pytest.mark.parametrize("tuning", ["software", "hardware"])
def test_with_packed_dots(name, tuning):
    assert "dot4I8Packed" in listing(run(gpu_context(tuning=tuning), name))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lowest by lowest", "farthest from the zero points", "blocks"])
def test_without_packed_dots(name):
    assert "dot4I8Packed" not in listing(run(gpu_context(packed_dots=False), name))


def test_any_int32_operands_wrap_around(each_context):
    a, b = (np.random.default_rng(0).integers(-(2**31), 2**31, shape, np.int32) for shape in [(3, 50), (50, 5)])
    builder = webnn.MLGraphBuilder(each_context)
    y = integers.matmul(builder, builder.input("a", data_type="int32", shape=a.shape), builder.constant(b))
    np.testing.assert_array_equal(each_context.compute(builder.build({"y": y}), {"a": a})["y"], a @ b)


def four_bit_table(builder, rows, width):
    generator = np.random.default_rng(0)
    steps = builder.constant(generator.integers(0, 16, (rows, width), np.uint8), data_type="uint4")
    scales = builder.constant(generator.random((rows, width // 32), np.float32) / 16)
    return extras.dequantize(builder, steps, scales, default_zero=8)


@pytest.mark.parametrize("tied", [False, True])
def test_weights_are_held_once(tied):
    """A table that a gather reads too is multiplied as it lies."""
    results = []
    for context in context_on("numpy"), wasm_context(relaxed=True):
        builder = webnn.MLGraphBuilder(context)
        table = four_bit_table(builder, 512, 256)
        embeddings = table if tied else builder.constant(np.eye(4, 256, dtype=np.float32))
        x = builder.gather(embeddings, builder.input("ids", data_type="int32", shape=[2]))
        graph = builder.build({"y": builder.gemm(integers.in_eight_bits(builder, x, 32), table, b_transpose=True)})
        results.append(context.compute(graph, {"ids": np.int32([3, 1])}))
    assert_alike(*results)
    assert "relaxed_dot" in listing(graph)
    assert 0.5 < context.memory_usage().constants / (512 * 256) < 0.8


def language(builder, x):
    rows = integers.in_eight_bits(builder, builder.reshape(x, [x.shape[0] * x.shape[1], 64]), 32)
    return {"y": builder.gemm(rows, four_bit_table(builder, 20, 64), b_transpose=True)}


def in_steps(builder, x):
    ones = (1,) * len(x.shape)
    scale, zero = builder.constant("float32", 2**-5, shape=ones), builder.constant("uint8", 121, shape=ones)
    return builder.dequantize_linear(builder.quantize_linear(x, scale, zero), scale, zero)


def open_terms(builder, x):
    steps = in_steps(builder, x)
    return {"y": builder.transpose(steps, permutation=[0, 2, 1]) @ steps}


def open_image(builder, x):
    filter = in_steps(builder, builder.constant(np.random.default_rng(0).normal(size=(9, 8, 3, 3)).astype(np.float32)))
    image = in_steps(builder, builder.reshape(x, [*x.shape[:2], 8, 8]))
    return {"y": builder.conv2d(image, filter, padding=[1] * 4, input_layout="nhwc")}


@pytest.mark.parametrize("function", [language, open_terms, open_image])
def test_with_open_sizes(function):
    graph = Open(wasm_context(relaxed=True), function, {"x": ("float32", ["batch", "length", 64])})
    for batch, length in (2, 5), (3, 7), (2, 6), (1, 1), (1, 11):
        sizes = {"batch": batch, "length": length}
        arrays = graph.random(sizes)
        assert_alike(graph.run(sizes, arrays), graph.static(sizes, arrays))
    kernels = graph.last.variant.program.routine.kernels
    assert any("dot_i16x8_s" in graph.context.internal.backend.target.listing(kernel) for kernel in kernels)


@pytest.mark.slow
def test_on_a_pages_webgpu(chromium, server):
    a, b = (np.random.default_rng(0).integers(0, 256, shape, np.uint8) for shape in [(9, 37), (37, 10)])

    def product(builder, a, b):
        scale, zero = builder.constant(np.ones((1, 1), np.float32)), builder.constant(np.full((1, 1), 3, np.uint8))
        return builder.matmul(builder.dequantize_linear(a, scale, zero), builder.dequantize_linear(b, scale, zero))

    with evaluator("wgsl in a page", chromium, server) as evaluate:
        np.testing.assert_array_equal(evaluate(product, a, b), (a - 3.0) @ (b - 3.0))
