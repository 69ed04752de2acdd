"""A visitor comes back with a cache of bad or outdated files. Nothing here routes requests, which would disable it."""

import json
import shutil

import pytest

from harness.probe import ON_WASM, probe
from webnn_py.cli.files import digest, read_folder

pytestmark = pytest.mark.slow

PAGE = {"index.html": '<script src="/webnn/webnn.js"></script>'}
ADAPTER = "navigator.ml.createContext({ deviceType: 'cpu' }).then(({ backendInfo }) => backendInfo.adapter)"
FETCH = "(urls) => Promise.all(urls.map(async (url) => (await (await fetch(`/webnn/${url}`)).blob()).size))"


@pytest.fixture
def site(host):
    return host(PAGE, headers={"Cache-Control": "max-age=600"})


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


def addresses(folder):
    files = manifest_of(folder)["files"]
    return [f"{name}?v={file['sha256'][:12]}" for name, file in files.items() if name != "numpy.zip"]


def newer(bundle, folder, *, shim):
    """A bundle in which every script and the package differ. With `shim`, it needs a shim of its own."""
    manifest = manifest_of(bundle)
    changes = {"shim": "0123456789abcdef"} if shim else {}
    shutil.copytree(bundle, folder)
    for name, data in read_folder(bundle).items():
        if name.endswith("js"):
            data = data.replace(manifest["shim"].encode(), (manifest | changes)["shim"].encode())
            data += f'\n;(globalThis.newer ??= []).push("{name}");'.encode()
        if name == "webnn_py.zip":
            data += b"\0"
        (folder / name).write_bytes(data)
        if name in manifest["files"]:
            manifest["files"][name] = {"size": len(data), "sha256": digest(data)}
    (folder / "manifest.json").write_text(json.dumps(manifest | changes))
    return folder


def test_cached_cuts_and_fallback_pages_are_replaced_within_the_first_call(site, open_page, bundle, tmp_path):
    urls = ["manifest.json", *(url for url in addresses(bundle) if not url.startswith("webnn.mjs"))]
    for number, url in enumerate(urls):
        name = url.partition("?")[0]
        (tmp_path / name).write_bytes((bundle / name).read_bytes()[:100] if number % 2 else b"<!doctype html>")
    page = open_page(site.url)
    site.mount("/webnn/", tmp_path)
    bad = page.evaluate(FETCH, urls)
    site.mount("/webnn/", bundle)
    assert page.evaluate(FETCH, urls) == bad

    assert "in a worker" in page.evaluate(ADAPTER)
    assert probe(page, "cpu") == [ON_WASM]
    assert page.evaluate(FETCH, urls) == [(bundle / url.partition("?")[0]).stat().st_size for url in urls]


@pytest.mark.parametrize(
    ("cached", "shim", "runs"),
    [
        (["webnn.js"], True, ["webnn.mjs"]),
        (["webnn.js", "manifest.json", "pyodide.mjs", "webnn-worker.mjs"], True, ["webnn.mjs"]),
        (["webnn.js", "manifest.json", "pyodide.mjs"], False, []),
        (["manifest.json", "pyodide.mjs", "pyodide.asm.mjs", "webnn_py.zip"], True, ["webnn.js"]),
    ],
    ids=["the shim", "the shim and its manifest", "a manifest of the same shim", "all but the shim"],
)
def test_what_is_cached_of_the_last_bundle_does_no_harm(site, open_page, bundle, tmp_path, cached, shim, runs):
    page = open_page(f"{site.url}/probe.mjs")
    page.evaluate(FETCH, [*cached, *(url for url in addresses(bundle) if url.partition("?")[0] in cached)])
    site.mount("/webnn/", newer(bundle, tmp_path / "newer", shim=shim))
    page.goto(site.url)
    first_calls = """async () => {
      const seen = new Set();
      webnnPy.install({ onProgress: ({ file }) => seen.add(file) });
      const build = async () => new MLGraphBuilder(await navigator.ml.createContext({ deviceType: "cpu" }));
      const [builder] = await Promise.all([build(), webnnPy.preload()]);
      return [builder instanceof MLGraphBuilder, seen.has("webnn_py.zip")];
    }"""
    assert page.evaluate(first_calls) == [True, True]
    assert probe(page, "cpu") == [ON_WASM]
    assert "in a worker" in page.evaluate(ADAPTER)
    assert set(page.evaluate("newer")) == {*runs, "pyodide.mjs", "pyodide.asm.mjs"}
    assert page.workers[-1].evaluate("newer") == ["webnn-worker.mjs"]
