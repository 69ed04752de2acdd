"""Kernels stay within a device's limits, and submits within a watchdog's patience."""

import numpy as np
import pytest
import wgpu

import webnn_py as webnn
from tests.graphs import build, evaluate
from webnn_py.wgsl.tuning import TUNINGS

INVOCATIONS, WIDTH = "max-compute-invocations-per-workgroup", "max-compute-workgroup-size-x"
SMALL_DEVICES = {
    "compatibility": {INVOCATIONS: 128, WIDTH: 128, "max-compute-workgroup-storage-size": 2**14},
    "narrow": {WIDTH: 48},
    "little workgroup memory": {"max-compute-workgroup-storage-size": 2**10},
}


def on_device(limits):
    """A context with the hardware tuning, on a device that enforces these limits."""
    device = wgpu.gpu.request_adapter_sync().request_device_sync(required_limits=limits)
    assert {name: device.limits[name] for name in limits} == limits
    context = webnn.ml.create_context(device)
    context._backend.target = context._backend.target._replace(tuning="hardware")
    return context, device


def numbers(*shape):
    return np.random.default_rng(0).integers(-4, 5, shape).astype(np.float32)


@pytest.mark.parametrize("name", SMALL_DEVICES)
def test_the_largest_workgroups_shrink_to_fit(name):
    context, _ = on_device(SMALL_DEVICES[name])
    a, b, x = numbers(2048, 12), numbers(12, 1024), numbers(1024, 6)
    np.testing.assert_array_equal(evaluate(context, webnn.MLGraphBuilder.matmul, a, b), a @ b)
    np.testing.assert_array_equal(evaluate(context, lambda m, x: m.reduce_mean(x, axes=[0]), x), x.mean(0))
    np.testing.assert_array_equal(evaluate(context, lambda m, x: m.reduce_mean(x, axes=[1]), b), b.mean(1))


def test_a_grid_past_the_limit_is_refused_at_build():
    context, _ = on_device({"max-compute-workgroups-per-dimension": 4})
    with pytest.raises(webnn.NotSupportedError, match=r"relu: it needs \d+ workgroups .* limit is 4"):
        build(context, webnn.MLGraphBuilder.relu, numbers(2**14))


@pytest.mark.parametrize(("products_a_submit", "submits"), [(1, 6), (2, 3), (6, 1)])
def test_a_heavy_graph_goes_in_several_submits(monkeypatch, products_a_submit, submits):
    def powers(builder, x):
        y = x
        for _ in range(6):
            y = builder.matmul(y, x)
        return y

    for name, tuning in TUNINGS.items():
        monkeypatch.setitem(TUNINGS, name, tuning._replace(submit_work=(products_a_submit + 0.9) * 64**3))
    context, device = on_device({})
    shift = np.roll(np.eye(64, dtype=np.float32), 1, 0)
    graph = build(context, powers, shift)
    x, y = (context.create_tensor(data_type="float32", shape=[64, 64], readable=True, writable=True) for _ in "xy")
    context.write_tensor(x, shift)
    seen, submit = [], device.queue.submit
    monkeypatch.setattr(device.queue, "submit", lambda commands: seen.append(submit(commands)))
    context.dispatch(graph, {"x0": x}, {"y": y})
    assert len(seen) == submits
    np.testing.assert_array_equal(context.read_tensor(y), np.linalg.matrix_power(shift, 7))
