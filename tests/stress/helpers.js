// Short ways to build and run a graph in a page. They are globals, for the snippets of test_page.py and its like.

const floats = (...shape) => ({ dataType: "float32", shape });
const failure = (call) =>
  (async () => call())().then(
    () => "nothing",
    (error) => `${error.name}: ${error.message}`,
  );

/** Builds `network(builder, x)`, and returns the graph with the descriptor of its result. */
async function build(context, network, shape) {
  const builder = new MLGraphBuilder(context);
  const y = network(builder, builder.input("x", floats(...shape)));
  return { graph: await builder.build({ y }), input: floats(...shape), output: floats(...y.shape) };
}

async function run(context, { graph, input, output }, values) {
  const x = await context.createTensor({ ...input, writable: true });
  const y = await context.createTensor({ ...output, readable: true });
  context.writeTensor(x, Float32Array.from(values));
  context.dispatch(graph, { x }, { y });
  const result = [...new Float32Array(await context.readTensor(y))];
  for (const tensor of [x, y]) tensor.destroy();
  return result;
}

async function evaluate(context, network, values, shape = [values.length]) {
  const built = await build(context, network, shape);
  const result = await run(context, built, values);
  built.graph.destroy();
  return result;
}

const works = async (context) => String(await evaluate(context, (b, x) => b.neg(x), [1, 2])) === "-1,-2";

Object.assign(globalThis, { floats, failure, build, run, evaluate, works });
