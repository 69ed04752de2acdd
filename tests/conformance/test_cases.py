"""The conformance cases in CPython: all of them on each backend, and a sample on devices with lower limits."""

from functools import partial

import pytest

from tests.conformance.corpus import FOLDER, all_cases, assert_all_pass, cases_in, each_file, is_large, sample
from tests.graphs import context_on
from wpt.cases import run_case

pytestmark = pytest.mark.slow


def test_no_case_is_dropped_or_empty():
    written = sum(file.read_bytes().count(b'"expectedOutputs"') for file in FOLDER.rglob("*.json"))
    assert len(all_cases()) == written > 0
    assert all(case.graph["expectedOutputs"] for case in all_cases())


@each_file
def test_on_numpy(numpy, file):
    assert_all_pass(cases_in(file), partial(run_case, numpy))


@each_file
def test_on_webassembly_between_guard_pages(file):
    assert_all_pass(cases_in(file), lambda case: run_case(context_on("wasm"), case))


@each_file
def test_on_wgsl(wgsl, file):
    assert_all_pass(cases_in(file), partial(run_case, wgsl))


def test_at_default_limits(wgsl_at_default_limits, complete):
    """These are lower than an adapter's own only in the size of a buffer and in how many a shader may bind."""

    def nears_a_limit(case):
        return is_large(case) or len(case.graph["inputs"]) + len(case.graph["expectedOutputs"]) >= 8

    cases = all_cases() if complete else sample(filter(nears_a_limit, all_cases()))
    assert_all_pass(cases, partial(run_case, wgsl_at_default_limits))


@each_file
def test_in_compatibility_mode(wgsl_in_compatibility_mode, file, complete):
    cases = cases_in(file)
    assert_all_pass(cases if complete else sample(cases), partial(run_case, wgsl_in_compatibility_mode))
