// What the benchmarks ask of a page, whichever runtime it has.

export async function describeAdapter() {
  const { vendor, architecture, description } = (await navigator.gpu.requestAdapter()).info;
  return description || `${vendor} ${architecture}`;
}

/** Names what a peer computes on. */
export async function describeDevice({ device, threads }) {
  return device === "gpu" ? `WebGPU, ${await describeAdapter()}` : `wasm on ${threads} thread${threads > 1 ? "s" : ""}`;
}

export async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return response.bytes();
}

export function likeliest(scores) {
  let best = 0;
  for (let token = 1; token < scores.length; token++) if (scores[token] > scores[best]) best = token;
  return best;
}

/** Records, from now until `stop()`, each span in which no timer could fire. */
export class Stalls {
  #ticks = [performance.now()];
  #timer = setInterval(() => this.#ticks.push(performance.now()));

  stop() {
    this.#ticks.push(performance.now());
    clearInterval(this.#timer);
  }

  /** The milliseconds of the longest, counting only what lies between two moments. */
  longest({ start = 0, end = Infinity } = {}) {
    const ticks = this.#ticks.map((tick) => Math.min(Math.max(tick, start), end));
    return ticks.slice(1).reduce((longest, tick, index) => Math.max(longest, tick - ticks[index]), 0);
  }
}
