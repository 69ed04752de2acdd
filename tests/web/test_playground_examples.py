"""The playground's examples on the native driver, whose compiler is not the one that Chromium has."""

from pathlib import Path

import numpy as np
import pytest

from harness.fixtures import CHECKOUT
from harness.probe import run_node
from tests.graphs import context_on, gpu_context
from webnn_py.wgsl.tuning import TUNINGS
from wpt.cases import Case, run_case

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    (folder / "examples.mjs").write_bytes((CHECKOUT / "web/playground/examples.js").read_bytes())
    script = f"""
      import {{ EXAMPLES }} from "./examples.mjs";
      import {{ record }} from "{Path(__file__).with_name("record.mjs").as_uri()}";
      console.log(JSON.stringify(Object.entries(EXAMPLES).map(([title, program]) => [title, record(program)])));
    """
    return [Case("playground", title, {}, graph) for title, graph in run_node(script, folder)]


@pytest.mark.parametrize("tuning", TUNINGS)
def test_every_example_draws_on_wgsl_what_it_draws_on_numpy(programs, tuning):
    assert len(programs) >= 3
    for case in programs:
        found = run_case(gpu_context(tuning=tuning), case)
        for name, wanted in run_case(context_on("numpy"), case).items():
            shade = np.ptp(wanted) / 255
            assert shade > 0, case.name
            np.testing.assert_allclose(found[name], wanted, rtol=0, atol=shade, err_msg=case.name)
