"""Each way in which a run could look greener than it is."""

import json
from pathlib import Path

import pytest

from webnn_py.cli.errors import CommandError
from wpt import expectations, manifest
from wpt.checkout import Checkout
from wpt.judge import judge, missing_tests
from wpt.results import Machine, Result, Subtest

TEST = manifest.Test("/webnn/a.any.js", "window", "?gpu", (), "", False)
NEW, OLD = Subtest("new", "PASS"), Subtest("old", "FAIL", "refused")
RESULT = Result(TEST, "OK", "", (NEW, OLD), (("gpu", "wgsl"),))
EXPECTED = expectations.Expectations("abc", "123", {TEST.source: {"old": "outdated"}}, {TEST.path: 2})
CHECKOUT = Checkout(Path("checkout"), "abc", "123")
SOFTWARE = Machine("Chromium", "an adapter", software=True)


def test_a_listed_failure_is_excused():
    assert judge(RESULT, EXPECTED, SOFTWARE) == (RESULT, [(OLD, "outdated")], [])


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"subtests": (Subtest("new", "FAIL", "wrong"), OLD)}, "FAIL new: wrong"),
        ({"subtests": (NEW, Subtest("old", "PASS"))}, "unexpected PASS old"),
        ({"subtests": (NEW, Subtest("old", "TIMEOUT"))}, "TIMEOUT old"),
        ({"subtests": (NEW, Subtest("renamed", "PASS"))}, "no subtest is named old"),
        ({"subtests": (OLD,)}, "1 subtests ran, but 2 are pinned"),
        ({"status": "ERROR", "message": "boom"}, "harness ERROR: boom"),
        ({"contexts": (("gpu", "numpy"),)}, "a gpu context ran on numpy, not wgsl"),
        ({"contexts": (("gpu", "wgsl"), ("cpu", "wgsl"))}, "a cpu context ran on wgsl, not wasm"),
        ({"contexts": (("default", "wasm"),)}, "the test made no gpu context"),
    ],
)
def test_anything_else_is_a_problem(change, problem):
    assert judge(RESULT._replace(**change), EXPECTED, SOFTWARE).problems == [problem]


def test_npu_must_take_a_hardware_adapter_and_leave_a_software_one():
    result = RESULT._replace(test=TEST._replace(variant="?npu"), contexts=(("npu", "wasm"),))
    assert not judge(result, EXPECTED, SOFTWARE).problems
    hardware = SOFTWARE._replace(software=False)
    assert judge(result, EXPECTED, hardware).problems == ["a npu context ran on wasm, not wgsl"]


def test_a_run_that_forces_numpy_must_get_it_but_on_an_applications_device():
    result = RESULT._replace(contexts=(("gpu", "numpy"), ("GPUDevice", "wgsl"), ("cpu", "wasm")))
    assert judge(result, EXPECTED, SOFTWARE._replace(numpy=True)).problems == ["a cpu context ran on wasm, not numpy"]


def test_a_pinned_test_must_exist():
    assert missing_tests([TEST], EXPECTED) == []
    assert missing_tests([], EXPECTED) == [TEST.path, TEST.source]


def test_a_draft_keeps_known_reasons_and_demands_new_ones(tmp_path):
    file = tmp_path / "draft.json"
    file.write_text(expectations.draft(CHECKOUT, EXPECTED, [RESULT]))
    assert expectations.find(CHECKOUT, file) == EXPECTED
    file.write_text(expectations.draft(CHECKOUT, expectations.Expectations(), [RESULT]))
    with pytest.raises(CommandError, match="have no reason"):
        expectations.load(file)


def test_expectations_apply_only_to_their_own_revision(tmp_path):
    file = tmp_path / "draft.json"
    file.write_text(expectations.draft(CHECKOUT, EXPECTED, [RESULT]))
    with pytest.raises(CommandError, match="is for revision abc"):
        expectations.find(CHECKOUT._replace(digest="456"), file)
    assert expectations.find(CHECKOUT, None) == expectations.Expectations()


@pytest.mark.parametrize("text", ["", "[]", "{}", json.dumps({"revision": "", "digest": "", "failures": [1]})])
def test_a_malformed_file_is_named(tmp_path, text):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(CommandError, match=r"bad\.json is not an expectations file"):
        expectations.load(tmp_path / "bad.json")


def test_the_snapshot_has_37_known_failures():
    snapshot = expectations.load(expectations.FOLDER / "2025-05-07.json")
    assert sum(map(len, snapshot.reasons.values())) == 37
