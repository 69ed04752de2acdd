"""A page whose Pyodide the test can look into, as the global `python`."""

import time

SET_UP = """async () => {
  const { loadPyodide } = await import("/npm/pyodide/pyodide.mjs");
  globalThis.python = await loadPyodide();
  (await import("/webnn/webnn.mjs")).install({ pyodide: python });
  globalThis.heapBytes = () => python._module.HEAPU8.length;
  globalThis.pythonObjects = () => python.runPython("import gc; gc.collect(); len(gc.get_objects())");
  globalThis.liveHandles = () =>
    python.runPython("import gc; next(len(o.objects) for o in gc.get_objects() if type(o).__name__ == 'Wire')");
}"""


def inspected_page(open_page):
    page = open_page()
    page.evaluate(SET_UP)
    return page


def collect_until(page, expression, wanted):
    """Collect garbage until `expression` has the wanted value. An engine promises no time for a finaliser."""
    deadline = time.monotonic() + 60
    while (found := page.evaluate(expression)) != wanted:
        assert time.monotonic() < deadline, f"{expression} stays at {found}, not {wanted}"
        page.request_gc()
        page.wait_for_timeout(50)
