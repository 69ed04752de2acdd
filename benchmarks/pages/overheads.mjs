// The cost of single calls on the CPU backend. See overheads.py. Each time is a mean, since the page's clock is coarse.

import { describe, install } from "./polyfill.mjs";

const CALLS = 600;
const ROUND_TRIPS = 200;
const descriptor = { dataType: "float32", shape: [2, 2] };

await install();
const context = await navigator.ml.createContext({ deviceType: "cpu" });
const input = await context.createTensor({ ...descriptor, writable: true });
const output = await context.createTensor({ ...descriptor, readable: true });
const builder = new MLGraphBuilder(context);
const x = builder.input("x", descriptor);
const doubling = await builder.build({ y: builder.add(x, x) });

/** Lets the engine compile what the probes use, and names the backend. */
export async function warmUp() {
  timeBuilderCall();
  await timeRoundTrip();
  return describe("cpu");
}

/** The calls have labels, as onnxruntime-web's do. */
export function timeBuilderCall() {
  const builder = new MLGraphBuilder(context);
  const x = builder.input("x", descriptor);
  let y = x;
  const start = performance.now();
  for (let call = 0; call < CALLS; call += 3) {
    y = builder.add(y, x, { label: `add ${call}` });
    y = builder.transpose(y, { permutation: [1, 0], label: `transpose ${call}` });
    y = builder.reshape(y, [2, 2], { label: `reshape ${call}` });
  }
  return (performance.now() - start) / CALLS;
}

export async function timeRoundTrip() {
  const start = performance.now();
  for (let trip = 0; trip < ROUND_TRIPS; trip++) {
    context.writeTensor(input, new Float32Array(4).fill(trip));
    context.dispatch(doubling, { x: input }, { y: output });
    const found = new Float32Array(await context.readTensor(output));
    if (found.some((value) => value !== 2 * trip)) throw new Error(`twice ${trip} came back as ${found}`);
  }
  return (performance.now() - start) / ROUND_TRIPS;
}
