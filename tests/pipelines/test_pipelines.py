"""Unmodified transformers.js on an export's onnxruntime.mjs, beside the same on onnxruntime-web."""

import re
import shutil
import subprocess
from functools import cache

import pytest

from benchmarks.serving import memory_of
from harness.fixtures import CHECKOUT
from webnn_py.cli.server import StaticServer

pytestmark = pytest.mark.slow

USES = {
    "embedding": "fp32",
    "texts": "fp32",
    "images": "fp32",
    "speech": "fp32",
    "generation": "q4",
    "conversations": "q4",
    "helpers": None,
}
USE = "([name, options]) => uses[name](options)"


@pytest.fixture(scope="module")
def ours(open_library):
    with open_library() as page:
        yield page


@pytest.fixture(scope="module")
def wanted(open_library):
    with open_library(exported=False) as page:
        yield cache(lambda name: page.evaluate(USE, [name, {"dtype": USES[name]}]))


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for each in (value.values() if isinstance(value, dict) else value) for leaf in leaves(each)]
    return [value]


def assert_same(found, wanted):
    assert leaves(found) == pytest.approx(leaves(wanted), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "device"),
    [
        *((name, "wasm") for name in USES),
        *((name, "webgpu") for name in ("embedding", "conversations")),
        *(
            pytest.param(name, "webgpu", marks=pytest.mark.complete)
            for name in ("texts", "images", "speech", "generation")
        ),
    ],
)
def test_results_are_those_of_onnxruntime_web(ours, wanted, name, device):
    assert_same(ours.evaluate(USE, [name, {"device": device}]), wanted(name))
    assert not [url for url in ours.requested if re.search(r"\.wasm|pyodide|onnxruntime-|^https:", url)]


@pytest.mark.parametrize(("device", "backend"), [(None, "wasm"), ("webgpu", "wgsl"), ("auto", None)])
def test_devices(ours, device, backend):
    script = (
        "(device) => uses.using('feature-extraction', 'bert', { device }, (p) => p.model.sessions.model.backendInfo)"
    )
    info = ours.evaluate(script, device)
    assert info["backend"] == backend if backend else "asked" not in info["reason"]


@pytest.mark.parametrize(
    ("task", "model", "use", "message"),
    [
        ("feature-extraction", "bert", "p(Array(5).fill('a'))", "model.onnx was .* --dim 'batch_size=1..5'"),
        ("text-generation", "llama", "p('a'.repeat(12), { max_new_tokens: 40 })", "'total_sequence_length=1..49'"),
        (
            "automatic-speech-recognition",
            "whisper",
            "p(new Float32Array(900), { min_length: 20, max_new_tokens: 20 })",
            "wider range than --dim 'past=0..16'",
        ),
        (
            "text-generation",
            "llama",
            """{
                const { past_key_values } = await p.model.generate({ ...ask("a"), return_dict_in_generate: true });
                await past_key_values.dispose();
                await p.model.generate(ask("other"));
                await p.model.generate({ ...ask("a and on"), past_key_values });
            }""",
            "cannot be used again: it has been disposed of",
        ),
    ],
    ids=["batch", "context", "cache", "disposed"],
)
def test_a_refused_run_says_why_and_the_next_works(ours, wanted, task, model, use, message):
    script = f"""(names) => uses.using(...names, {{}}, (p) => {{
        const ask = (text) => ({{ ...p.tokenizer(text), max_new_tokens: 2 }});
        return (async () => {use})();
    }}).catch(String)"""
    assert re.search(message, ours.evaluate(script, [task, model]))
    assert_same(ours.evaluate("uses.texts({})"), wanted("texts"))


def test_a_plain_model_says_what_to_export(ours, wanted):
    script = """(folder) => (uses.configure(`/pipelines/${folder}/`), uses.texts({ dtype: "fp32" }).catch(String))"""
    plain, exported = (ours.evaluate(script, folder) for folder in ("hub", "exported"))
    assert "webnn-py export HUB_FOLDER DIR" in plain
    assert_same(exported, wanted("texts"))


def test_a_conversation_frees_its_cache_and_a_pipeline_all_that_it_held(ours):
    script = """async () => {
        const [live, { createBuffer }, { destroy }] = [new Set(), GPUDevice.prototype, GPUBuffer.prototype];
        let device;
        GPUDevice.prototype.createBuffer = function (wanted) {
            const buffer = createBuffer.call((device = this), wanted);
            if (wanted.usage & GPUBufferUsage.STORAGE) live.add(buffer);
            return buffer;
        };
        GPUBuffer.prototype.destroy = function () {
            live.delete(this);
            destroy.call(this);
        };
        const counts = [];
        await uses.using("automatic-speech-recognition", "whisper", { device: "webgpu" }, async (hear) => {
            while (counts.length < 4) {
                await hear(new Float32Array(900), { max_new_tokens: 2 });
                counts.push(live.size);
            }
        });
        return [counts, (await device.lost).reason];
    }"""
    counts, reason = ours.evaluate(script)
    assert counts == [counts[0]] * 4
    assert counts[0] > 0
    assert reason == "destroyed"


@pytest.mark.complete
def test_fifty_rounds_leave_memory_flat(ours, chromium):
    """The files come from the library's cache. A page under a debugger grows with all that it fetches."""

    def megabytes_after(rounds):
        ours.evaluate("async (rounds) => { while (rounds--) await uses.generation({}); }", rounds)
        ours.request_gc()
        return memory_of(chromium)["memory"][0]

    warm, later = megabytes_after(10), megabytes_after(50)
    assert later - warm < 25, (warm, later)


def test_through_vite_in_a_worker(site, wanted, open_page, tmp_path):
    (tmp_path / "node_modules").symlink_to(CHECKOUT / "js_shim/node_modules")
    shutil.copytree(site / "exported/llama", tmp_path / "public/models/llama")
    shutil.copy(CHECKOUT / "tests/pipelines/uses.mjs", tmp_path)
    (tmp_path / "vite.config.mjs").write_text(
        """const runtime = `${import.meta.dirname}/public/models/llama/onnxruntime.mjs`;
        export default { cacheDir: "cache", resolve: { alias: { "onnxruntime-web/webgpu": runtime } } };"""
    )
    (tmp_path / "worker.js").write_text(
        """import { configure, generation } from "./uses.mjs";
        configure("/models/");
        generation({}).catch(String).then(postMessage);"""
    )
    (tmp_path / "index.html").write_text(
        """<script type="module">
        const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
        globalThis.result = new Promise((resolve) => { worker.onmessage = worker.onerror = (e) => resolve(e.data); });
        </script>"""
    )
    subprocess.run(
        [CHECKOUT / "js_shim/node_modules/.bin/vite", "build", "--configLoader=native"], cwd=tmp_path, check=True
    )
    assert not list(tmp_path.glob("dist/**/*.wasm"))
    with StaticServer({"/": tmp_path / "dist"}) as server:
        assert_same(open_page(server.url).evaluate("result"), wanted("generation"))
