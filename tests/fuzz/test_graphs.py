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


def in_windows(case, operands):
    """Run with eight bindings, each so small that the largest tensor needs two."""
    window = 1 << (max(x for x in operands) - 1).bit_length() - 1
    while True:
        try:
            return run_case(gpu_context(max_binding_bytes=max(window, 256), max_storage_buffers=8), case)
        except webnn.NotSupportedError as error:
            if "an intermediate result takes" not in str(error):
                raise
            window = max(window, 256) * 2


def sizes(case):
    tensors = [*case.graph["inputs"].values(), *case.graph["expectedOutputs"].values()]
    return [max(len(x["data"]) * (8 if "64" in x["descriptor"]["dataType"] else 4), 2) for x in tensors]


def test_every_operator_has_a_recipe():
    assert RECIPES.keys() == LIMITS.keys()


def test_random_graphs_match_the_oracle(random_settings, monkeypatch):
    for name, tuning in TILES.items():
        monkeypatch.setitem(TUNINGS, name, tuning)

    @random_settings(30)
    @given(SEEDS)
    def run(seeds):
        case, outputs = random_graph(seeds)
        note(case.graph["operators"])
        check(outputs, run_case(webnn.ml.create_context(device_type="cpu"), case), "NumPy")
        check(outputs, run_case(gpu_context(fuse=False), case), "unfused")
        check(outputs, in_windows(case, sizes(case)), "lowered limits")
        for name in TILES:
            check(outputs, run_case(gpu_context(tuning=name), case), name)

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
