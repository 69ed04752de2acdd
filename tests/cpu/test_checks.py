"""Run checks.py on NumPy, here and in Pyodide, and on the generated WebAssembly between guard pages."""

from functools import partial
from pathlib import Path

import pytest

from harness.fixtures import CHECKOUT, watched_page
from tests.cpu import checks
from tests.wasm.engine import wasm_context
from webnn_py import built

ON_ANY_BACKEND = [check for check in checks.CHECKS if "on_numpy" not in check]

START = """async ([files, scripts]) => {
  const { loadPyodide } = await import("/npm/pyodide/pyodide.mjs");
  globalThis.python = await loadPyodide();
  for (const archive of ["numpy", "webnn_py"]) {
    python.unpackArchive(await (await fetch(`/webnn/${archive}.zip`)).arrayBuffer(), "zip");
  }
  python.FS.mkdir("wpt");
  for (const [name, text] of Object.entries(files)) python.FS.writeFile(name, text);
  const module = await import(`data:text/javascript,${encodeURIComponent(scripts)}`);
  python.pyimport("webnn_py.host.page").use_scripts(module); // as the shim would
  python.runPython("import checks, webnn_py.api.ml; webnn_py.api.ml.Environment.backend = 'numpy'");
}"""


@pytest.fixture(scope="module")
def pyodide_page(optimising, server):
    with watched_page(optimising, f"{server.url}/blank.html") as page:
        files = {"checks.py": Path(checks.__file__), "wpt/cases.py": CHECKOUT / "wpt/cases.py"}
        page.evaluate(START, [{name: file.read_text() for name, file in files.items()}, built.text("scripts.mjs")])
        yield page


@pytest.mark.parametrize("check", checks.CHECKS)
def test_on_numpy(check):
    checks.perform(check)


@pytest.mark.slow
@pytest.mark.parametrize("check", checks.CHECKS)
def test_on_numpy_in_pyodide(pyodide_page, check):
    pyodide_page.evaluate("code => python.runPythonAsync(code)", f"checks.perform('{check}')")


@pytest.mark.parametrize("check", ON_ANY_BACKEND)
def test_on_webassembly(check):
    checks.perform(check, partial(wasm_context, relaxed=True))


@pytest.mark.slow
@pytest.mark.parametrize("check", [check for check in ON_ANY_BACKEND if "matmul" in check])
def test_an_engine_without_relaxed_simd_multiplies_and_adds_apart(check):
    checks.perform(check, wasm_context)
