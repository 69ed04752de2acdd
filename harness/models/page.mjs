// Runs a model with onnxruntime-web, which the page has loaded as the global `ort`. See page.py.

const VIEWS = { float32: Float32Array, float16: Uint16Array, int64: BigInt64Array };

export class Runner {
  static async load(url, inputs, freeDimensionOverrides) {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`${url} answered ${response.status}`);
    const runner = new Runner();
    runner.model = new Uint8Array(await response.arrayBuffer());
    runner.freeDimensionOverrides = freeDimensionOverrides;
    runner.feeds = () =>
      mapValues(mapValues(inputs, decode), ({ type, data, dims }) => new ort.Tensor(type, data, dims));
    return runner;
  }

  /** Creates the session, and resolves to the milliseconds that it took. */
  async build(options) {
    const { model, freeDimensionOverrides } = this;
    const start = performance.now();
    this.session = await ort.InferenceSession.create(model, { freeDimensionOverrides, ...options });
    return performance.now() - start;
  }

  /** Runs once, and resolves to the milliseconds that it took. */
  async run(feeds = this.feeds()) {
    const start = performance.now();
    this.results = await this.session.run(feeds);
    return performance.now() - start;
  }

  outputs() {
    return mapValues(this.results, encode);
  }
}

export function decode({ type, dims, base64 }) {
  return { type, dims, data: new VIEWS[type](Uint8Array.fromBase64(base64).buffer) };
}

export function encode({ type, dims, data }) {
  return { type, dims, base64: new Uint8Array(data.buffer, data.byteOffset, data.byteLength).toBase64() };
}

export function mapValues(record, convert) {
  return Object.fromEntries(Object.entries(record).map(([name, value]) => [name, convert(value)]));
}
