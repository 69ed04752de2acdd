"""The conformance cases through a page's `navigator.ml`: all of them, but a sample on NumPy, which is a fallback."""

import pytest

from tests.conformance.corpus import assert_all_pass, cases_in, each_file, sample
from tests.graphs import BACKENDS
from tests.pages import page_context_on

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=BACKENDS)
def page_context(request, optimising, server):
    with page_context_on(request.param, optimising, server) as context:
        yield context


@each_file
def test_in_chromium(page_context, file, complete):
    cases = cases_in(file)
    assert_all_pass(cases if complete or page_context.backend != "numpy" else sample(cases), page_context.run_case)
