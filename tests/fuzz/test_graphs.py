"""Random graphs, on NumPy, and on WGSL and WebAssembly compiled in several ways, against an independent oracle."""

import pytest
from hypothesis import given

import webnn_py as webnn
from tests.fuzz.draft import LIMITS, check
from tests.fuzz.graphs import SKETCHES, numbered_sketch, random_graph
from tests.fuzz.recipes import RECIPES
from tests.graphs import TILES, gpu_context
from tests.pages import isolated_site, page_context_on
from tests.wasm.engine import wasm_context
from webnn_py.wgsl.tuning import TUNINGS
from wpt.cases import run_case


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


def on_wasmtime(**target):
    return lambda case: run_case(wasm_context(**target), case)


WAYS = {
    "numpy": lambda case: run_case(webnn.ml.create_context(device_type="cpu"), case),
    "wgsl-unfused": compiled_with(fuse=False),
    "wgsl-lowered-limits": in_windows,
    **{f"wgsl-{name}": compiled_with(tuning=name) for name in TILES},
    "wasm-relaxed": on_wasmtime(relaxed=True),
    "wasm-plain": on_wasmtime(),
    "wasm-unfused": on_wasmtime(fuse=False),
}
SLOW_WAYS = {"wgsl-unfused", "wgsl-lowered-limits"}  # Each makes many shaders that no other way shares.


def test_every_operator_has_a_recipe():
    assert RECIPES.keys() == LIMITS.keys()


def hold_to_the_oracle(run, settings):
    def trial(sketch):
        case, outputs = random_graph(*sketch)
        try:
            check(outputs, run(case))
        except Exception as error:
            error.add_note(f"random_graph{sketch}: {case.graph['operators']}")
            raise

    if settings.derandomize:
        for number in range(settings.max_examples):
            trial(numbered_sketch(number))
    else:
        settings(given(SKETCHES)(trial))()


@pytest.mark.parametrize(
    "way", [pytest.param(way, marks=pytest.mark.slow) if way in SLOW_WAYS else way for way in WAYS]
)
def test_random_graphs_match_the_oracle(random_settings, monkeypatch, way):
    """Usually each way gets the same graphs. In a long run, each gets its own."""
    for name, tuning in TILES.items():
        monkeypatch.setitem(TUNINGS, name, tuning)
    hold_to_the_oracle(WAYS[way], random_settings(30))


@pytest.mark.slow
@pytest.mark.parametrize("way", ["numpy", "wgsl", "wasm", "wasm-threads"])
def test_random_graphs_match_the_oracle_in_a_page(random_settings, chromium, server, bundle, tmp_path, way):
    backend, _, threads = way.partition("-")
    with (
        isolated_site(bundle, tmp_path) as isolated,
        page_context_on(backend, chromium, isolated if threads else server) as context,
    ):
        hold_to_the_oracle(context.run_case, random_settings(100))
