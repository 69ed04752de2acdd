"""`check(op, *inputs)` holds one node to onnxruntime, on each backend."""

from collections import Counter

import pytest

from tests.graphs import context_on
from tests.onnx.small_models import assert_matches_onnxruntime, one_node

MOST_ON_WGSL = 3  # nodes of one operator in one test


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.slow)])
def device_type(request):
    return request.param


@pytest.fixture
def check(context, complete):
    """Shaders are slow to compile, so a sweep of attributes that starts on WGSL goes on with WebAssembly."""
    checked = Counter()

    def check(op, *inputs, tolerance=1e-5, **options):
        checked[op] += 1
        enough = context.accelerated and checked[op] > MOST_ON_WGSL and not complete
        chosen = context_on("wasm") if enough else context
        assert_matches_onnxruntime(chosen, *one_node(op, *inputs, **options), tolerance=tolerance)

    return check
