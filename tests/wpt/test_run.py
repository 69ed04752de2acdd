"""The runner in Chromium, on a mock of the polyfill so that no page waits for Pyodide."""

import json

import pytest

from tests.wpt.checkouts import write_checkout, write_files
from wpt.__main__ import main

MOCK = """
let forced = self.document?.currentScript.dataset.backend;
self.webnnPy = { install: ({ backend }) => (forced = backend) };
self.ML = class {
  async createContext({ deviceType }) {
    return { backendInfo: { backend: forced ?? (deviceType === "gpu" && !self.fallBack ? "wgsl" : "wasm") } };
  }
};
self.MLContext = class { exportToGPU() {} };
Object.defineProperty(navigator, "ml", { value: new ML() });
"""
MOCKS = {"webnn.js": MOCK, "service-worker.mjs": f"{MOCK} export const {{ install }} = webnnPy;"}
FILES = {
    "webnn/resources/helper.js": "const deviceType = location.search.slice(1);",
    "webnn/resources/table.json": "[1]",
    "webnn/good.any.js": """\
// META: variant=?cpu
// META: variant=?gpu
// META: script=resources/helper.js
promise_test(() => navigator.ml.createContext({ deviceType }), "context");
promise_test(async () => assert_true((await fetch("/webnn/resources/table.json")).ok), "fetch");
test(() => assert_true(crossOriginIsolated), "isolated");
test(() => assert_equals(GLOBAL.isWindow(), "document" in self), "global");
test(() => { assert_false("mark" in self); self.mark = 1; }, "own realm");
""",
    "webnn/good.any.js.headers": "Cross-Origin-Opener-Policy: same-origin\nCross-Origin-Embedder-Policy: require-corp",
    "webnn/plain.window.js": 'test(() => assert_false(crossOriginIsolated), "not isolated");',
    "webnn/fails.window.js": 'test(() => assert_true(false, "<b>"), "wrong");',
    "webnn/rejects.any.js": 'promise_test(async () => { Promise.reject(Error("stray")); await fetch("/"); }, "a");',
    "webnn/rejects-last.any.js": 'promise_test(async () => { Promise.reject(Error("stray")); }, "a");',
    "webnn/no-script.window.js": '// META: script=absent.js\ntest(() => {}, "a");',
    "webnn/skips.any.js": 'const testsToSkip = [{ name: "int8 case" }]; test(() => {}, "a");',
    "webnn/falls-back.any.js": """\
// META: variant=?gpu
self.fallBack = true;
promise_test(() => navigator.ml.createContext({ deviceType: "gpu" }), "a");
""",
}
IN_WORKERS = {
    "webnn/helper.js": "const deviceType = location.search.slice(1);",
    "webnn/interop.any.js": """\
// META: global=worker
// META: variant=?gpu
// META: script=helper.js
promise_test(() => navigator.ml.createContext({ deviceType }), "context");
promise_test(async () => new MLContext().exportToGPU(), "interop / exports");
promise_test(async () => {}, "interop / gives up");
""",
    "webnn/rejects.any.js": """// META: global=worker
promise_test(async () => { Promise.reject(Error("stray")); }, "a");""",
}
STUCK = {
    "webnn/a-hangs.window.js": 'promise_test(async () => { await fetch("/"); while (true); }, "a");',
    "webnn/b-waits.window.js": 'promise_test(() => new Promise(() => {}), "a");',
}


class Runner:
    def __init__(self, folder, files):
        self.output = folder / "output"
        root, mock = write_checkout(folder / "wpt", files), write_files(folder / "mock", MOCKS)
        self._command = ["run", f"--wpt={root}", f"--bundle={mock}", f"--output={self.output}"]

    def __call__(self, *arguments):
        return main([*self._command, *arguments])

    def results(self):
        report = json.loads((self.output / "wptreport.json").read_text())
        return {result["test"].removeprefix("/webnn/"): result for result in report["results"]}


@pytest.fixture(scope="module")
def whole_run(tmp_path_factory):
    runner = Runner(tmp_path_factory.mktemp("run"), FILES)
    assert runner("--jobs=2") == 1
    return runner


def statuses(result):
    return result["status"], [subtest["status"] for subtest in result["subtests"]]


@pytest.mark.parametrize("page", ["any.html", "any.worker.html"])
class TestInEachGlobal:
    @pytest.mark.parametrize("variant", ["?cpu", "?gpu"])
    def test_scripts_variants_and_headers_arrive(self, whole_run, page, variant):
        assert statuses(whole_run.results()[f"good.{page}{variant}"]) == ("OK", ["PASS"] * 5)

    @pytest.mark.parametrize("name", ["rejects", "rejects-last"])
    def test_an_unhandled_rejection_is_an_error(self, whole_run, page, name):
        result = whole_run.results()[f"{name}.{page}"]
        assert result["status"] == "ERROR"
        assert "stray" in result["message"]

    def test_a_silently_skipped_case_is_reported(self, whole_run, page):
        assert statuses(whole_run.results()[f"skips.{page}"]) == ("OK", ["PASS", "NOTRUN"])


def test_headers_apply_only_to_their_own_file(whole_run):
    assert statuses(whole_run.results()["plain.window.html"]) == ("OK", ["PASS"])


def test_a_missing_script_is_an_error(whole_run):
    assert "absent.js did not load" in whole_run.results()["no-script.window.html"]["message"]


def test_the_page_shows_failures_and_wrong_backends_and_needs_no_other_file(whole_run):
    html = (whole_run.output / "report.html").read_text(encoding="utf-8")
    assert "FAIL wrong: assert_true: &lt;b&gt; expected true" in html
    assert html.count("a gpu context ran on wasm, not wgsl") == 2
    assert not any(reference in html for reference in ("src=", "stylesheet", "url("))


def test_a_draft_with_reasons_makes_a_filtered_run_pass(whole_run, tmp_path):
    draft = (whole_run.output / "expectations.json").read_text()
    (tmp_path / "known.json").write_text(draft.replace('"reason": ""', '"reason": "It is meant to."'))
    runner = Runner(tmp_path, FILES)
    assert runner("fails", "good.any.html", "--device=cpu", f"--expectations={tmp_path / 'known.json'}") == 0
    assert list(runner.results()) == ["fails.window.html", "good.any.html?cpu"]
    assert "It is meant to." in (runner.output / "report.html").read_text(encoding="utf-8")


def test_numpy_can_be_forced_in_each_global(tmp_path, capsys):
    assert Runner(tmp_path, FILES)("good", "--device=cpu", "--numpy") == 0
    assert "cpu (numpy): 10 of 10 subtests pass" in capsys.readouterr().out


def test_each_kind_of_worker_runs_and_fails_an_interop_test_that_exports_nothing(tmp_path):
    runner = Runner(tmp_path, IN_WORKERS)
    assert runner() == 1
    for kind in ("worker", "sharedworker", "serviceworker"):
        assert statuses(runner.results()[f"interop.any.{kind}.html?gpu"]) == ("OK", ["PASS", "PASS", "FAIL"])
        assert "stray" in runner.results()[f"rejects.any.{kind}.html"]["message"]


@pytest.mark.slow
def test_a_stuck_page_times_out_and_the_run_goes_on(tmp_path):
    runner = Runner(tmp_path, STUCK)
    assert runner("--timeout-multiplier=0.3") == 1
    assert [statuses(result) for result in runner.results().values()] == [("TIMEOUT", []), ("TIMEOUT", ["TIMEOUT"])]


@pytest.mark.parametrize(
    ("argument", "message"),
    [("absent", "has 'absent' in its URL"), ("--ref=main", "cannot go with it"), ("--bundle=.", "no webnn.js")],
)
def test_a_bad_argument_is_named(tmp_path, capsys, argument, message):
    assert Runner(tmp_path, FILES)(argument) == 2
    assert message in capsys.readouterr().err
