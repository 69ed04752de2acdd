"""Every case in the folder that $WEBNN_CONFORMANCE names, in every place where a graph can run."""

import os
from pathlib import Path

import pytest

from wpt.cases import check_outputs, load_cases, run_case
from wpt.cases_in_page import PageContext

FOLDER = Path(os.environ["WEBNN_CONFORMANCE"])
CASES = load_cases(FOLDER)

pytestmark = pytest.mark.slow
each_case = pytest.mark.parametrize("case", CASES, ids=[f"{case.file}: {case.name}" for case in CASES])


@pytest.fixture(scope="module", params=[("cpu", "numpy"), ("gpu", "wgsl")], ids=lambda pair: pair[1])
def page_context(request, shared_page):
    device_type, backend = request.param
    context = PageContext(shared_page, device_type)
    assert context.backend == backend
    return context


def test_no_case_is_dropped_or_empty():
    written = sum(file.read_bytes().count(b'"expectedOutputs"') for file in FOLDER.rglob("*.json"))
    assert len(CASES) == written > 0
    assert all(case.graph["expectedOutputs"] for case in CASES)


@each_case
def test_on_numpy(numpy, case):
    check_outputs(case, run_case(numpy, case))


@each_case
def test_on_wgsl(wgsl, case):
    check_outputs(case, run_case(wgsl, case))


@each_case
def test_at_default_limits(wgsl_at_default_limits, case):
    check_outputs(case, run_case(wgsl_at_default_limits, case))


@each_case
def test_in_chromium(page_context, case):
    check_outputs(case, page_context.run_case(case))
