// Records where WebNN dispatches go. It runs in a page or a worker, once the polyfill is there.
{
  const { dispatch } = MLContext.prototype;
  const graphs = new Set();
  const backends = new Set();
  let dispatches = 0;

  MLContext.prototype.dispatch = function (graph, ...tensors) {
    graphs.add(graph);
    globalThis.latest = { context: this, graph: new WeakRef(graph) };
    backends.add(this.backendInfo.backend);
    dispatches++;
    return dispatch.call(this, graph, ...tensors);
  };

  globalThis.takeWork = () => {
    const work = { backends: [...backends], graphs: graphs.size, dispatches };
    graphs.clear();
    backends.clear();
    dispatches = 0;
    return work;
  };
}
