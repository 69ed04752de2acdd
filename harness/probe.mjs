// One small graph through navigator.ml, to show that an environment works. probe.py has the expected result.

/** Runs relu(x @ w - 2) on a context for each device type or GPUDevice, and says which backend did. */
export async function probe(...devices) {
  const results = [];
  for (const device of devices) {
    const context = await navigator.ml.createContext(typeof device === "string" ? { deviceType: device } : device);
    const square = { dataType: "float32", shape: [2, 2] };
    const builder = new MLGraphBuilder(context);
    const w = builder.constant(square, new Float32Array([1, 2, 0, -1]));
    const product = builder.matmul(builder.input("x", square), w);
    const graph = await builder.build({
      y: builder.relu(builder.sub(product, builder.constant("float32", 2))),
    });

    const x = await context.createTensor({ ...square, writable: true });
    const y = await context.createTensor({ ...square, readable: true });
    context.writeTensor(x, new Float32Array([1, 2, 5, 4]));
    context.dispatch(graph, { x }, { y });
    results.push([context.backendInfo.backend, ...new Float32Array(await context.readTensor(y))]);
    context.destroy();
  }
  return results;
}
