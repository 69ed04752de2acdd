"""A sample of the cases on each engine other than Chromium's, since each compiles our WebAssembly in its own way."""

import json
import os
import shutil
from itertools import groupby
from math import prod
from pathlib import Path

import pytest

from harness import engines
from harness.fixtures import CHECKOUT
from webnn_py.cli.server import StaticServer
from wpt.cases import check_outputs, load_cases
from wpt.cases_in_page import outputs_of, request_for

pytestmark = pytest.mark.slow


def sample(cases):
    """Take a quarter, a half and three quarters of the way through each file, which spreads over its data types."""
    for _, group in groupby(cases, lambda case: case.file):
        small = [case for case in group if largest_input(case) < 2**16]
        yield from (small[place] for place in sorted({len(small) * quarter // 4 for quarter in (1, 2, 3)}) if small)


def largest_input(case):
    return max((prod(tensor["descriptor"]["shape"]) for tensor in case.graph["inputs"].values()), default=0)


@pytest.fixture(scope="module")
def cases():
    return list(sample(load_cases(Path(os.environ["WEBNN_CONFORMANCE"]))))


@pytest.fixture(scope="module")
def folder(cases, bundle, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    shutil.copytree(bundle, folder / "webnn")
    shutil.copy(CHECKOUT / "wpt/page/case.mjs", folder)
    shutil.copy(Path(__file__).with_name("sample.mjs"), folder)
    (folder / "cases.mjs").write_text(f"export default {json.dumps([request_for(case) for case in cases])};")
    (folder / "index.html").write_text('<!doctype html><script type="module" src="sample.mjs"></script>')
    return folder


@pytest.mark.parametrize("engine", ["firefox", "webkit", "deno", "bun"])
def test_the_sample_passes(cases, folder, engine):
    run = getattr(engines, f"in_{engine}")
    if engine in ("deno", "bun"):
        answer = run(folder / "sample.mjs")
    else:
        with StaticServer({"/": folder}) as site:
            answer = run(site.url)
    assert answer.get("backend") == "wasm", answer.get("error") or answer["reason"]
    print(f"{len(cases)} cases, {answer['adapter']}, promise integration: {answer['suspends']}")
    assert len(cases) > 100
    failures = []
    for case, output in zip(cases, answer["outputs"], strict=True):
        try:
            assert isinstance(output, str), output
            check_outputs(case, outputs_of(case, output))
        except AssertionError as error:
            failures.append(f"{case.name}: {error}")
    assert not failures
