"""A page whose Pyodide the test can look into, as the global `python`."""

SET_UP = """async () => {
  const { loadPyodide } = await import("/npm/pyodide/pyodide.mjs");
  globalThis.python = await loadPyodide();
  (await import("/webnn/webnn.mjs")).install({ pyodide: python });
  globalThis.heapBytes = () => python._module.HEAPU8.length;
  globalThis.pythonObjects = () => python.runPython("import gc; gc.collect(); len(gc.get_objects())");
  globalThis.liveHandles = async () => {
    await new Promise((finalized) => setTimeout(finalized, 200));
    return python.runPython("import gc; next(len(o.objects) for o in gc.get_objects() if type(o).__name__ == 'Wire')");
  };
}"""


def inspected_page(open_page):
    page = open_page()
    page.evaluate(SET_UP)
    return page
