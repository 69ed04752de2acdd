"""An export on hosts that cache, fail and redeploy. Nothing here routes requests, which would disable the cache."""

import shutil

import pytest

from harness.fixtures import watched_page
from tests.export.network import FEED, Y, export_network
from tests.pages import ISOLATION
from webnn_py.cli.server import StaticServer

RUN = f"""async (options) => {{
  const graph = await (await import("/model/index.mjs")).load({{ deviceType: "cpu", ...options }});
  const {{ y }} = await graph.run({{ x: Float32Array.from({FEED}) }});
  graph.destroy();
  return [[...y], graph.backendInfo.adapter];
}}"""
ATTEMPT = f"(options) => ({RUN})(options).catch((error) => `${{error.name}}: ${{error.message}}`)"
SIZES = "(names) => Promise.all(names.map(async (name) => (await (await fetch(`/model/${name}`)).blob()).size))"


@pytest.fixture
def host(site, model):
    with StaticServer({"/": site.root}, headers={"Cache-Control": "max-age=600"}) as server:
        yield server


@pytest.fixture
def page(chromium, host):
    with watched_page(chromium, host.url) as page:
        yield page


@pytest.mark.parametrize("bad", [lambda data: data[:60], lambda data: b"<!doctype html>"], ids=["cut", "HTML"])
def test_bad_cached_copies_are_replaced_within_the_call(page, host, model, tmp_path, bad):
    names = [path.name for pattern in ("weights-*", "worker-*", "wasm-*") for path in model.glob(pattern)]
    for name in names:
        (tmp_path / name).write_bytes(bad((model / name).read_bytes()))
    host.mount("/model/", tmp_path)
    sizes = page.evaluate(SIZES, names)
    host.mount("/model/", model)
    assert page.evaluate(SIZES, names) == sizes

    for _ in range(2):
        y, adapter = page.evaluate(RUN)
        assert (y, adapter.endswith("in a worker")) == (Y, True)
        host.mount("/model/", tmp_path)  # So the second time, the good copies come from the cache.


def test_a_cached_index_outlives_a_new_export(page, host, model, new_folder):
    folder = shutil.copytree(model, new_folder())
    host.mount("/model/", folder)
    page.evaluate(SIZES, ["index.mjs"])
    export_network(folder, scale=2)
    assert page.evaluate(RUN)[0] == Y


def test_where_a_deploy_keeps_no_old_files_the_next_visit_works(page, host, new_folder):
    page.evaluate("import('/model/index.mjs').then(() => {})")
    export_network(folder := new_folder(), scale=2)
    host.mount("/model/", folder)
    assert "the server answered 404" in page.evaluate(ATTEMPT)
    page.goto(f"{host.url}/?again")
    assert page.evaluate(RUN)[0] == [2 * value for value in Y]


def test_base_url_says_where_the_files_are(page, host, model, tmp_path):
    shutil.copy(model / "index.mjs", tmp_path)
    host.mount("/model/", tmp_path)
    host.mount("/kept here/", model)
    for base in ("kept here", f"{host.url}/kept here/"):
        y, adapter = page.evaluate(RUN, {"baseUrl": base})
        assert (y, adapter.endswith("in a worker")) == (Y, True)
    assert page.evaluate(ATTEMPT, {"baseUrl": 1}) == "TypeError: baseUrl must be a string or a URL"


def test_a_worker_of_the_wrong_media_type_is_named(page, host):
    page.evaluate("import('/model/index.mjs').then(() => {})")
    host.headers["Content-Type"] = "application/octet-stream"
    with page.expect_console_message(lambda message: "the media type application/octet-stream" in message.text):
        assert page.evaluate(RUN)[0] == Y


def test_a_stalled_download_rejects(page):
    stall = "() => { fetch = (_, { signal }) => new Promise((_, no) => signal.addEventListener('abort', no)); }"
    page.clock.install()
    page.evaluate(stall)
    page.evaluate("import('/model/index.mjs').then(({ load }) => { outcome = load().catch(String); })")
    for _ in range(20):  # The device is chosen, and the plan and the worker asked for, in their own time.
        page.clock.fast_forward(61_000)
        page.wait_for_timeout(20)
    assert "nothing arrived for 60 seconds" in page.evaluate("outcome")


def test_the_helpers_of_an_applications_worker_need_no_isolation_headers(chromium, host, tmp_path):
    """The graph is kept, since to destroy or collect it would end its helper before that has come up."""
    script = f"""
      Object.defineProperty(navigator, "hardwareConcurrency", {{ value: 2 }});
      const [asked, answered] = [[], []];
      globalThis.up = new BroadcastChannel("up");
      const helperIsUp = new Promise((resolve) => {{ up.onmessage = () => resolve(true); }});
      const inTime = () => Promise.race([helperIsUp, new Promise((resolve) => setTimeout(resolve, 30_000, false))]);
      const announcing = (url) =>
        URL.createObjectURL(
          new Blob([`import "${{url}}"; new BroadcastChannel("up").postMessage(0);`], {{ type: "text/javascript" }}),
        );
      globalThis.Worker = class extends Worker {{
        constructor(url, options) {{
          super(answered.includes(String(url)) ? announcing(url) : url, options);
          asked.push(String(url));
          this.addEventListener("message", () => answered.push(String(url)));
        }}
      }};
      onmessage = () => ({RUN})().then(async (result) => postMessage([...result, asked, answered, await inTime()]));
      postMessage("ready");
    """
    (tmp_path / "own.mjs").write_text(script.replace("graph.destroy();", "globalThis.kept = graph;"))
    host.mount("/own.mjs", tmp_path / "own.mjs")
    host.headers |= ISOLATION
    answer = "new Promise((resolve) => { own.onmessage = ({ data }) => resolve(data); })"
    with watched_page(chromium, host.url) as page:
        page.evaluate(f"own = new Worker('/own.mjs', {{ type: 'module' }}); {answer}")
        host.headers.clear()
        y, adapter, asked, answered, came_up = page.evaluate(f"own.postMessage(0); {answer}")
    assert (y, adapter.endswith("on 2 threads")) == (Y, True)
    assert [url.startswith("blob:") for url in asked] == [False, True, True]  # two trials, and the helper
    assert answered == asked[-1:]
    assert came_up
