import asyncio
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import webnn_py as webnn
from tests.graphs import build, evaluate

ONES = np.ones(100, np.int32)
OPEN = {"data_type": "int32", "shape": [100], "readable": True, "writable": True}


def doubling(context):
    return build(context, lambda builder, x: builder.add(x, x), ONES)


def test_a_new_tensor_is_zero_even_in_reused_memory(context):
    for _ in range(5):
        tensor = context.create_tensor(**OPEN)
        assert not context.read_tensor(tensor).any()
        context.write_tensor(tensor, ONES)
        tensor.destroy()


def test_calls_take_effect_when_made_and_not_when_awaited(context):
    async def main():
        graph = doubling(context)
        x, y = await asyncio.gather(context.create_tensor_async(**OPEN), context.create_tensor_async(**OPEN))
        reads = []
        for value in range(50):
            context.write_tensor(x, ONES * value)
            context.dispatch(graph, {"x0": x}, {"y": y})
            reads.append(context.read_tensor_async(y))
        return [(await read)[0] for read in reversed(reads)]

    assert asyncio.run(main()) == list(range(98, -1, -2))


def test_every_blocking_call_has_an_async_twin(device_type):
    async def main():
        context = await webnn.ml.create_context_async(device_type=device_type)
        builder = webnn.MLGraphBuilder(context)
        weight = builder.constant(await context.create_constant_tensor_async(ONES))
        graph = await builder.build_async({"y": builder.neg(weight)})
        result = await context.compute_async(graph, {})
        seconds = await context.profile_async(graph, {}, {"y": await context.create_tensor_async(**OPEN)})
        assert len(seconds) == len(graph.inspect()) > 0
        refused = context.create_tensor_async(data_type="int32", shape=[0])
        with pytest.raises(TypeError, match="at least 1"):
            await refused
        asyncio.get_running_loop().call_soon(context.destroy)
        return result["y"][0], (await context.lost).message

    assert asyncio.run(main()) == (-1, "the context is lost: it was destroyed")


def test_dropped_objects_free_their_memory(context):
    tensor = context.create_tensor(**OPEN)
    matrix = np.ones((64, 64), np.float32)
    graph = build(context, lambda b, x: b.matmul(b.matmul(x, b.constant(matrix)), x), matrix)
    builder = webnn.MLGraphBuilder(context)
    builder.constant(-matrix)
    usage = context.memory_usage()
    assert (usage.constants, usage.tensors) == (2 * matrix.nbytes, 400)
    assert usage.pooled >= matrix.nbytes
    del tensor, graph, builder
    gc.collect()
    assert context.memory_usage() == (0, 0, 0)


def test_destroying_a_context_frees_everything_and_spares_the_others(context, device_type):
    other = webnn.ml.create_context(device_type=device_type)
    tensor, graph = context.create_tensor(**OPEN), doubling(context)
    context.destroy()
    assert context.memory_usage() == (0, 0, 0)
    assert context.lost.done()
    for call in (
        lambda: context.read_tensor(tensor),
        lambda: context.compute(graph, {"x0": ONES}),
        lambda: doubling(context),
    ):
        with pytest.raises(webnn.InvalidStateError, match="destroyed"):
            call()
    assert other.compute(doubling(other), {"x0": ONES})["y"][0] == 2


def test_threads_may_share_a_context_and_a_graph(context):
    graph = doubling(context)

    def work(value):
        assert evaluate(context, lambda builder, x: builder.neg(x), ONES * value)[0] == -value
        return set(context.compute(graph, {"x0": ONES * value})["y"].tolist())

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(200))) == [{2 * value} for value in range(200)]
