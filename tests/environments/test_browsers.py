"""The same bundle works in each kind of realm, and however a site is deployed."""

import pytest

from harness.engines import in_firefox
from harness.probe import ON_WASM, ON_WGSL, probe
from tests.pages import ISOLATION

SCRIPT_TAG = {"index.html": '<!doctype html><script src="/webnn/webnn.js"></script>'}
LEAST_POLICY = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; connect-src 'self'"
ASK_WORKER = """(type) => new Promise((resolve, reject) => {
  const worker = new Worker("/worker.js", { type });
  worker.onmessage = ({ data }) => resolve(data);
  worker.onerror = ({ message }) => reject(new Error(message));
})"""
ANSWER = 'import("/probe.mjs").then((m) => m.probe("gpu", "cpu")).catch(String).then(postMessage);'
CPU_ADAPTER = "navigator.ml.createContext({ deviceType: 'cpu' }).then(({ backendInfo }) => backendInfo.adapter)"


def test_a_window_needs_no_isolation_fetches_only_what_it_uses_and_only_from_the_bundle(host, open_page):
    site = host({"index.html": '<script src="a/b c/webnn.js"></script>'}, bundle_at="/a/b c/")
    page = open_page()
    requests = []
    page.context.on("request", lambda request: requests.append(request.url.removeprefix(site.url).partition("?")[0]))
    page.goto(site.url)
    assert page.evaluate("[crossOriginIsolated, typeof MLGraphBuilder]") == [False, "function"]
    assert requests == ["/", "/a/b%20c/webnn.js"]

    assert probe(page, "gpu") == [ON_WGSL]
    assert probe(page, "cpu") == [ON_WASM]
    assert "/a/b%20c/numpy.zip" not in requests
    assert requests.count("/a/b%20c/pyodide.asm.wasm") == 1
    assert "in a worker" in page.evaluate(CPU_ADAPTER)
    assert {url for url in requests if not url.startswith("/a/b%20c/")} == {"/", "/probe.mjs"}


@pytest.mark.parametrize(
    ("kind", "line"),
    [("classic", 'importScripts("/webnn/webnn.js");'), ("module", 'import "/webnn/auto.mjs";')],
)
def test_a_worker_has_both_backends(host, open_page, kind, line):
    page = open_page(host({"worker.js": line + ANSWER}).url)
    assert page.evaluate(ASK_WORKER, kind) == [ON_WGSL, ON_WASM]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["classic", "module"])
def test_the_workers_option_installs_in_a_worker_that_knows_nothing_of_it(host, open_page, kind):
    policy = {"Content-Security-Policy": LEAST_POLICY.replace("script-src", "script-src blob:")}
    page = open_page(host(SCRIPT_TAG | {"worker.js": ANSWER}, headers=policy).url)
    assert "TypeError" in page.evaluate(ASK_WORKER, kind)
    page.evaluate("webnnPy.install({ workers: true })")
    assert page.evaluate(ASK_WORKER, kind) == [ON_WGSL, ON_WASM]


def test_without_webgpu_a_gpu_request_gets_the_cpu_and_one_warning(host, open_page):
    page = open_page()
    warnings = []
    page.on("console", lambda message: message.type == "warning" and warnings.append(message.text))
    page.add_init_script("delete Navigator.prototype.gpu; delete globalThis.GPUDevice;")
    page.goto(host(SCRIPT_TAG).url)
    assert probe(page, "gpu", "gpu") == [ON_WASM, ON_WASM]
    assert ["no WebGPU" in warning for warning in warnings] == [True]
    assert page.evaluate("({}) instanceof GPUDevice") is False


@pytest.mark.slow
def test_assets_may_be_on_another_origin(host, open_page):
    other = host(headers={"Access-Control-Allow-Origin": "*"})
    policy = LEAST_POLICY.replace("'self'", f"'self' {other.url}").replace("script-src", "script-src blob:")
    files = {"index.html": f'<script src="{other.url}/webnn/webnn.js"></script>'}
    page = open_page(host(files, bundle_at=None, headers={"Content-Security-Policy": policy}).url)
    assert probe(page, "gpu", "cpu") == [ON_WGSL, ON_WASM]
    assert "in a worker" in page.evaluate(CPU_ADAPTER)


def test_the_documented_content_security_policy_is_enough_even_with_isolation(host, open_page):
    page = open_page(host(SCRIPT_TAG, headers={"Content-Security-Policy": LEAST_POLICY, **ISOLATION}).url)
    page.evaluate("refused = []; addEventListener('securitypolicyviolation', (e) => refused.push(e.blockedURI))")
    assert probe(page, "gpu", "cpu") == [ON_WGSL, ON_WASM]
    assert "in a worker" in page.evaluate(CPU_ADAPTER)
    assert page.evaluate("[crossOriginIsolated, refused]") == [True, []]


def test_a_policy_that_forbids_webassembly_is_reported(host, open_page):
    page = open_page(host(SCRIPT_TAG, headers={"Content-Security-Policy": "default-src 'self'"}).url)
    assert "Content Security" in page.evaluate("navigator.ml.createContext().catch((error) => error.message)")


@pytest.mark.slow
def test_where_workers_are_forbidden_webassembly_runs_on_the_windows_own_thread(host, open_page):
    policy = {"Content-Security-Policy": f"{LEAST_POLICY}; worker-src 'none'"}
    page = open_page(host(SCRIPT_TAG, headers=policy).url)
    assert probe(page, "cpu") == [ON_WASM]
    assert "in a worker" not in page.evaluate(CPU_ADAPTER)


@pytest.mark.slow
def test_firefox_runs_in_a_window_and_in_a_classic_worker(host):
    script = f"""<script type="module">
      import {{ probe }} from "/probe.mjs";
      Promise.all([probe("gpu", "cpu"), ({ASK_WORKER})("classic"), navigator.gpu?.requestAdapter().then(Boolean)])
        .catch(String).then((answer) => dump(`answer ${{JSON.stringify(answer)}}\\n`));
    </script>"""
    files = {
        "index.html": SCRIPT_TAG["index.html"] + script,
        "worker.js": 'importScripts("/webnn/webnn.js");' + ANSWER,
    }
    answer = in_firefox(host(files).url)
    expected = [ON_WGSL if answer[-1] is True else ON_WASM, ON_WASM]
    assert answer[:-1] == [expected, expected], answer
