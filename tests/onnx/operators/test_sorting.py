"""TopK, and scatters with a reduction, which both sort."""

import numpy as np
import pytest

from tests.graphs import context_on
from tests.onnx.small_models import Fixed, assert_same, integers, normal, one_node, reference
from webnn_py.onnx import extras, load

# A software GPU is slow to compile these.
each_backend = pytest.mark.parametrize(
    "each_context",
    ["numpy", "wasm", pytest.param("wgsl", marks=[pytest.mark.slow, pytest.mark.complete])],
    indirect=True,
)


@pytest.mark.parametrize(("size", "k"), [(17, 17), (40, 18)])
def test_top_k_of_any_count_with_ties_and_the_fillers_own_value(check, size, k):
    floats = normal(2, size).round()
    floats[0, ::3], floats[1, ::2] = -np.inf, np.inf
    check("TopK", floats, Fixed([k]), largest=k % 2, outputs=2)
    whole = np.iinfo(np.int64).min + (integers(np.int64, size) & 3)
    check("TopK", whole, Fixed([k]), outputs=2)


@pytest.mark.parametrize(("reduction", "count"), [("add", 37), ("add", 1), ("mul", 9), ("max", 9), ("min", 9)])
def test_a_scatter_combines_the_updates_to_a_row(check, reduction, count):
    rows = integers(np.int64, count, 1) % 10 - 5
    check("ScatterND", normal(6, 3), rows, normal(count, 3), reduction=reduction)


@each_backend
@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        ("TopK", [normal(3, 1001).round(1), Fixed([1000])], {"outputs": 2, "largest": 0}),
        ("TopK", [normal(1, 24_000).round(2), Fixed([300])], {"outputs": 2}),
        (
            "ScatterElements",
            [normal(100, 16), integers(np.int64, 1500, 16) % 100, normal(1500, 16)],
            {"reduction": "add"},
        ),
    ],
)
def test_thousands_of_elements_take_a_few_megabytes(each_context, op, inputs, options):
    proto, feeds = one_node(op, *inputs, **options)
    model = load(proto, each_context)
    assert_same(model.run(feeds), reference(proto)(feeds))
    assert sum(each_context.memory_usage()) < 2**24


@each_backend
def test_long_runs_of_many_keys_are_merged(each_context):
    proto, feeds = one_node("TopK", normal(2, 70_001).round(2), Fixed([1500]), outputs=2)
    assert_same(load(proto, each_context).run(feeds), reference(proto)(feeds))


def test_a_sort_takes_as_much_work_for_each_merge_however_long_its_runs(monkeypatch):
    picked, pick = [], extras.pick

    def counted(builder, x, positions, **options):
        picked.append(positions.size)
        return pick(builder, x, positions, **options)

    monkeypatch.setattr(extras, "pick", counted)
    size, merges = 2**17, 13
    proto, feeds = one_node("TopK", normal(size), Fixed([size]), outputs=2)
    load(proto, context_on("numpy")).prepare(feeds)
    assert 0 < sum(picked) < 2 * 14 * size * merges  # A comparison picks two keys.
