// Runs one conformance case through navigator.ml. wpt/cases_in_page.py prepares it and judges the outputs.

const SPECIAL = { NaN: Number.NaN, Infinity: Infinity, "-Infinity": -Infinity, "-0": -0 };

// Bytes travel compressed, because the largest cases are 144 MB of one value.
const pipe = (bytes, stream) => new Response(new Blob([bytes]).stream().pipeThrough(stream)).bytes();
const unpack = (text) => pipe(Uint8Array.fromBase64(text), new DecompressionStream("deflate"));
const pack = async (bytes) => (await pipe(bytes, new CompressionStream("deflate"))).toBase64();

function resolve(value, operands) {
  if (Array.isArray(value)) return value.map((item) => resolve(item, operands));
  if (typeof value === "object") {
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, resolve(item, operands)]));
  }
  if (typeof value !== "string") return value;
  return operands.get(value) ?? (/^-?\d+n$/.test(value) ? BigInt(value.slice(0, -1)) : (SPECIAL[value] ?? value));
}

export async function runCase(context, { inputs, operators, outputs }) {
  const builder = new MLGraphBuilder(context);
  const operands = new Map();
  const [feeds, results] = [{}, {}];
  for (const { name, descriptor, constant, data } of inputs) {
    const bytes = await unpack(data);
    operands.set(name, constant ? builder.constant(descriptor, bytes) : builder.input(name, descriptor));
    if (constant) continue;
    feeds[name] = await context.createTensor({ ...descriptor, writable: true });
    context.writeTensor(feeds[name], bytes);
  }
  for (const call of operators) {
    const made = [builder[call.name](...resolve(call.arguments.flatMap(Object.values), operands))].flat();
    for (const [index, name] of [call.outputs].flat().entries()) operands.set(name, made[index]);
  }
  for (const name of outputs) {
    const { dataType, shape } = operands.get(name);
    results[name] = await context.createTensor({ dataType, shape, readable: true });
  }
  const graph = await builder.build(Object.fromEntries(outputs.map((name) => [name, operands.get(name)])));
  context.dispatch(graph, feeds, results);

  const read = [];
  for (const [name, tensor] of Object.entries(results)) {
    read.push([name, tensor.dataType, tensor.shape, await pack(await context.readTensor(tensor))]);
  }
  for (const used of [graph, ...Object.values(feeds), ...Object.values(results)]) used.destroy();
  return JSON.stringify(read);
}
