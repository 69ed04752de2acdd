"""Run checks.py on NumPy here, and on the SIMD kernels in a page that has Pyodide but not the shim."""

import runpy
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness.fixtures import CHECKOUT, watched_page

SOURCE = Path(__file__).with_name("checks.py")
checks = runpy.run_path(str(SOURCE))

START = """async (files) => {
  const { loadPyodide } = await import("/npm/pyodide/pyodide.mjs");
  globalThis.python = await loadPyodide();
  for (const archive of ["numpy", "webnn_py"]) {
    python.unpackArchive(await (await fetch(`/webnn/${archive}.zip`)).arrayBuffer(), "zip");
  }
  python.FS.mkdir("wpt");
  for (const [name, text] of Object.entries(files)) python.FS.writeFile(name, text);
  python.runPython("import checks, warnings, numpy as np; from webnn_py.cpu import wasm");
}"""


@pytest.fixture(scope="module")
def pyodide_page(chromium, server):
    with watched_page(chromium, f"{server.url}/blank.html") as page:
        files = {"checks.py": SOURCE.read_text(), "wpt/cases.py": (CHECKOUT / "wpt/cases.py").read_text()}
        page.evaluate(START, files)
        yield page


@pytest.fixture
def python(pyodide_page):
    return lambda code: pyodide_page.evaluate("code => python.runPython(code)", code)


@pytest.fixture
def restarted(pyodide_page, python):
    """Start the kernels again, with a member of a JavaScript object replaced."""

    @contextmanager
    def with_member(owner, name, value):
        pyodide_page.evaluate(f"globalThis.saved = Object.getOwnPropertyDescriptor({owner}, '{name}')")
        define = f"void Object.defineProperty({owner}, '{name}', %s)"
        pyodide_page.evaluate(define % f"{{ value: {value}, configurable: true }}")
        try:
            python("wasm.kernels.cache_clear()")
            python("with warnings.catch_warnings(record=True, action='always') as said: wasm.kernels()")
        finally:
            pyodide_page.evaluate(define % "saved")
        try:
            yield python("' '.join(str(warning.message) for warning in said)")
        finally:
            python("wasm.kernels.cache_clear()")

    return with_member


@pytest.mark.parametrize("check", checks["CHECKS"])
def test_on_numpy(check):
    checks["perform"](check)


@pytest.mark.parametrize("check", checks["CHECKS"])
def test_on_the_simd_kernels(python, check):
    assert python("wasm.kernels().fused")
    python(f"checks.perform('{check}')")


def test_the_kernels_take_the_heavy_work_of_a_network(python):
    listing = python("""
def network(b, x):
    x = b.conv2d(x, b.constant(checks.noise(8, 8, 3, 3)))
    return b.exp(b.max_pool2d(b.conv2d(x, b.constant(checks.noise(8, 1, 3, 3)), groups=8)))
graph = checks.build(network, checks.noise(1, 8, 9, 9))[1]
" ".join(line.partition("(")[0] for kernel in graph.inspect() for line in kernel.source.splitlines())
""")
    assert listing == "simd_gemm simd_fold simd_fold simd_map"


@pytest.mark.parametrize("transposed", [False, True])
def test_a_matrix_is_not_packed_for_one_row(python, transposed):
    source = python(f"""
def layer(b, x):
    return b.gemm(x, b.constant(checks.noise(256, 256)), b_transpose={transposed})
checks.build(layer, checks.noise(1, 256))[1].inspect()[0].source
""")
    assert source.startswith("simd_gemv(")


def test_an_engine_without_relaxed_simd_multiplies_and_adds_apart(python, restarted):
    with restarted("WebAssembly", "validate", "() => false") as warning:
        assert not warning
        assert python("wasm.kernels().fused") is False
        for check in checks["CHECKS"]:
            if "matmul" in check:
                python(f"checks.perform('{check}')")


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        ("python._module", "memory", "undefined"),
        ("python._module", "memory", "new WebAssembly.Memory({ initial: 16384 })"),
        ("WebAssembly", "Module", "class { constructor() { throw new WebAssembly.CompileError('no SIMD'); } }"),
    ],
    ids=["no memory", "another memory", "no SIMD"],
)
def test_numpy_takes_over_with_a_warning_if_the_kernels_cannot_start(python, restarted, owner, name, value):
    with restarted(owner, name, value) as warning:
        assert "SIMD kernels cannot start" in warning
        assert python("wasm.kernels() is None")
        python("checks.perform('check_matmul_of_odd_shapes_and_strides')")


def test_a_graph_survives_the_growth_of_the_heap_and_works_above_two_gibibytes(python):
    python("""
import pyodide_js
from webnn_py.cpu.tape import address

def network(b, x):
    return b.max_pool2d(b.reshape(b.tanh(b.matmul(x, x)), [1, 4, 250, 360]), window_dimensions=[2, 2])
x = checks.noise(600, 600)
context, graph, feeds = checks.build(network, x)
before, size = context.compute(graph, feeds)["y0"], pyodide_js._module.memory.buffer.byteLength
ballast = [np.empty(x.nbytes // 2, np.uint8)]
while address(ballast[-1]) < 2**31:
    ballast.append(np.empty(x.nbytes // 2, np.uint8))
after, rebuilt = context.compute(graph, feeds)["y0"], checks.run(network, x)
del ballast
""")
    assert python("size < 2**31 < pyodide_js._module.memory.buffer.byteLength")
    assert python("np.array_equal(before, after) and np.array_equal(before, rebuilt) and bool(before.any())")
