"""What install() and its options do."""

import json

import pytest
from playwright.sync_api import Error

from harness.fixtures import CHECKOUT
from harness.probe import ON_NUMPY, ON_WGSL, probe

INSTALL = "async (options) => (await import('/webnn/webnn.mjs')).install(options)"


@pytest.fixture
def blank(host, open_page):
    site = host()
    site.mount("/pyodide/", CHECKOUT / "js_shim/node_modules/pyodide")
    return open_page(site.url)


def give_native_webnn(page, create_context):
    page.evaluate(f"""() => {{
      globalThis.native = {{ createContext: {create_context} }};
      Object.defineProperty(Navigator.prototype, "ml", {{ get: () => native, configurable: true }});
    }}""")


def test_importing_webnn_mjs_changes_nothing(blank):
    added = blank.evaluate("""async () => {
      const before = new Set(Reflect.ownKeys(globalThis));
      await import("/webnn/webnn.mjs");
      return [Reflect.ownKeys(globalThis).filter((key) => !before.has(key)).map(String), "ml" in navigator];
    }""")
    assert added == [[], False]


def test_loading_again_in_any_way_keeps_the_same_objects(blank):
    blank.add_script_tag(url="/webnn/webnn.js")
    blank.evaluate("first = [navigator.ml, MLGraphBuilder]; undefined")
    blank.add_script_tag(url="/webnn/webnn.js")
    blank.evaluate("import('/webnn/auto.mjs')")
    blank.evaluate(INSTALL, {"force": True})
    assert blank.evaluate("first[0] === navigator.ml && first[1] === MLGraphBuilder")


def test_a_native_webnn_that_works_is_left_alone_unless_forced(blank):
    give_native_webnn(blank, "async () => ({ native: true })")
    blank.evaluate(INSTALL, {})
    assert blank.evaluate("navigator.ml.createContext()") == {"native": True}
    assert blank.evaluate("navigator.ml === native")
    blank.evaluate(INSTALL, {"force": True})
    assert blank.evaluate("navigator.ml !== native && navigator.ml instanceof ML")


def test_a_native_webnn_that_cannot_make_a_context_is_replaced_even_for_an_early_call(blank):
    give_native_webnn(blank, "() => new Promise((_, reject) => setTimeout(reject, 1000, new Error('off')))")
    blank.evaluate(INSTALL, {})
    assert probe(blank, "gpu") == [ON_WGSL]


def test_backend_overrules_the_device_type_and_progress_covers_every_download(blank, bundle):
    last = blank.evaluate("""async () => {
      const { install, preload } = await import("/webnn/webnn.mjs");
      const last = {};
      install({ backend: "numpy", onProgress: ({ file, loaded, total }) => (last[file] = [loaded, total]) });
      await preload({ cpu: true });
      await navigator.ml.createContext();
      return last;
    }""")
    files = json.loads((bundle / "manifest.json").read_text())["files"]
    assert last == {
        name: [file["size"], file["size"]]
        for name, file in files.items()
        if not name.endswith(("webnn.mjs", "worker.mjs"))
    }
    assert probe(blank, "gpu") == [ON_NUMPY]
    with pytest.raises(Error, match="backend must be set before the first createContext"):
        blank.evaluate(INSTALL, {"backend": "wgsl"})


@pytest.mark.slow
def test_an_existing_pyodide_is_used_and_its_globals_are_untouched(blank):
    blank.evaluate("""async () => {
      globalThis.python = await (await import("/pyodide/pyodide.mjs")).loadPyodide();
      (await import("/webnn/webnn.mjs")).install({ pyodide: python });
    }""")
    names = "python.runPython('str(dir())')"
    before = blank.evaluate(names)
    assert probe(blank, "gpu") == [ON_WGSL]
    assert blank.evaluate(names) == before
    assert blank.evaluate("python.runPython(`'webnn_py' in __import__('sys').modules`)")
    fetched = blank.evaluate("performance.getEntriesByType('resource').map(({ name }) => name)")
    assert [url for url in fetched if "/webnn/pyodide" in url] == []


def test_a_pyodide_of_another_python_is_refused(blank):
    blank.add_script_tag(url="/webnn/webnn.js")
    blank.evaluate("webnnPy.install({ pyodide: { version: '0.29.0', runPython: () => false } })")
    with pytest.raises(Error, match=r'"pyodide" option has Pyodide 0.29.0, but webnn-py needs Pyodide 314'):
        probe(blank, "gpu")


def test_the_script_tag_takes_options_as_data_attributes(host, open_page):
    tag = '<script src="/webnn.js" data-assets="/kept/here" data-backend="wgsl"></script>'
    site = host({"index.html": tag}, bundle_at="/kept/here/")
    site.mount("/webnn.js", site.locate("/kept/here/webnn.js"))
    assert probe(open_page(site.url), "cpu") == [ON_WGSL]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"asset": "/"}, "there is no option asset, only assets, "),
        ({"backend": "gpu"}, 'backend must be "wgsl", "wasm" or "numpy", not "gpu"'),
        ({"opSets": ["x = 1"]}, "opSets must be an array of { name, source }"),
        ({"assets": 3}, "assets must be a string or a URL"),
        ({"onProgress": True}, "onProgress must be a function"),
        ({"pyodide": {}}, "pyodide must be the result of loadPyodide()"),
    ],
)
def test_a_bad_option_is_named_and_installs_nothing(blank, options, message):
    with pytest.raises(Error) as raised:
        blank.evaluate(INSTALL, options)
    assert f"TypeError: install: {message}" in raised.value.message
    assert blank.evaluate("'ml' in navigator") is False
