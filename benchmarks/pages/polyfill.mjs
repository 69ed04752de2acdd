// Installs the polyfill, and keeps what a client makes with it, which the client does not hand out.

export const contexts = [];
/** Each graph, with the moments at which its `build()` started and ended. */
export const builds = [];

export async function install() {
  await import("/webnn/auto.mjs");
  const { createContext } = ML.prototype;
  ML.prototype.createContext = async function (...given) {
    const context = await createContext.apply(this, given);
    contexts.push(context);
    return context;
  };
  const { build } = MLGraphBuilder.prototype;
  MLGraphBuilder.prototype.build = async function (outputs) {
    const start = performance.now();
    const graph = await build.call(this, outputs);
    builds.push({ graph, start, end: performance.now() });
    return graph;
  };
}

/** Names the latest context's backend, and throws if a request for the GPU got another. */
export function describe(device) {
  const { backend, adapter, reason } = contexts.at(-1).backendInfo;
  if (device === "gpu" && backend !== "wgsl") throw new Error(reason);
  return `webnn-py's ${backend} backend (${adapter})`;
}

export async function countThreads() {
  await install();
  const { adapter } = (await navigator.ml.createContext({ deviceType: "cpu" })).backendInfo;
  return Number(adapter.match(/(\d+) threads/)?.[1] ?? 1);
}
