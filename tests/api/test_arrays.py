"""Arrays as people really have them."""

import numpy as np
import pytest

import webnn_py as webnn

VALUES = np.arange(6, dtype=np.float32).reshape(2, 3)


def tensor(context, data_type="float32", shape=(2, 3)):
    return context.create_tensor(data_type=data_type, shape=shape, readable=True, writable=True)


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(np.repeat(VALUES, 2, 1)[:, ::2], id="strided"),
        pytest.param(np.asfortranarray(VALUES), id="fortran"),
        pytest.param(np.broadcast_to(VALUES, (2, 3)), id="read-only"),
        pytest.param(VALUES.astype(">f4"), id="big-endian"),
        pytest.param(VALUES.ravel(), id="flat"),
        pytest.param([[0, 1, 2], [3.0, 4, 5]], id="lists"),
        pytest.param(VALUES.tobytes(), id="bytes"),
        pytest.param(memoryview(np.asfortranarray(VALUES)), id="memoryview"),
    ],
)
def test_any_layout_gives_the_same_values(context, data):
    written, builder = tensor(context), webnn.MLGraphBuilder(context)
    context.write_tensor(written, data)
    np.testing.assert_array_equal(context.read_tensor(written), VALUES, strict=True)
    graph = builder.build({"y": builder.identity(builder.constant(data, data_type="float32", shape=[2, 3]))})
    np.testing.assert_array_equal(context.compute(graph, {})["y"], VALUES, strict=True)


@pytest.mark.parametrize(
    ("data_type", "shape", "data"),
    [
        ("float32", (), np.float32(2.5)),
        ("float16", (), np.array(2.5, np.float16)),
        ("int8", (), -3),
        ("uint64", (2,), [2**64 - 1, 1]),
        ("int4", (3,), [-8, 7, -1]),
        ("uint4", (5,), np.array([15, 0, 1, 2, 9], np.uint8)),
    ],
)
def test_scalars_wide_integers_and_nibbles_come_back(context, data_type, shape, data):
    written = tensor(context, data_type, shape)
    context.write_tensor(written, data)
    assert context.read_tensor(written).tolist() == np.array(data, object).tolist()


@pytest.mark.parametrize(
    ("data_type", "data", "cause"),
    [
        ("float32", VALUES.astype(float), r"is float64, but the tensor is float32: use .astype\('float32'\)"),
        ("float32", VALUES.T, r"has shape \[3, 2\]"),
        ("float32", bytes(23), "has 23 bytes, but float32 .* takes 24"),
        ("float32", [[1, 2, 3], [4]], "not a rectangular array"),
        ("float32", "123456", "must be numbers or bytes"),
        ("float32", None, "must be numbers or bytes"),
        ("uint8", [[0, 1, 2], [3, 4, 256]], "from 0 to 255"),
        ("int32", [[0, 1, 2], [3, 4, 5.5]], "holds integers"),
        ("int4", np.full((2, 3), 8, np.int8), "from -8 to 7"),
    ],
)
def test_what_cannot_be_taken_is_named(data_type, data, cause):
    context = webnn.ml.create_context(device_type="cpu")
    with pytest.raises(TypeError, match=f"write_tensor: .*{cause}"):
        context.write_tensor(tensor(context, data_type), data)


def test_a_constant_of_no_webnn_type_is_named():
    with pytest.raises(TypeError, match="float64, which is no WebNN type"):
        webnn.MLGraphBuilder(webnn.ml.create_context(device_type="cpu")).constant(np.zeros(3))


def test_a_read_fills_the_start_of_a_given_array(context):
    written, target = tensor(context), np.full(7, -1, np.float32)
    context.write_tensor(written, VALUES)
    assert context.read_tensor(written, target) is target
    assert target.tolist() == [0, 1, 2, 3, 4, 5, -1]
    with pytest.raises(TypeError, match="output_data is float64"):
        context.read_tensor(written, np.zeros(6))
