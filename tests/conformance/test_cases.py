"""Every case in the folder that $WEBNN_CONFORMANCE names, in every place where a graph can run."""

import os
from pathlib import Path

import pytest

from tests.conformance.verdict import check
from tests.graphs import BACKENDS
from tests.pages import page_context_on
from wpt.cases import load_cases, run_case

FOLDER = Path(os.environ["WEBNN_CONFORMANCE"])
CASES = load_cases(FOLDER)

pytestmark = pytest.mark.slow
each_case = pytest.mark.parametrize("case", CASES, ids=[f"{case.file}: {case.name}" for case in CASES])


@pytest.fixture(scope="module", params=BACKENDS)
def page_context(request, chromium, server):
    with page_context_on(request.param, chromium, server) as context:
        yield context


def test_no_case_is_dropped_or_empty():
    written = sum(file.read_bytes().count(b'"expectedOutputs"') for file in FOLDER.rglob("*.json"))
    assert len(CASES) == written > 0
    assert all(case.graph["expectedOutputs"] for case in CASES)


@each_case
def test_on_numpy(numpy, case):
    check(case, run_case(numpy, case))


@each_case
def test_on_webassembly_between_guard_pages(wasm, case):
    check(case, run_case(wasm, case))


@each_case
def test_on_wgsl(wgsl, case):
    check(case, run_case(wgsl, case))


@each_case
def test_at_default_limits(wgsl_at_default_limits, case):
    check(case, run_case(wgsl_at_default_limits, case))


@each_case
def test_in_compatibility_mode(wgsl_in_compatibility_mode, case):
    check(case, run_case(wgsl_in_compatibility_mode, case))


@each_case
def test_in_chromium(page_context, case):
    check(case, page_context.run_case(case))
