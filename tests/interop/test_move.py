"""A GPU context moves to the application's device with all that it holds, or stays as it was."""

import asyncio
from threading import Event, Thread

import numpy as np
import pytest
import wgpu

import webnn_py as webnn
from tests.graphs import build
from webnn_py.promise import Promise

FOUR = {"data_type": "float32", "shape": [4], "readable": True, "writable": True}
WEIGHT = np.random.default_rng(0).integers(-4, 5, (64, 64)).astype(np.float32)
ROWS = WEIGHT[:16].copy()


def new_device(limits=None):
    return wgpu.gpu.request_adapter_sync().request_device_sync(required_limits=limits or {})


def finish(call):
    return asyncio.run(asyncio.wait_for(call, 120))


def layer(builder, x):
    """It has a constant that is derived at build, and an intermediate."""
    weight = builder.constant(WEIGHT)
    return builder.matmul(builder.gemm(x, weight, b_transpose=True), weight)


@pytest.fixture
def context():
    context = webnn.ml.create_context(device_type="gpu")
    assert context.accelerated
    return context


@pytest.fixture
def tensor(context):
    tensor = context.create_tensor(**FOUR)
    context.write_tensor(tensor, [1, 2, 3, 4])
    return tensor


@pytest.fixture
def doubling(context):
    return build(context, lambda builder, x: builder.add(x, x), np.zeros(4, np.float32))


@pytest.fixture
def stalled(context, tensor, monkeypatch):
    """Begin a move that cannot end until the first result is called. The others are its device and its outcome."""
    player, device, gate = context._backend.player, new_device(), Promise()
    read = player.read

    def slow_read(*arguments):
        data, late = read(*arguments), Promise()
        gate.then(lambda _: data.then(late.adopt))
        return late

    with monkeypatch.context() as patch:
        patch.setattr(player, "read", slow_read)
        outcome = context.create_exportable_tensor_async(device, **FOUR)
    return lambda: gate.resolve(None), device, outcome


def test_tensors_constants_graphs_and_builders_all_move(context, tensor, doubling):
    graphs = [build(context, layer, ROWS) for _ in range(2)]
    builder = webnn.MLGraphBuilder(context)
    unbuilt = builder.neg(builder.constant(context.create_constant_tensor(ROWS)))
    before, device = context.memory_usage(), new_device()

    result = context.create_exportable_tensor(device, **FOUR)
    assert context.memory_usage()[:2] == (before.constants, before.tensors + 16)
    assert context.backend_info.reason == "the application gave its own device"
    context.dispatch(doubling, {"x0": tensor}, {"y": result})
    with context.export_to_gpu(result) as buffer:
        assert device.queue.read_buffer(buffer).cast("f").tolist() == [2, 4, 6, 8]
    for graph in [*graphs, build(context, layer, ROWS)]:
        np.testing.assert_array_equal(context.compute(graph, {"x0": ROWS})["y"], ROWS @ WEIGHT.T @ WEIGHT)
    assert context.memory_usage().constants == before.constants
    np.testing.assert_array_equal(context.compute(builder.build({"y": unbuilt}), {})["y"], -ROWS)
    context.destroy()
    assert context.memory_usage() == (0, 0, 0)


def test_graphs_are_compiled_again_for_lower_limits(context):
    context._backend.target = context._backend.target._replace(tuning="hardware")
    parts = [ROWS + number for number in range(6)]

    def joined(builder, *inputs):
        return builder.reduce_mean(layer(builder, builder.concat(inputs, 0)), axes=[0], keep_dimensions=True)

    graph, feeds = build(context, joined, *parts), {f"x{number}": part for number, part in enumerate(parts)}
    expected, kernels = context.compute(graph, feeds)["y"], graph.inspect()
    limits = {"max-storage-buffers-per-shader-stage": 4, "max-compute-invocations-per-workgroup": 128}
    context.create_exportable_tensor(new_device(limits), **FOUR)
    assert graph.inspect() != kernels
    np.testing.assert_allclose(context.compute(graph, feeds)["y"], expected, rtol=1e-6)


def test_a_context_moves_only_once_and_then_shares_the_devices_fate(context):
    device, bystander = new_device(), webnn.ml.create_context(device_type="gpu")
    for call in [context.create_exportable_tensor_async(device, **FOUR) for _ in range(3)]:
        context.export_to_gpu(finish(call)).release()
    with pytest.raises(webnn.NotSupportedError, match="keeps the first"):
        context.create_exportable_tensor(new_device(), **FOUR)
    device.destroy()
    with pytest.raises(webnn.InvalidStateError, match="was destroyed"):
        context.create_tensor(**FOUR)
    assert bystander.read_tensor(bystander.create_tensor(**FOUR)).tolist() == [0] * 4


@pytest.mark.parametrize(
    ("limits", "shape", "error", "message"),
    [
        ({"max-buffer-size": 2**13}, [4], webnn.NotSupportedError, "cannot move .* 16384 bytes .* limit is 8192"),
        ({"max-storage-buffers-per-shader-stage": 2}, [4], webnn.NotSupportedError, "cannot move .* storage buffers"),
        ({"max-buffer-size": 2**20}, [2**20], webnn.UnknownError, "limit is 1048576"),
        ({}, [0], TypeError, "create_exportable_tensor"),
    ],
)
def test_after_a_failure_the_context_is_as_it_was_and_can_still_move(context, tensor, limits, shape, error, message):
    graph = build(context, layer, ROWS)
    before, info = context.memory_usage(), context.backend_info
    with pytest.raises(error, match=message):
        context.create_exportable_tensor(new_device(limits), **FOUR | {"shape": shape})
    assert (context.memory_usage()[:2], context.backend_info) == (before[:2], info)
    device = new_device()
    for _ in range(2):
        assert context.read_tensor(tensor).tolist() == [1, 2, 3, 4]
        np.testing.assert_array_equal(context.compute(graph, {"x0": ROWS})["y"], ROWS @ WEIGHT.T @ WEIGHT)
        context.create_exportable_tensor(device, **FOUR)


@pytest.mark.parametrize("succeeds", [True, False])
def test_calls_during_the_move_keep_their_order_and_their_data(context, tensor, doubling, request, succeeds):
    result = context.create_tensor(**FOUR)
    release, device, outcome = request.getfixturevalue("stalled")
    reads, values = [context.read_tensor_async(tensor)], np.zeros(4, np.float32)
    for value in (5, 6):
        values[:] = value
        context.write_tensor(tensor, values)
        context.dispatch(doubling, {"x0": tensor}, {"y": result})
        reads.append(context.read_tensor_async(result))
    builder = webnn.MLGraphBuilder(context)
    late = builder.build_async({"y": builder.neg(builder.constant(values))})
    values[:] = 0
    doubling.destroy()
    if not succeeds:
        device.destroy()
    release()
    if succeeds:
        finish(outcome)
    else:
        with pytest.raises(webnn.InvalidStateError, match=r"stays where it is, since .* destroyed"):
            finish(outcome)
    assert [finish(read).tolist() for read in reads] == [[1, 2, 3, 4], [10] * 4, [12] * 4]
    assert context.compute(finish(late), {})["y"].tolist() == [-6] * 4


def test_a_context_destroyed_during_the_move_rejects_its_calls_and_holds_nothing(context, tensor, stalled):
    release, _, outcome = stalled
    context.write_tensor(tensor, [0] * 4)
    calls = [outcome, context.read_tensor_async(tensor), context.create_tensor_async(**FOUR)]
    context.destroy()
    release()
    for call in calls:
        with pytest.raises(webnn.InvalidStateError, match="it was destroyed"):
            finish(call)
    assert context.memory_usage() == (0, 0, 0)


def test_another_threads_dispatches_all_count(context):
    graph = build(context, lambda builder, x: builder.add(x, builder.constant("float32", 1)), np.zeros(4, np.float32))
    tensors, device, moved, rounds = [context.create_tensor(**FOUR) for _ in "ab"], new_device(), Event(), []

    def count():
        while not moved.wait(0.001):
            context.dispatch(graph, {"x0": tensors[0]}, {"y": tensors[1]})
            context.dispatch(graph, {"x0": tensors[1]}, {"y": tensors[0]})
            rounds.append(2)

    (thread := Thread(target=count)).start()
    try:
        context.create_exportable_tensor(device, **FOUR)
    finally:
        moved.set()
        thread.join()
    assert context.read_tensor(tensors[0]).tolist() == [sum(rounds)] * 4
