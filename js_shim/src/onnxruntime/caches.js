// transformers.js passes each `present` tensor back as the next `past`. Here those are handles on a set of states.

import { sizeOf, Tensor } from "./tensor.js";

/**
 * @typedef {import("../export/states.js").States} States
 * @typedef {import("../export/states.js").Mark} Mark
 * @typedef {{states: States}} Cache Only handles refer to one, so it is collected with the last of them.
 */

/** One state, as one run left it. */
class Handle extends Tensor {
  /**
   * @param {string} type
   * @param {Mark} mark
   * @param {Cache} cache
   * @param {Set<States>} disposed
   */
  constructor(type, mark, cache, disposed) {
    super(type, new Tensor(type, type === "float16" ? new Uint16Array() : []).data);
    this.location = "gpu-buffer"; // transformers.js disposes of only these, and never reads them.
    this.dims = [...mark.shape];
    this.size = sizeOf(this.dims);
    this.mark = mark;
    this.cache = cache;
    this.disposed = disposed;
  }

  /** @override @returns {never} */
  get data() {
    throw new DOMException("a cache stays on the device: it can be passed back, but not read", "NotSupportedError");
  }

  /**
   * Each step disposes of the handles before it, which frees nothing.
   * @override
   */
  dispose() {
    if (this.cache.states.isAt(this.mark)) this.disposed.add(this.cache.states);
  }
}

/** One session's caches. One call must have ended before the next. */
export class Caches {
  #runner;
  /** @type {Set<States>} They last until another cache begins, since it may be a branch of one of them. */
  #disposed = new Set();
  /** @type {FinalizationRegistry<States>} */
  #dropped = new FinalizationRegistry((states) => this.#disposed.add(states));

  /** @param {import("../export/runner.js").Runner} runner */
  constructor(runner) {
    this.#runner = runner;
  }

  /**
   * Resolves to a cache that holds just what these tensors stand for.
   * @param {Record<string, Tensor>} feeds
   * @returns {Promise<Cache>}
   */
  async holding(feeds) {
    const given = this.#runner.plan.states.map(({ name }) => ({ name, tensor: /** @type {Tensor} */ (feeds[name]) }));
    for (const { name, tensor } of given) this.#check(name, tensor);
    const handles = given.flatMap(({ tensor }) => (tensor instanceof Handle ? [tensor] : []));
    const caches = [...new Set(handles.map(({ cache }) => cache))];
    const holdsAll = (/** @type {Cache} */ { states }) =>
      given.every(({ name, tensor }) =>
        tensor instanceof Handle ? states.isAt(tensor.mark) : !tensor.size && !states.markOf(name),
      );
    const same = caches.find(holdsAll);
    if (same) {
      this.#disposed.delete(same.states);
      return same;
    }

    for (const states of this.#disposed) {
      if (caches.some((source) => source.states === states)) continue;
      states.reset();
      this.#disposed.delete(states);
    }
    const cache = { states: this.#runner.newStates() };
    this.#dropped.register(cache, cache.states);
    for (const { name, tensor } of given) {
      if (tensor instanceof Handle) await cache.states.copy(tensor.cache.states, tensor.mark);
      else if (tensor.size) cache.states.beginAs(name, tensor.dims);
    }
    return cache;
  }

  /**
   * Returns the `present` outputs of a run. That of a state which it has left alone is empty, as the model's is.
   * @param {Cache} cache
   * @param {Record<string, Tensor>} feeds
   * @returns {[string, Tensor][]}
   */
  outputs(cache, feeds) {
    return this.#runner.plan.states.map(({ name, output }) => {
      const [past, mark] = [/** @type {Tensor} */ (feeds[name]), cache.states.markOf(name)];
      const changed = mark && !(past instanceof Handle && past.mark === mark);
      if (changed) return [output, new Handle(past.type, mark, cache, this.#disposed)];
      return [output, new Tensor(past.type, past.cpuData.slice(0, 0), [0, ...past.dims.slice(1)])];
    });
  }

  /**
   * @param {string} name
   * @param {Tensor} tensor
   */
  #check(name, tensor) {
    const title = `input ${JSON.stringify(name)}`;
    if (!(tensor instanceof Handle)) {
      if (!tensor.data.some(Boolean)) return;
      throw new TypeError(`${title} is a cache, so it must be empty, zeros, or what an earlier run gave`);
    }
    if (tensor.disposed !== this.#disposed) throw new TypeError(`${title} is the cache of another model`);
    if (tensor.mark.name !== name || String(tensor.dims) !== String(tensor.mark.shape)) {
      throw new TypeError(`${title} must be what a run gave for it, unchanged`);
    }
  }
}
