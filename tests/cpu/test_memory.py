"""The memory that a model's intermediates take on NumPy."""

import numpy as np
import pytest

import webnn_py as webnn
from harness.models import catalog
from webnn_py.cpu import tape


@pytest.mark.parametrize(
    ("model", "most_megabytes"),
    [(lambda: catalog.minilm(True), 1.5), (lambda: catalog.resnet18(True), 9), (catalog.depthwise, 11)],
    ids=["minilm", "resnet18", "depthwise"],
)
def test_the_pool_is_little_more_than_the_largest_live_set(model, most_megabytes, monkeypatch):
    pools, assign = [], tape.assign_buffers
    monkeypatch.setattr(tape, "assign_buffers", lambda lifetimes: pools.append(lifetimes) or assign(lifetimes))
    context = webnn.ml.create_context(device_type="cpu")
    builder = webnn.MLGraphBuilder(context)
    graph = builder.build(model().network(builder))
    live = np.zeros(max(lifetime.last for lifetime in pools[-1]) + 1)
    for size, first, last in pools[-1]:
        live[first : last + 1] += size
    assert live.max() <= context.memory_usage().pooled <= min(1.5 * live.max(), most_megabytes * 1e6)
    graph.destroy()
