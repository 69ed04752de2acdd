"""A result past WebNN's limit is refused before anything is allocated for it."""

import tracemalloc

import numpy as np
import pytest

from tests.onnx.small_models import Fixed, normal, one_node
from webnn_py import NotSupportedError
from webnn_py.onnx import load
from webnn_py.onnx.sizes import LARGEST_BYTES

HUGE = 540_000_000


@pytest.fixture
def device_type():
    return "cpu"


@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        ("ConstantOfShape", [Fixed([HUGE])], {}),
        ("ConstantOfShape", [np.int64([2**40, 2**40])], {}),
        ("Range", [Fixed(0), Fixed(HUGE), Fixed(1)], {}),
        ("Range", [Fixed(value, np.float32) for value in (0, 1, 1e-9)], {}),
        ("HannWindow", [Fixed(HUGE)], {}),
        ("Expand", [Fixed(normal(1)), Fixed([HUGE])], {}),
        ("Tile", [Fixed(normal(2)), Fixed([HUGE])], {}),
        ("Pad", [Fixed(normal(2)), Fixed([0, HUGE])], {}),
        ("Pad", [normal(2), Fixed([0, HUGE])], {"mode": "edge"}),
        ("OneHot", [np.int64([1]), Fixed(HUGE), normal(2)], {}),
        ("OneHot", [np.int64([1]), Fixed(HUGE), np.uint8([0, 1])], {}),
        ("Resize", [normal(2), None, None, Fixed([HUGE])], {}),
        ("Resize", [normal(2), None, Fixed([HUGE], np.float32)], {"mode": "linear"}),
        ("Where", [Fixed(np.ones((999, 1, 1), bool)), Fixed(normal(999, 1)), Fixed(normal(999))], {}),
    ],
)
def test_a_few_numbers_cannot_claim_gigabytes(context, op, inputs, options):
    model, feeds = one_node(op, *inputs, **options)
    tracemalloc.start()
    try:
        with pytest.raises(NotSupportedError, match=rf"\({op}\): .* bytes, but a tensor may have"):
            load(model, context).run(feeds)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


def test_the_limit_is_the_contexts(context):
    assert context.op_support_limits()["max_tensor_byte_length"] == LARGEST_BYTES
