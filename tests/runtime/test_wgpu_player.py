"""Faults under wgpu-py, which aborts the process if it is handed anything stale."""

import numpy as np
import pytest

import webnn_py as webnn
from tests.graphs import build, evaluate, gpu_context
from tests.stress.isolated import run_isolated
from webnn_py.wgsl import emitter
from webnn_py.wgsl.printer import functions_for

ONES = np.ones(4, np.float32)


def negate(builder, x):
    return builder.neg(x, label="flip")


def test_a_failed_allocation_purges_the_pool_retries_and_then_rejects_one_call(monkeypatch):
    context = gpu_context()
    context._backend.player.purge()  # of what other tests left on the device
    context.read_tensor(context.create_tensor(data_type="uint8", shape=[4096], readable=True))
    assert context.memory_usage().pooled == 4096
    device = context._backend.player._device
    create = device.create_buffer

    def crowded(size, usage):
        """Fail as wgpu does, by asking it for a buffer that it must refuse."""
        return create(size=2**60 if context.memory_usage().pooled or size > 4096 else size, usage=usage)

    monkeypatch.setattr(device, "create_buffer", crowded)
    assert context.create_tensor(data_type="uint8", shape=[4096]).shape == (4096,)
    assert context.memory_usage().pooled == 0
    with pytest.raises(webnn.UnknownError, match="out of memory"):
        context.create_tensor(data_type="uint8", shape=[8192])
    monkeypatch.undo()
    assert evaluate(context, negate, ONES).tolist() == [-1] * 4


def test_a_shader_that_does_not_compile_fails_the_build_by_label(monkeypatch):
    context = gpu_context()
    monkeypatch.setattr(emitter, "functions_for", lambda body: "not WGSL")
    with pytest.raises(webnn.OperationError, match=r"\[flip\] neg did not compile"):
        build(context, negate, ONES)
    monkeypatch.undo()
    assert evaluate(context, negate, ONES).tolist() == [-1] * 4


def test_a_build_that_fails_leaves_none_of_its_pipelines_cached(monkeypatch):
    context = gpu_context()
    cached = set(context._backend.player._pipelines)
    libraries = iter(["// a shader that no other graph has\n"])
    monkeypatch.setattr(emitter, "functions_for", lambda body: functions_for(body) + next(libraries, "not WGSL"))
    with pytest.raises(webnn.OperationError, match="did not compile"):
        build(context, lambda builder, x: builder.cumulative_sum(builder.cumulative_sum(x, 0), 1), ONES.reshape(2, 2))
    assert set(context._backend.player._pipelines) == cached


@pytest.mark.parametrize("moment", ["create_buffer", "create_compute_pipeline", "create_command_encoder"])
def test_a_device_lost_during_a_build_or_a_read_loses_the_context(moment):
    run_isolated(f"""
        import wgpu
        device = wgpu.gpu.request_adapter_sync().request_device_sync()
        context, x = webnn.ml.create_context(device), np.ones(4, "f")
        tensor = context.create_tensor(data_type="float32", shape=[4], readable=True)
        real = device.{moment}
        device.{moment} = lambda **options: (real(**options), device.destroy())[0]
        with pytest.raises(webnn.InvalidStateError, match="lost"):
            build(context, lambda b, x: b.neg(x), x)
            context.read_tensor(tensor)
        assert "lost" in context.lost.result(0).message
        assert evaluate(webnn.ml.create_context(device_type="gpu"), lambda b, x: b.neg(x), x)[0] == -1
    """)


def test_a_forked_child_is_refused_the_gpu_and_can_use_the_cpu():
    run_isolated("""
        import os
        context, x = webnn.ml.create_context(device_type="gpu"), np.ones(4, "f")
        graph = build(context, lambda b, x: b.neg(x), x)
        if child := os.fork():
            assert os.waitpid(child, 0)[1] == 0
            assert context.compute(graph, {"x0": x})["y"][0] == -1
        else:
            for call in lambda: context.compute(graph, {"x0": x}), lambda: webnn.ml.create_context(device_type="gpu"):
                with pytest.raises(webnn.InvalidStateError, match="after a fork"):
                    call()
            os._exit(int(evaluate(webnn.ml.create_context(device_type="cpu"), lambda b, x: b.neg(x), x)[0] != -1))
    """)


def test_idle_read_buffers_are_not_a_new_contexts_and_go_with_the_one_that_read():
    reader = gpu_context()
    reader.read_tensor(reader.create_tensor(data_type="uint8", shape=[4096], readable=True))
    assert gpu_context().memory_usage() == (0, 0, 0)
    reader.destroy()
    assert reader._backend.player.idle_bytes() == 0
