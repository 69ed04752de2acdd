"""Random graphs with open sizes and states, each at several sizes and with junk in dead memory, against the oracle."""

from functools import partial

import pytest

import webnn_py as webnn
from tests.fuzz.graphs import MIX, numbered_sketch
from tests.fuzz.open_graphs import judge, play
from tests.graphs import TILES, gpu_context
from tests.wasm.engine import wasm_context
from webnn_py.wgsl.tuning import TUNINGS

# Each graph is compiled for one of its backend's targets.
TARGETS = {
    "numpy": [{"device_type": "cpu"}],
    "wasm": [{"relaxed": True}, {}, {"relaxed": True}, {"fuse": False}],
    "wgsl": [
        {"max_storage_buffers": 8, "max_binding_bytes": 2**12},
        *({"tuning": name} for name in TILES),
        {"fuse": False},
    ],
}
CONTEXTS = {"numpy": webnn.ml.create_context, "wasm": wasm_context, "wgsl": gpu_context}
USUAL = {"numpy": 2 * len(MIX), "wasm": len(MIX), "wgsl": 2}


def played(backend, target, draft, turns):
    """Bindings that are too small for this graph are doubled."""
    try:
        return play(CONTEXTS[backend](**target), draft, turns)
    except webnn.NotSupportedError as error:
        if "max_binding_bytes" not in target or "bytes, but this device" not in str(error):
            raise
    return played(backend, target | {"max_binding_bytes": 2 * target["max_binding_bytes"]}, draft, turns)


@pytest.mark.slow
@pytest.mark.parametrize("backend", TARGETS)
def test_random_open_graphs_match_the_oracle(backend, seed, examples, monkeypatch):
    for name, tuning in TILES.items():
        monkeypatch.setitem(TUNINGS, name, tuning)
    monkeypatch.setattr("webnn_py.runtime.states._LEAST_GROWING", 4)  # so that caches outgrow their rooms
    targets = TARGETS[backend]
    for number in range(examples or USUAL[backend]):
        kind, seeds = numbered_sketch(f"{seed} {backend}", number)
        target = targets[seeds[0] % len(targets)]
        judge(partial(played, backend, target), (kind, seeds))
