"""A sample of the cases on each engine other than Chromium's, since each compiles our WebAssembly in its own way."""

import json
import shutil
from pathlib import Path

import pytest

from harness import engines
from harness.fixtures import CHECKOUT
from tests.conformance.corpus import all_cases, assert_all_pass, is_large, sample
from webnn_py.cli.server import StaticServer
from wpt.cases_in_page import outputs_of, request_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cases():
    return [case for case in sample(all_cases()) if not is_large(case)]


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
    outputs = {id(case): output for case, output in zip(cases, answer["outputs"], strict=True)}

    def outputs_for(case):
        output = outputs[id(case)]
        assert isinstance(output, str), output
        return outputs_of(case, output)

    assert_all_pass(cases, outputs_for)
