"""Random graphs, on NumPy and on WGSL compiled in several ways, against an independent oracle."""

import pytest
from hypothesis import given, note
from hypothesis import strategies as st

import webnn_py as webnn
from tests.fuzz.draft import LIMITS, check
from tests.fuzz.recipes import RECIPES, random_graph
from tests.graphs import TILES, gpu_context
from webnn_py.wgsl.tuning import TUNINGS
from wpt.cases import run_case
from wpt.cases_in_page import PageContext

SEEDS = st.lists(st.integers(0, 2**32), min_size=1, max_size=7)


def in_windows(case):
    """Run with eight bindings, each so small that the largest tensor needs two."""
    tensors = [*case.graph["inputs"].values(), *case.graph["expectedOutputs"].values()]
    largest = max(len(x["data"]) * (8 if "64" in x["descriptor"]["dataType"] else 4) for x in tensors)
    window = max(1 << (largest - 1).bit_length() - 1, 256)
    while True:
        try:
            return run_case(gpu_context(max_binding_bytes=window, max_storage_buffers=8), case)
        except webnn.NotSupportedError as error:
            if "an intermediate result takes" not in str(error):
                raise
            window *= 2


def compiled_with(**target):
    return lambda case: run_case(gpu_context(**target), case)


WAYS = {
    "unfused": compiled_with(fuse=False),
    "lowered-limits": in_windows,
    **{name: compiled_with(tuning=name) for name in TILES},
}


def test_every_operator_has_a_recipe():
    assert RECIPES.keys() == LIMITS.keys()


@pytest.mark.parametrize("way", WAYS)
def test_random_graphs_match_the_oracle(random_settings, monkeypatch, way):
    """Usually each way gets the same graphs. In a long run, each gets its own."""
    for name, tuning in TILES.items():
        monkeypatch.setitem(TUNINGS, name, tuning)

    @random_settings(30)
    @given(SEEDS)
    def run(seeds):
        case, outputs = random_graph(seeds)
        note(case.graph["operators"])
        check(outputs, run_case(webnn.ml.create_context(device_type="cpu"), case), "NumPy")
        check(outputs, WAYS[way](case), way)

    run()


@pytest.mark.slow
def test_random_graphs_match_the_oracle_in_a_page(random_settings, page, device_type):
    context = PageContext(page, device_type)

    @random_settings(150)
    @given(SEEDS)
    def run(seeds):
        case, outputs = random_graph(seeds)
        note(case.graph["operators"])
        check(outputs, context.run_case(case), device_type)

    run()
