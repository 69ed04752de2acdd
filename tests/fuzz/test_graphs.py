"""Random graphs, on NumPy, and on WGSL and WebAssembly compiled in several ways, against an independent oracle."""

import hypothesis
import pytest

import webnn_py as webnn
from tests.fuzz.draft import LIMITS, check, check_patiently
from tests.fuzz.graphs import MIX, SKETCHES, numbered_sketch, random_graph
from tests.fuzz.recipes import RECIPES
from tests.fuzz.settings import settings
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
SLOW_WAYS = [way for way in WAYS if way.startswith("wgsl") and "software" not in way]  # Each has shaders of its own.
MANY_RUNS = 100


def test_every_operator_has_a_recipe():
    assert RECIPES.keys() == LIMITS.keys()


def test_more_noisy_runs_leave_a_graph_as_it_was(seed):
    for number in range(len(MIX)):
        sketch = numbered_sketch(seed, number)
        assert random_graph(*sketch)[0] == random_graph(*sketch, runs=7)[0]


def judge(run, sketch):
    case, outputs = random_graph(*sketch)
    try:
        check_patiently(check, outputs, run(case), lambda: random_graph(*sketch, runs=MANY_RUNS)[1])
    except Exception as error:
        error.add_note(f"random_graph{sketch}: {case.graph['operators']}")
        raise


@pytest.fixture
def hold_to_the_oracle(seed, examples, request):
    """Usually each way gets the same graphs, and WGSL only the first few. In a long run, each gets its own."""
    print(f"To repeat this, pass --seed {seed}")

    def hold(run, way):
        if examples:
            trial = hypothesis.given(SKETCHES)(lambda sketch: judge(run, sketch))
            hypothesis.seed(f"{seed} {request.node.name}")(settings(examples)(trial))()
        else:
            for number in range(len(MIX) * (2 if way.startswith("wgsl") else 6)):
                judge(run, numbered_sketch(seed, number))

    return hold


@pytest.mark.parametrize(
    "way", [pytest.param(way, marks=pytest.mark.slow) if way in SLOW_WAYS else way for way in WAYS]
)
def test_random_graphs_match_the_oracle(hold_to_the_oracle, monkeypatch, way):
    for name, tuning in TILES.items():
        monkeypatch.setitem(TUNINGS, name, tuning)
    hold_to_the_oracle(WAYS[way], way)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["numpy", "wgsl", "wasm", "wasm-threads"])
def test_random_graphs_match_the_oracle_in_a_page(hold_to_the_oracle, optimising, server, bundle, tmp_path, way):
    backend, _, threads = way.partition("-")
    with (
        isolated_site(bundle, tmp_path) as isolated,
        page_context_on(backend, optimising, isolated if threads else server) as context,
    ):
        hold_to_the_oracle(context.run_case, way)
