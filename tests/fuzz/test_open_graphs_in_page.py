"""Random graphs with named dimensions, through navigator.ml."""

from base64 import b64decode, b64encode
from functools import partial
from itertools import count, islice
from pathlib import Path

import pytest

from tests.fuzz.draft import walk
from tests.fuzz.graphs import numbered_sketch
from tests.fuzz.open_draft import Varying
from tests.fuzz.open_graphs import judge, random_open_graph
from tests.pages import page_on
from webnn_py.cpu.packing import from_packed, numpy_type, to_packed

SCRIPT = (Path(__file__).parent / "turns.js").read_text(encoding="utf-8")


def suits_a_page(sketch):
    """WebNN has no states, and the standard operators take no names."""
    draft, _ = random_open_graph(*sketch)
    given = [value for call in draft.operators for each in call["arguments"] for value in each.values()]
    plain = [list(value.values()) if isinstance(value, dict) else value for value in given]
    return draft.names and not draft.states and not list(walk(plain, Varying))


def tensor(data_type, shape, array=None):
    described = {"descriptor": {"dataType": data_type, "shape": list(shape)}}
    if array is None:
        return described
    return described | {"data": b64encode(to_packed(array.astype(numpy_type(data_type)), data_type).data).decode()}


def play_in(page, backend, draft, turns):
    inputs = {
        name: tensor(x.data_type, dimensions, x.runs[0] if constant else None)
        for name, (x, dimensions, constant) in draft.inputs.items()
    }
    requests = [
        {
            "feeds": {name: tensor(draft.inputs[name][0].data_type, x.shape, x) for name, x in turn.feeds.items()},
            "results": {x.name: {"dataType": x.data_type, "shape": x.runs[0].shape} for x in turn.outputs},
        }
        for turn in turns
    ]
    graph = {"inputs": inputs, "operators": draft.operators, "outputs": [x.name for x in turns[0].outputs]}
    ran_on, found = page.evaluate(
        SCRIPT, graph | {"turns": requests, "deviceType": "gpu" if backend == "wgsl" else "cpu"}
    )
    assert ran_on == backend
    return [
        {
            x.name: from_packed(b64decode(data), x.data_type, x.runs[0].shape)
            for x, data in zip(turn.outputs, read, strict=True)
        }
        for turn, read in zip(turns, found, strict=True)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "usual"), [("wasm", 4), ("wgsl", 1)])
def test_random_open_graphs_match_the_oracle_in_a_page(chromium, server, seed, examples, backend, usual):
    sketches = filter(suits_a_page, (numbered_sketch(f"{seed} {backend}", number) for number in count()))
    with page_on(backend, chromium, server) as page:
        for sketch in islice(sketches, examples or usual):
            judge(partial(play_in, page, backend), sketch)
