"""Realms with rules of their own: service workers, extensions, pages that have Node's `process`, and frames."""

import json
import re
import shutil

import pytest

from harness.chromium import WEBGPU, launch, launch_profile
from harness.fixtures import CHECKOUT, watched_page
from harness.probe import ON_WASM, ON_WGSL, PROBE, probe

SCRIPT_TAG = '<!doctype html><script src="/webnn/webnn.js"></script>'
ASK_SERVICE_WORKER = """async (type) => {
  await navigator.serviceWorker.register("/worker.js", { type });
  (await navigator.serviceWorker.ready).active.postMessage("go");
  return new Promise((resolve) => (navigator.serviceWorker.onmessage = ({ data }) => resolve(data)));
}"""
ANSWER = (
    "onmessage = (event) => event.waitUntil(({}).catch(String).then((answer) => event.source.postMessage(answer)));"
)


@pytest.mark.slow
def test_a_service_worker_has_both_backends(host, open_page):
    imports = 'import "/webnn/service-worker.mjs"; import { probe } from "/probe.mjs";'
    page = open_page(host({"worker.js": imports + ANSWER.format('probe("gpu", "cpu")')}).url)
    assert page.evaluate(ASK_SERVICE_WORKER, "module") == [ON_WGSL, ON_WASM]


@pytest.mark.parametrize(
    ("kind", "line"), [("classic", 'importScripts("/webnn/webnn.js");'), ("module", 'import "/webnn/auto.mjs";')]
)
def test_in_a_service_worker_the_other_entry_points_name_the_right_one(host, open_page, kind, line):
    site = host({"worker.js": line + ANSWER.format("navigator.ml.createContext()")})
    message = open_page(site.url).evaluate(ASK_SERVICE_WORKER, kind)
    assert message.startswith("NotSupportedError")
    assert message.endswith(f"import {site.url}/webnn/service-worker.mjs")


@pytest.mark.slow
def test_the_manuals_extension_runs_graphs_in_its_service_worker(bundle, tmp_path):
    recipe = (CHECKOUT / "docs/browser.md").read_text().partition("### In an extension")[2]
    manifest, script = re.findall(r"```\w+\n(.*?)```", recipe, re.DOTALL)[:2]
    shutil.copytree(bundle, tmp_path / "webnn")
    shutil.copy(PROBE, tmp_path)
    (tmp_path / "manifest.json").write_text(manifest)
    script += 'import { probe } from "./probe.mjs"; Object.assign(globalThis, { probe });'
    (tmp_path / json.loads(manifest)["background"]["service_worker"]).write_text(script)
    with launch_profile(
        [*WEBGPU, f"--disable-extensions-except={tmp_path}", f"--load-extension={tmp_path}"]
    ) as profile:
        worker = next(iter(profile.service_workers), None) or profile.wait_for_event("serviceworker", timeout=120_000)
        assert worker.url.startswith("chrome-extension://")
        started = "async () => { while (!globalThis.probe) await new Promise((done) => setTimeout(done, 50)); }"
        worker.evaluate(started)
        assert worker.evaluate("probe('gpu', 'cpu')") == [ON_WGSL, ON_WASM]


@pytest.mark.slow
def test_a_page_that_has_nodes_process_is_still_a_page_and_keeps_it(host, open_page):
    process = {"versions": {"node": "22.0.0", "electron": "35.0.0"}, "platform": "linux"}
    page = open_page(host({"index.html": f"<script>process = {json.dumps(process)}</script>{SCRIPT_TAG}"}).url)
    assert probe(page, "gpu", "cpu") == [ON_WGSL, ON_WASM]
    assert page.evaluate("process") == process


@pytest.mark.slow
def test_the_permissions_policy_is_obeyed_where_the_browser_knows_the_feature(host):
    files = {"index.html": SCRIPT_TAG.replace("></", " data-force></")}
    attempt = "navigator.ml.createContext({ deviceType: 'cpu' }).then((c) => c.backendInfo.backend, (e) => e.name)"
    with launch(["--enable-features=WebMachineLearningNeuralNetwork"]) as browser:
        for policy, outcome in [("webnn=()", "SecurityError"), ("webnn=(self)", "wasm")]:
            with watched_page(browser, host(files, headers={"Permissions-Policy": policy}).url) as page:
                assert page.evaluate(attempt) == outcome
