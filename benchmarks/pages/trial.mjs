// Times one runtime on one model. See browser.py.
//
// A runtime is a module with `open(job)` and `describe(job)`. The first resolves to a function from inputs to outputs,
// which are records of `{ type, dims, data }`. One that calls WebNN's `build()` also exports `builds`: when it did.

import { decode, encode, mapValues } from "/harness/page.mjs";
import { Stalls } from "./probes.mjs";

export class Trial {
  /** Milliseconds, by quantity. */
  readings = {};
  #script;
  #job;
  #inputs;
  #runtime;
  #compute;
  #results;
  #start;
  #stalls;

  constructor(script, job, inputs) {
    this.#script = script;
    this.#job = job;
    this.#inputs = mapValues(inputs, decode);
  }

  async build() {
    this.#stalls = new Stalls();
    this.#start = performance.now();
    this.#runtime = await import(this.#script);
    this.#compute = await this.#runtime.open(this.#job);
    return performance.now() - this.#start;
  }

  async run() {
    const first = !this.#results;
    const start = performance.now();
    this.#results = await this.#compute(this.#inputs);
    const end = performance.now();
    if (first) this.#noteColdStart(end);
    return end - start;
  }

  /** Runs once more, to see for how long that holds up the page. */
  async watchRun() {
    const stalls = new Stalls();
    await this.run();
    stalls.stop();
    this.readings["stall in a run"] = stalls.longest();
  }

  outputs() {
    return mapValues(this.#results, encode);
  }

  describe() {
    return this.#runtime.describe(this.#job);
  }

  #noteColdStart(end) {
    this.#stalls.stop();
    this.readings["first result"] = end - this.#start;
    this.readings["stall to first result"] = this.#stalls.longest();
    const { builds } = this.#runtime;
    if (builds) this.readings["stall in build()"] = Math.max(...builds.map((build) => this.#stalls.longest(build)));
  }
}
