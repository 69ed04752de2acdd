"""What a GPU context in a page must not do: load NumPy, copy weights into Python, or work per operator."""

from tests.browser.inspected import inspected_page


def test_a_gpu_context_never_fetches_numpy(page):
    fetched = []
    page.context.on("request", lambda request: fetched.append(request.url))
    result = page.evaluate("""async () => {
      const context = await navigator.ml.createContext({ deviceType: "gpu" }), b = new MLGraphBuilder(context);
      const pair = { dataType: "float32", shape: [2] }, y = await context.createTensor({ ...pair, readable: true });
      context.dispatch(await b.build({ y: b.neg(b.constant(pair, Float32Array.of(1, 2))) }), {}, { y });
      return [context.backendInfo.backend, ...new Float32Array(await context.readTensor(y))];
    }""")
    assert result == ["wgsl", -1, -2]
    assert any("pyodide" in url for url in fetched)
    assert not [url for url in fetched if "numpy" in url or "worker" in url]


def test_weights_bypass_python_and_a_dispatch_costs_it_the_same_for_any_graph(open_page):
    page = inspected_page(open_page)
    growth, constants, numpy = page.evaluate("""async () => {
      globalThis.context = await navigator.ml.createContext({ deviceType: "gpu" });
      const weight = { dataType: "float32", shape: [1500, 1500] }, data = new Float32Array(1500 * 1500);
      const before = heapBytes(), b = new MLGraphBuilder(context);
      let y = b.input("x", { dataType: "float32", shape: [1, 1500] });
      for (let i = 0; i < 5; i++) {
        const tensor = await context.createConstantTensor(weight, data.fill(i)); // Equal ones would be shared.
        y = b.matmul(b.matmul(y, b.constant(weight, data.fill(-1 - i))), b.constant(tensor));
      }
      globalThis.graph = await b.build({ y });
      const numpy = python.runPython("import sys; 'numpy' in sys.modules");
      return [heapBytes() - before, context.memoryUsage().constants, numpy];
    }""")
    print("heap growth", growth)
    assert (constants, numpy) == (90_000_000, False)
    assert growth < 10_000_000

    # Every crossing, either way, runs Python. So count each line that runs, and each way in from JavaScript.
    small, large = page.evaluate("""async () => {
      const matrix = { dataType: "float32", shape: [4, 4] }, counts = [];
      const [x, y] = [await context.createTensor(matrix), await context.createTensor(matrix)];
      python.runPython(`
        import gc
        events = []
        def trace(frame, event, argument):
            if "webnn_py" in frame.f_code.co_filename:
                events.append((event, frame.f_code.co_filename, frame.f_back is None))
                return trace
        def start():
            gc.collect()
            events.clear()
            sys.settrace(trace)
        def stop():
            sys.settrace(None)
            entries = sum(event == "call" and outermost for event, _, outermost in events)
            player = sum(event == "call" and file.endswith("script_player.py") for event, file, _ in events)
            return [len(events), entries, player]
      `);
      for (const length of [3, 330]) {
        const b = new MLGraphBuilder(context);
        let value = b.input("x", matrix);
        for (let i = 0; i < length; i++) value = b.matmul(value, value);
        const graph = await b.build({ y: value });
        context.dispatch(graph, { x }, { y }); // The first call of a method looks its name up.
        python.globals.get("start")();
        context.dispatch(graph, { x }, { y });
        counts.push([...python.globals.get("stop")().toJs(), graph.inspect().length]);
      }
      return counts;
    }""")
    assert small[1:] == [1, 1, 3]
    assert large == [*small[:3], 330]
