"""The trimmed standard library and NumPy are enough for the package, and hold nothing that cannot load."""

import ast
import sys
from importlib.util import resolve_name

from harness.fixtures import CHECKOUT
from webnn_py.cli import contents
from webnn_py.cli.files import read_zip

# Unpacks each archive in turn, and imports the modules that should work from then on.
IMPORT_IN_STAGES = """async (stages) => {
  const { loadPyodide } = await import("/webnn/pyodide.mjs");
  const python = await loadPyodide({ lockFileURL: "/npm/pyodide/pyodide-lock.json" });
  const failures = [];
  for (const [archive, modules] of stages) {
    python.unpackArchive(await (await fetch(`/webnn/${archive}`)).arrayBuffer(), "zip");
    python.runPython("import importlib; importlib.invalidate_caches()");
    for (const module of modules) {
      try {
        python.pyimport(module);
      } catch (error) {
        failures.push(`${module}: ${error.message.match(/^\\w+Error: .*/m)}`);
      }
    }
  }
  return failures;
}"""


def imports(source):
    """Yield every absolute import, including those inside functions, which no start-up would reveal."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module


def modules_in(archive):
    names = (name.removesuffix(".pyc") for name in read_zip(archive.read_bytes()) if name.endswith(".pyc"))
    return {name.removesuffix("/__init__").replace("/", ".") for name in names}


def test_every_shipped_module_and_every_import_of_the_package_loads_in_a_page(bundle, open_page):
    without_numpy, with_numpy = modules_in(bundle / "python_stdlib.zip"), modules_in(bundle / "numpy.zip")
    for name, source in contents.package().items():
        for module in imports(source) if name.endswith(".py") else ():
            if module.startswith("numpy"):
                with_numpy.add(module)
            elif module.partition(".")[0] in {*sys.stdlib_module_names, "pyodide"}:
                (with_numpy if name.startswith("webnn_py/cpu/") else without_numpy).add(module)
    stages = [("webnn_py.zip", ["webnn_py", *sorted(without_numpy)]), ("numpy.zip", sorted(with_numpy))]
    failures = open_page().evaluate(IMPORT_IN_STAGES, stages)
    assert not failures, "\n".join(["amend the lists in webnn_py/cli/contents.py:", *failures])


def test_no_module_of_a_page_begins_by_importing_one_that_is_left_out():
    shipped = {name.removesuffix(".py"): data for name, data in contents.package().items() if name.endswith(".py")}
    modules = {name.removesuffix("/__init__").replace("/", ".") for name in shipped}
    for name, source in shipped.items():
        package = name.rpartition("/")[0].replace("/", ".")
        for node in ast.parse(source).body:
            if isinstance(node, ast.ImportFrom) and node.level:
                assert resolve_name("." * node.level + (node.module or ""), package) in modules, name


def test_modules_that_the_boot_does_not_use_load_on_first_use(open_page):
    script = """async (code) => {
      const { loadPyodide } = await import("/webnn/pyodide.mjs");
      return (await loadPyodide({ lockFileURL: "/npm/pyodide/pyodide-lock.json" })).runPython(code).toJs();
    }"""
    code = """
import locale, sys, traceback
def loaded():
    return [hasattr(sys.modules[name], "__file__") for name in ("_colorize", "locale")]
[loaded(), traceback.format_exception(ValueError("odd")), locale.atof("1.5"), locale.atoi("2"), loaded()]
"""
    assert open_page().evaluate(script, code) == [[False, False], ["ValueError: odd\n"], 1.5, 2, [True, True]]


def test_a_page_gets_the_package_without_docstrings_and_line_for_line():
    shipped = contents.package()["webnn_py/ops/convolution.py"]
    assert b'"""' not in shipped
    assert len(shipped.splitlines()) == len((CHECKOUT / "webnn_py/ops/convolution.py").read_bytes().splitlines())
