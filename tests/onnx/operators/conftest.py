"""`check(op, *inputs)` holds one node to onnxruntime, on each backend."""

import pytest

from tests.onnx.small_models import assert_matches_onnxruntime, one_node


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.slow)])
def device_type(request):
    return request.param


@pytest.fixture
def check(context):
    def check(op, *inputs, tolerance=1e-5, **options):
        assert_matches_onnxruntime(context, *one_node(op, *inputs, **options), tolerance=tolerance)

    return check
