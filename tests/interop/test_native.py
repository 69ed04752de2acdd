"""Lending a tensor's buffer to the application's own wgpu code."""

import gc

import numpy as np
import pytest
import wgpu
from PIL import Image

import webnn_py as webnn
from examples import interop

VALUES = [1, -2, 3, -4]
FOUR = {"data_type": "float32", "shape": [4], "readable": True, "writable": True}


def new_device():
    return wgpu.gpu.request_adapter_sync().request_device_sync()


@pytest.fixture(scope="module")
def device():
    return new_device()


@pytest.fixture
def context(device):
    return webnn.ml.create_context(device)


@pytest.fixture
def tensor(context, device):
    tensor = context.create_exportable_tensor(device, **FOUR)
    context.write_tensor(tensor, VALUES)
    return tensor


@pytest.fixture
def doubling(context):
    builder = webnn.MLGraphBuilder(context)
    x = builder.input("x", data_type="float32", shape=[4])
    return builder.build({"y": builder.add(x, x)})


def floats(device, buffer):
    return device.queue.read_buffer(buffer).cast("f").tolist()


def test_the_loan_is_the_tensors_own_buffer_every_time(context, device, tensor):
    before = context.memory_usage()
    with context.export_to_gpu(tensor) as first:
        assert isinstance(first, wgpu.GPUBuffer)
        assert first.usage == wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
        assert floats(device, first) == VALUES
    with context.export_to_gpu(tensor) as second:
        assert second is first
        assert context.memory_usage() == before


def test_queue_order_holds_both_ways(context, device, tensor, doubling):
    result = context.create_exportable_tensor(device, **FOUR)
    for _ in range(10):
        context.dispatch(doubling, {"x": tensor}, {"y": result})
        with context.export_to_gpu(result) as source, context.export_to_gpu(tensor) as target:
            encoder = device.create_command_encoder()
            encoder.copy_buffer_to_buffer(source, 0, target, 0, 16)
            device.queue.submit([encoder.finish()])
    assert context.read_tensor(tensor).tolist() == [1024 * value for value in VALUES]


def test_a_lent_tensor_is_refused_and_keeps_its_data(context, tensor, doubling):
    other = context.create_tensor(**FOUR)
    uses = [
        lambda: context.read_tensor(tensor),
        lambda: context.write_tensor(tensor, [0] * 4),
        lambda: context.dispatch(doubling, {"x": tensor}, {"y": other}),
        lambda: context.dispatch(doubling, {"x": other}, {"y": tensor}),
        lambda: context.profile(doubling, {"x": other}, {"y": tensor}),
    ]
    with context.export_to_gpu(tensor):
        for use in uses:
            with pytest.raises(TypeError, match="is lent to WebGPU"):
                use()
    assert context.read_tensor(tensor).tolist() == VALUES


def test_a_second_export_is_the_same_loan(context, tensor):
    assert context.export_to_gpu(tensor) is context.export_to_gpu(tensor)


def test_an_exception_in_the_block_ends_the_loan(context, tensor):
    with pytest.raises(KeyError), context.export_to_gpu(tensor):
        raise KeyError
    assert context.read_tensor(tensor).tolist() == VALUES


def test_destroy_gives_the_buffer_back_and_an_old_loan_cannot_end_a_new_one(context, tensor):
    old = context.export_to_gpu(tensor)
    old.buffer.destroy()
    with context.export_to_gpu(tensor):
        old.release()
        with pytest.raises(TypeError, match="is lent"):
            context.read_tensor(tensor)
    assert context.read_tensor(tensor).tolist() == VALUES


def test_only_an_exportable_tensor_of_this_context_is_lent(context, device, tensor):
    plain = context.create_tensor(**FOUR)
    context.write_tensor(plain, VALUES)
    with pytest.raises(TypeError, match="export_to_gpu: the tensor was not created exportable"):
        context.export_to_gpu(plain)
    with pytest.raises(TypeError, match="belongs to another context"):
        webnn.ml.create_context(device).export_to_gpu(tensor)
    assert context.read_tensor(plain).tolist() == context.read_tensor(tensor).tolist() == VALUES
    tensor.destroy()
    with pytest.raises(TypeError, match="is destroyed"):
        context.export_to_gpu(tensor)


def test_a_foreign_device_and_a_cpu_context_are_named(context, device):
    with pytest.raises(webnn.NotSupportedError, match="not the context's device"):
        context.create_exportable_tensor(new_device(), **FOUR)
    with pytest.raises(webnn.NotSupportedError, match="computes on the CPU"):
        webnn.ml.create_context(device_type="cpu").create_exportable_tensor(device, **FOUR)
    with pytest.raises(TypeError, match=r"must be a wgpu\.GPUDevice, not GPUAdapter"):
        webnn.ml.create_context(device.adapter)


@pytest.mark.parametrize("owner", ["tensor", "context"])
def test_a_loan_outlives_its_owner_and_is_freed_when_it_ends(context, device, tensor, owner):
    with context.export_to_gpu(tensor) as buffer:
        {"tensor": tensor, "context": context}[owner].destroy()
        gc.collect()
        assert floats(device, buffer) == VALUES
    assert context.memory_usage().tensors == 0


def test_the_example_saves_the_picture_that_numpy_would(tmp_path):
    interop.main([str(tmp_path / "ripples.png")])
    y, x = np.mgrid[: interop.SIDE, : interop.SIDE] / interop.SIDE
    reach = np.array([np.hypot(x - 0.3, y - 0.4), np.hypot(x - 0.7, y - 0.65)])
    heights = np.pad((np.cos(60 * reach) * np.exp(-3 * reach)).sum(0), 1, "edge")
    windows = np.lib.stride_tricks.sliding_window_view(heights, (3, 3))
    light = 255 / (1 + np.exp(-3 * (windows * [[-2, -1, 0], [-1, 0, 1], [0, 1, 2]]).sum((2, 3))))
    expected = 255 * np.array([0, 0.1, 0.3]) + light[..., np.newaxis] * [0.6, 0.9, 0.7]
    # Two steps: the cast to uint8 truncates, and the texture rounds.
    np.testing.assert_allclose(Image.open(tmp_path / "ripples.png"), expected, atol=2)


def test_the_example_names_a_file_that_it_cannot_save(tmp_path):
    with pytest.raises(SystemExit, match=r"cannot save .*ripples\.png"):
        interop.main([str(tmp_path / "absent/ripples.png")])
