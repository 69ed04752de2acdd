"""Speed, guarded by counts: kernels, shaders and bytes. The compiler needs no device for these."""

import numpy as np
import pytest

import webnn_py as webnn
from harness.models import catalog
from tests.graphs import gpu_context
from webnn_py.compiler.plan import compile_plan
from webnn_py.wasm.target import WasmTarget
from webnn_py.wgsl.emitter import WgslEmitter
from webnn_py.wgsl.target import WgslTarget

SOFTWARE = WgslTarget(tuning="software")
on_each_target = pytest.mark.parametrize("target", [SOFTWARE, WasmTarget()], ids=["wgsl", "wasm"])


def new_builder():
    return webnn.MLGraphBuilder(webnn.ml.create_context(device_type="cpu"))


def plan_of(outputs, *arguments):
    return compile_plan({name: operand.node for name, operand in outputs.items()}, *arguments)


def routine_of(function, *shapes, target=SOFTWARE):
    builder = new_builder()
    inputs = [builder.input(f"x{i}", data_type="float32", shape=shape) for i, shape in enumerate(shapes)]
    return plan_of({"y": function(builder, *inputs)}, target).run.routine


def kernels(target, function, *shapes):
    return [step.name for step in routine_of(function, *shapes, target=target).steps]


@on_each_target
def test_views_and_pointwise_ops_are_one_kernel(target):
    def chain(b, x, y):
        return b.tanh(b.mul(b.reshape(b.transpose(b.pad(b.exp(x), [1, 0], [1, 0])), [60]), y))

    assert kernels(target, chain, [8, 6], [60]) == ["map"]


@on_each_target
def test_a_convolution_takes_in_its_normalisation_residual_and_activation(target):
    def block(b, x, w, statistic):
        return b.relu(b.add(b.batch_normalization(b.conv2d(x, w, padding=[1] * 4), statistic, statistic), x))

    maps = 1 + 2 * target.limits.writes_pieces  # 1 / sqrt(variance); then the padding, and the input within it
    assert kernels(target, block, [1, 16, 8, 8], [16, 16, 3, 3], [16]) == ["map"] * maps + ["matmul"]


@on_each_target
def test_a_depthwise_convolution_is_a_map(target):
    assert kernels(target, lambda b, x, w: b.relu(b.conv2d(x, w, groups=16)), [1, 16, 8, 8], [16, 1, 3, 3]) == ["map"]


@on_each_target
def test_a_normalisation_is_one_kernel_however_it_is_spelled(target):
    def spelled_out(b, x):
        deviation = b.sub(x, b.reduce_mean(x, axes=[1], keep_dimensions=True))
        variance = b.reduce_mean(b.pow(deviation, b.constant("float32", 2)), axes=[1], keep_dimensions=True)
        return b.div(deviation, b.sqrt(b.add(variance, b.constant("float32", 1e-5))))

    for function in spelled_out, lambda b, x: b.layer_normalization(x), lambda b, x: b.softmax(x, 1):
        assert kernels(target, function, [16, 384]) == ["row"]


@on_each_target
def test_an_unrolled_network_reuses_its_code(target):
    def distinct(steps):
        shapes = [steps, 1, 8], [1, 64, 8], [1, 64, 16]
        return len(routine_of(lambda b, *operands: b.lstm(*operands, steps, 16)[0], *shapes, target=target).kernels)

    assert distinct(64) == distinct(16) < 10


def test_a_kernel_that_repeats_is_written_once(monkeypatch):
    def layers(b, x, w):
        for _ in range(20):
            x = b.softmax(b.matmul(x, w), 1)
        return x

    written, finish = [], WgslEmitter.finish
    monkeypatch.setattr(WgslEmitter, "finish", lambda emit: written.append(emit) or finish(emit))
    assert len(routine_of(layers, [16, 16], [16, 16]).steps) == 40
    assert len(written) <= 5  # each of the two, and again where it touches an input or the output


def test_kernels_that_differ_only_in_a_zeros_sign_or_in_wiring_are_told_apart():
    context = gpu_context()
    builder = webnn.MLGraphBuilder(context)
    x, y = (builder.input(name, data_type="float32", shape=[4]) for name in "xy")
    outputs = {
        "plus": builder.pad(x, [1], [0], value=0.0),
        "minus": builder.pad(x, [1], [0], value=-0.0),
        "first": builder.sub(builder.mul(x, y), x),
        "second": builder.sub(builder.mul(x, y), y),
    }
    results = context.compute(builder.build(outputs), {"x": np.full(4, 2, np.float32), "y": np.full(4, 5, np.float32)})
    assert [np.signbit(results[name][0]) for name in ("plus", "minus")] == [False, True]
    assert [results[name][0] for name in ("first", "second")] == [8, 5]


def test_a_kernel_stays_within_the_limit_on_bindings():
    def total(b, first, *others):
        for other in others:
            first = b.add(first, other)
        return first

    assert [len(step.bindings) for step in routine_of(total, *[[16]] * 19).steps] == [8, 8, 8]


def test_int4_weights_stay_int4():
    context = gpu_context(tuning="software")
    builder = webnn.MLGraphBuilder(context)
    weights, zero = (builder.constant(np.ones(shape, np.uint8), data_type="uint4") for shape in [(256, 512), (256, 16)])
    matrix = builder.dequantize_linear(weights, builder.constant(np.ones((256, 16), np.float32)), zero)
    x = builder.input("x", data_type="float32", shape=[1, 512])
    graph = builder.build({"y": builder.matmul(x, builder.transpose(matrix))})
    assert [kernel.name for kernel in graph.inspect()] == ["row"]
    assert context.memory_usage().constants <= 256 * 512 // 2 + 2 * 256 * 16 * 4
    assert context.memory_usage().pooled <= 256


@pytest.mark.parametrize(
    ("model", "most_kernels", "most_shaders"),
    [(lambda: catalog.minilm(True), 70, 11), (lambda: catalog.resnet18(True), 23, 20), (catalog.depthwise, 54, 32)],
    ids=["minilm", "resnet18", "depthwise"],
)
def test_a_model_takes_few_kernels_and_little_memory(model, most_kernels, most_shaders):
    routine = plan_of(model().network(new_builder()), SOFTWARE._replace(max_storage_buffers=16)).run.routine
    assert len(routine.steps) <= most_kernels
    assert len(routine.kernels) <= most_shaders

    # A value lives from the step that writes it to the last that reads it.
    live, tenants = np.zeros(len(routine.steps)), {}
    for time, step in enumerate(routine.steps):
        for slot, _, _ in step.bindings[:-1]:
            if slot in tenants:
                size, since = tenants[slot]
                live[since + 1 : time + 1] += size
                tenants[slot] = size, time
        slot, _, size = step.bindings[-1]
        if slot < len(routine.scratch):
            tenants[slot] = size, time
            live[time] += size
    assert sum(routine.scratch) <= 1.5 * live.max()


def test_each_kernel_is_announced_once_so_that_a_device_can_start_on_it():
    expected = []
    plan = plan_of(catalog.depthwise().network(new_builder()), SOFTWARE, expected.append)
    assert expected == [kernel for stage in plan.stages for kernel in stage.routine.kernels]


def test_float16_is_rounded_once_and_only_where_it_was_computed():
    builder = new_builder()
    cache, new = (builder.input(name, data_type="float16", shape=[2]) for name in ("cache", "new"))
    y = builder.where(builder.input("keep", data_type="uint8", shape=[2]), cache, builder.tanh(new))
    (shader,) = plan_of({"y": y}, SOFTWARE).run.routine.kernels
    main = shader.code.partition("\n}\n")[0]
    assert (main.count("float16_value_u32("), main.count("float16_bits(")) == (2, 2)


@on_each_target
def test_a_cache_that_onnxruntime_web_copies_takes_one_kernel_and_no_scratch(target):
    builder, outputs = new_builder(), {}
    position = builder.input("position", data_type="int32", shape=[1, 1])
    new = builder.input("new", data_type="float32", shape=[1, 64])
    for name in "abcd":
        cache = builder.cast(builder.input(name, data_type="float16", shape=[256, 64]), "float32")
        present = builder.scatter_nd(cache, position, new)
        outputs |= {f"present {name}": builder.cast(present, "float16"), f"scores {name}": new @ present.T}
    routine = plan_of(outputs, target).run.routine
    assert len(routine.steps) <= len(outputs) + 3  # which make the table of rows
    assert sum(routine.scratch) < 256 * 64


@on_each_target
def test_a_kernel_lists_only_the_operators_that_it_computes(target):
    def listed(data_type, outputs):
        builder = new_builder()
        h, wide = (builder.input(name, data_type=data_type, shape=[rows, 64]) for name, rows in [("h", 1), ("w", 4)])
        steps = plan_of(dict(zip("ab", outputs(builder, h, wide), strict=True)), target).run.routine.steps
        return {step.operators for step in steps}

    assert listed("float16", lambda b, h, _: [b.mul(h, h), b.reduce_sum(h)]) == {("mul",), ("reduceSum",)}
    assert listed("float16", lambda b, h, _: [b.mul(h, h), b.cast(h, "float32")]) == {("mul",), ("cast",)}
    for data_type in "float16", "float32":
        assert listed(data_type, lambda b, h, wide: [b.mul(h, wide), b.add(h, wide)]) == {("mul",), ("add",)}


@pytest.mark.parametrize(("op", "most_calls"), [("mul", 40), ("sin", 16)])
def test_a_shader_is_bounded_by_its_code(op, most_calls):
    """A driver inlines every call, and takes minutes over a few hundred."""

    def chain(b, x):
        for _ in range(90):
            x = b.mul(x, x) if op == "mul" else b.sin(x)
        return x

    def pooled(b, x):
        return b.reduce_sum(b.sin(b.sin(x)), axes=[1])

    for shader in [*routine_of(chain, [64]).kernels, *routine_of(pooled, [63, 27]).kernels]:
        assert shader.code.partition("\n}\n")[0].count(f"{op}_f32(") <= most_calls
