"""Python's operators on operands work in Pyodide too, where NumPy is not loaded."""

from harness.fixtures import watched_page

SOURCE = """
import sys
import webnn_py

class Builder(webnn_py.MLGraphBuilder):
    def input(self, name, **descriptor):
        x = super().input(name, **descriptor)
        assert x not in {x + 1, 0}
        y = self.where((x == 0) | (x > 2), x**2 + 1, -x)
        assert webnn_py.__version__ and "numpy" not in sys.modules
        return y
"""
RUN = """async (source) => {
  (await import("/webnn/webnn.mjs")).install({ opSets: [{ name: "formulas", source }] });
  const context = await navigator.ml.createContext({ deviceType: "cpu" });
  const builder = new MLGraphBuilder(context);
  const graph = await builder.build({ y: builder.input("x", { dataType: "float32", shape: [3] }) });
  const x = await context.createTensor({ ...graph.inputs.x, writable: true });
  const y = await context.createTensor({ ...graph.outputs.y, readable: true });
  context.writeTensor(x, Float32Array.of(0, 1, 3));
  context.dispatch(graph, { x }, { y });
  return [...new Float32Array(await context.readTensor(y))];
}"""


def test_a_formula_needs_no_numpy(chromium, server, tmp_path):
    (tmp_path / "formulas.html").write_text("<title>Formulas</title>")
    server.mount("/formulas.html", tmp_path / "formulas.html")
    with watched_page(chromium, f"{server.url}/formulas.html") as page:
        assert page.evaluate(RUN, SOURCE) == [1, -1, 10]
