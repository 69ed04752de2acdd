"""Integer products are exact in every browser, each of which has its own translation of the dot instructions."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import webnn_py as webnn
from harness import engines
from tests.compiler.integer_cases import CASES, built
from tests.graphs import context_on
from webnn_py.cli.server import StaticServer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Serve one export of all cases. Give its address, and the results that are right."""
    folder, builder = tmp_path_factory.mktemp("integers"), webnn.MLGraphBuilder(context_on("numpy"))
    cases = {name: built(builder, name) for name, case in CASES.items() if case.is_dot}
    builder.export({name: case.output for name, case in cases.items()}, folder / "export")
    inputs = {name: array.ravel().tolist() for case in cases.values() for name, array in case.inputs.items()}
    (folder / "inputs.json").write_text(json.dumps(inputs))
    shutil.copy(Path(__file__).with_name("integers.mjs"), folder)
    (folder / "index.html").write_text('<!doctype html><script type="module" src="integers.mjs"></script>')
    with StaticServer({"/": folder}) as server:
        yield server.url, {name: case.expected.ravel() for name, case in cases.items()}


def assert_exact(answer, expected):
    assert isinstance(answer, list), answer
    print([each["adapter"] for each in answer])
    assert "relaxed" not in answer[1]["adapter"]
    for each in answer:
        for name, values in expected.items():
            np.testing.assert_array_equal(each["outputs"][name], values, f"{name}, on {each['adapter']}")


def test_in_chromium(site, chromium):
    url, expected = site
    with (
        chromium.new_page() as page,
        page.expect_console_message(lambda line: "answer" in line.text, timeout=120_000) as said,
    ):
        page.goto(url)
    answer = json.loads(said.value.text.removeprefix("answer "))
    assert_exact(answer, expected)
    assert "relaxed" in answer[0]["adapter"]


@pytest.mark.parametrize("engine", ["firefox", "webkit"])
def test_in_other_browsers(site, engine):
    url, expected = site
    assert_exact(getattr(engines, f"in_{engine}")(url), expected)
