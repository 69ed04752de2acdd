"""Every case in the folder that $WEBNN_CONFORMANCE names, in every place where a graph can run."""

import os
from pathlib import Path

import numpy as np
import pytest

from tests.fuzz.oracle import FORMULAS
from tests.graphs import BACKENDS
from tests.pages import page_context_on
from wpt.cases import check_outputs, load_cases, run_case, to_array, ulp_distance

FOLDER = Path(os.environ["WEBNN_CONFORMANCE"])
CASES = load_cases(FOLDER)
KNOWN_WRONG = "batchNormalization options.axis=0 + gelu"

pytestmark = pytest.mark.slow
each_case = pytest.mark.parametrize("case", CASES, ids=[f"{case.file}: {case.name}" for case in CASES])


@pytest.fixture(scope="module", params=BACKENDS)
def page_context(request, chromium, server):
    with page_context_on(request.param, chromium, server) as context:
        yield context


def check(case, outputs):
    check_outputs(with_exact_values(case) if case.name == KNOWN_WRONG else case, outputs)


def with_exact_values(case):
    """This case expects -0.03595117852 where the function is -0.03595130891, so it is held to the function."""
    x, mean, variance = (to_array(tensor, float) for tensor in case.graph["inputs"].values())
    exact = FORMULAS["gelu"](FORMULAS["batch_normalization"](x, mean, variance, 0, 1e-5))
    ((name, listed),) = case.graph["expectedOutputs"].items()
    assert ulp_distance(to_array(listed), exact.astype(np.float32)).max() == 35 > case.tolerance["value"]
    return case._replace(graph=case.graph | {"expectedOutputs": {name: listed | {"data": exact.ravel().tolist()}}})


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
