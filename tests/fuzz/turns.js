// Builds a graph with named dimensions through navigator.ml, and runs it once for each turn. Bytes are in base 64.
async ({ deviceType, inputs, operators, outputs, turns }) => {
  const context = await navigator.ml.createContext({ deviceType });
  const builder = new MLGraphBuilder(context);
  const operands = new Map();
  for (const [name, { descriptor, data }] of Object.entries(inputs)) {
    const bytes = data && Uint8Array.fromBase64(data);
    operands.set(name, bytes ? builder.constant(descriptor, bytes) : builder.input(name, descriptor));
  }
  const resolve = (value) => {
    if (Array.isArray(value)) return value.map(resolve);
    if (typeof value !== "object") return operands.get(value) ?? value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolve(item)]));
  };
  for (const call of operators) {
    const made = [builder[call.name](...resolve(call.arguments.flatMap(Object.values)))].flat();
    for (const [index, name] of [call.outputs].flat().entries()) operands.set(name, made[index]);
  }
  const graph = await builder.build(Object.fromEntries(outputs.map((name) => [name, operands.get(name)])));

  const reads = [];
  for (const turn of turns) {
    const [feeds, results] = [{}, {}];
    for (const [name, { descriptor, data }] of Object.entries(turn.feeds)) {
      feeds[name] = await context.createTensor({ ...descriptor, writable: true });
      context.writeTensor(feeds[name], Uint8Array.fromBase64(data));
    }
    for (const [name, descriptor] of Object.entries(turn.results)) {
      results[name] = await context.createTensor({ ...descriptor, readable: true });
    }
    context.dispatch(graph, feeds, results);
    reads.push(
      Promise.all(outputs.map(async (name) => new Uint8Array(await context.readTensor(results[name])).toBase64())),
    );
  }
  const found = await Promise.all(reads);
  const { backend } = context.backendInfo;
  context.destroy();
  return [backend, found];
};
