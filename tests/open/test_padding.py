"""A graph with open sizes gives what a static graph gives, at every size."""

import numpy as np
import pytest

from tests.open.runs import Open, assert_alike
from webnn_py.compiler.open.tracing import State


def weights(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32) / shape[-1] ** 0.5


def heads(builder, x):
    return builder.transpose(builder.reshape(x, [*x.shape[:2], 2, 4]), permutation=[0, 2, 1, 3])


def attend(builder, q, k, v):
    return builder.softmax(q @ builder.transpose(k, permutation=[0, 1, 3, 2]) * 0.5, 3) @ v


def encoder(builder, x):
    batch, length, width = x.shape
    mixed = attend(builder, *(heads(builder, x @ weights(8, 8) + n) for n in range(3)))
    rows = builder.reshape(builder.transpose(mixed, permutation=[0, 2, 1, 3]), [batch * length, width])
    y = builder.layer_normalization(builder.reshape(builder.relu(rows @ weights(8, 8)), x.shape) + x, axes=[2])
    return {"y": y, "pooled": builder.reduce_mean(y, axes=[1])}


def moves(builder, x):
    batch, length, _ = x.shape
    turned = builder.transpose(x, permutation=[2, 1, 0])
    return {
        "joined": builder.concat([x, builder.reverse(x, axes=[1]), builder.slice(x, [0, 0, 0], [batch, 1, 8])], 1),
        "last": builder.slice(x, [0, length - 1, 0], [batch, 1, 8]),
        "padded": builder.pad(x, [1, batch, 0], [2, 1, 1], value=7),
        "edges": builder.pad(x, [0, 2, 0], [0, 3, 0], mode="edge"),
        "merged": builder.reshape(turned, [2, 4 * length * batch]),
        "tiled": builder.tile(x, [2, 2, 1]),
        "taken": builder.gather(x, builder.constant(np.int32([-1, 0, 99, 2])), axis=1),
        "scattered": builder.scatter_elements(
            x,
            builder.expand(builder.constant(np.int32(-1)), [batch, 1, 8]),
            builder.reduce_max(x, axes=[1], keep_dimensions=True),
            axis=1,
        ),
        "narrow": builder.cast(builder.triangular(turned) * 9, "int8"),
    }


def reductions(builder, x):
    turned = builder.transpose(x, permutation=[0, 2, 1])
    return {
        "sum": builder.reduce_sum(x),
        "least": builder.arg_min(x, 1),
        "running": builder.cumulative_sum(x, 1, reversed=True),
        "softmax": builder.softmax(turned, 2),
        "gram": turned @ x,
        "normalised": builder.layer_normalization(x, axes=[0, 1]),
    }


def vision(builder, x):
    image = builder.transpose(builder.reshape(x, [1, *x.shape]), permutation=[0, 3, 1, 2])
    y = builder.relu(builder.conv2d(image, builder.constant(weights(8, 8, 3, 3)), padding=[1] * 4, strides=[2, 2]))
    y = builder.conv2d(y, builder.constant(weights(8, 1, 3, 3)), padding=[1] * 4, groups=8)
    return {"y": builder.average_pool2d(y, window_dimensions=[3, 3], padding=[1] * 4), "peak": builder.max_pool2d(y)}


@pytest.mark.slow
@pytest.mark.parametrize("function", [encoder, moves, reductions, vision])
def test_every_size_gives_the_static_result(each_context, function):
    graph = Open(each_context, function, {"x": ("float32", ["a", "b", 8])})
    for a, b in [(2, 5), (7, 27), (5, 32), (8, 17), (6, 19), (1, 21)]:
        sizes = {"a": a, "b": b}
        arrays = graph.random(sizes)
        assert_alike(graph.run(sizes, arrays), graph.static(sizes, arrays))


def test_one_size_gets_the_static_graph_and_others_share_one(each_context):
    graph = Open(each_context, encoder, {"x": ("float32", [2, "length", 8])})
    graph.run({"length": 3}, graph.random({"length": 3}))
    assert not graph.last.variant.plan.sizes
    for length in (30, 17, 32, 25):
        graph.run({"length": length}, graph.random({"length": length}))
    assert (graph.traces, len(graph.runner.variants)) == (2, 2)
    if each_context.backend_info.backend == "wasm":
        assert [step.name for step in graph.last.variant.program.routine.steps].count("attention") == 1


def decoder(builder, x, keys, values):
    new = heads(builder, x)
    keys, values = (builder.concat([past, new * n] if past else [new * n], 2) for n, past in [(1, keys), (2, values)])
    return {"y": attend(builder, new, keys, values), "more_keys": keys, "more_values": values}


@pytest.mark.parametrize("data_type", ["float32", "float16"])
def test_a_cache_grows_in_place(each_context, data_type):
    cache = (data_type, (2, 2, "past", 4))
    states = {name: State(f"more_{name}", *cache) for name in ("keys", "values")}
    graph = Open(each_context, decoder, {"x": (data_type, [2, "new", 8]), "keys": cache, "values": cache}, states)
    held = dict.fromkeys(states, np.zeros((2, 2, 0, 4), data_type))
    for new in (3, 1, 1, 5, 1, 260, 1):
        sizes = {"new": new, "past": held["keys"].shape[2]}
        x = graph.random(sizes, ["x"])
        graph.run(sizes, {"x": -x["x"]}, commit=False)  # as one that is refused afterwards
        wanted = graph.static(sizes, x | held)
        assert_alike(graph.run(sizes, x), wanted, 2e-5 if data_type == "float32" else 4e-3)
        held = {name: wanted[f"more_{name}"] for name in states}
        assert graph.runner.states.shapes["keys"] == held["keys"].shape
        assert len(graph.last.variant.plan.in_place) == (2 if sizes["past"] else 0)


def test_a_state_that_is_replaced_survives_a_refused_run(each_context):
    def step(builder, x, total):
        return {"sum": builder.reverse(total) + x, "before": builder.identity(total)}

    port = ("float32", (3,))
    graph = Open(each_context, step, {"x": port, "total": port}, {"total": State("sum", *port)})
    x = {"x": np.float32([1, 2, 4])}
    seen = [graph.run({}, x, commit)["before"].tolist() for commit in (True, False, True, True)]
    assert seen == [[0, 0, 0], [1, 2, 4], [1, 2, 4], [5, 4, 5]]
    graph.runner.states.reset()
    assert not graph.run({}, x)["before"].any()
