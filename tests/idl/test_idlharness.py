"""WPT's idlharness on today's IDL, which also takes the runner from end to end with the real polyfill."""

import json
import shutil
from pathlib import Path

from tests.wpt.checkouts import PACKAGES, write_checkout
from webnn_py.ops import StandardOps
from webnn_py.ops.declare import declarations
from wpt.__main__ import main


def test_the_interfaces_match_the_idl_in_a_window_and_a_worker(bundle, tmp_path):
    source = Path(__file__).with_name("idlharness.any.js").read_text(encoding="utf-8")
    root = write_checkout(tmp_path / "wpt", {"webnn/idlharness.any.js": source})
    shutil.copytree(PACKAGES / "@webref/idl", root / "interfaces")

    assert main(["run", f"--wpt={root}", f"--bundle={bundle}", f"--output={tmp_path}"]) == 0

    window, worker = json.loads((tmp_path / "wptreport.json").read_text())["results"]
    assert (window["test"], worker["test"]) == ("/webnn/idlharness.any.html", "/webnn/idlharness.any.worker.html")
    for result in (window, worker):
        checked = {subtest["name"].partition("(")[0] for subtest in result["subtests"]}
        for operator in declarations(StandardOps).values():
            assert f"MLGraphBuilder interface: operation {operator.name}" in checked
        assert 'MLTensor interface: tensor must inherit property "constant" with the proper type' in checked
