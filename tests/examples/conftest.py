import pytest

import webnn_py as webnn


@pytest.fixture(params=[pytest.param(("gpu", "wgsl"), marks=pytest.mark.slow), ("cpu", "numpy")], ids=["gpu", "cpu"])
def context(request):
    device_type, backend = request.param
    context = webnn.ml.create_context(device_type=device_type)
    assert context.backend_info.backend == backend
    yield context
    context.destroy()
