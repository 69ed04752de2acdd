// A graph's run stages on its device. Each is fetched and loaded when a run first needs it.
// They take turns, so they share their scratch buffers, and those of their inputs and outputs.

import { allOf } from "./session.js";

/**
 * @typedef {import("../stored/format.d.ts").Run} Run
 * @typedef {import("../stored/format.d.ts").RunStage} RunStage
 * @typedef {object} Program
 * @property {number} number
 * @property {RunStage} stage
 * @property {Map<string, number>} inputs the buffer of each, but for the states
 * @property {Map<string, number>} outputs
 * @property {number[]} borrowed all the buffers that it shares
 */

export class Programs {
  #session;
  #constants;
  #states;
  #fetch;
  /** @type {Map<Run, RunStage>} */
  #fetched = new Map();
  /** @type {Map<Run, Program>} */
  #loaded = new Map();
  /** @type {Map<string, {buffer: number, size: number}>} The shared buffers, by what they are for. */
  #shared = new Map();

  /**
   * @param {import("./session.js").Session} session
   * @param {number[]} constants the buffer of each, by its number
   * @param {import("../stored/format.d.ts").State[]} states
   * @param {(entry: import("../stored/format.d.ts").FileEntry) => Promise<RunStage>} fetch
   */
  constructor(session, constants, states, fetch) {
    this.#session = session;
    this.#constants = constants;
    this.#states = new Set(states.flatMap(({ name, output }) => [`input ${name}`, `output ${output}`]));
    this.#fetch = fetch;
  }

  /** @param {Run} run */
  loaded(run) {
    return this.#loaded.get(run);
  }

  /**
   * One call must have ended before the next. If it fails, it can be made again.
   * @param {Run} run
   */
  async load(run) {
    const stage = "file" in run ? (this.#fetched.get(run) ?? (await this.#fetch(run))) : run;
    this.#fetched.set(run, stage);
    /** @type {(side: "input" | "output") => Promise<Map<string, number>>} */
    const borrowPorts = async (side) => {
      const ports = stage[`${side}s`].filter(({ name }) => !this.#states.has(`${side} ${name}`));
      const buffers = await allOf(ports.map(({ name, size }) => this.#borrow(`${side} ${name}`, size)));
      return new Map(ports.map(({ name }, place) => [name, Number(buffers[place])]));
    };
    // The compiler lists scratch from the largest down, so each place has a like size in all the stages.
    const scratch = await allOf(stage.scratch.map((size, place) => this.#borrow(`scratch ${place}`, size)));
    const [inputs, outputs] = [await borrowPorts("input"), await borrowPorts("output")];
    const constants = stage.constants.map((each) => Number(this.#constants[each]));
    const number = await this.#session.load(stage, [...scratch, ...constants]);
    const program = { number, stage, inputs, outputs, borrowed: [...scratch, ...inputs.values(), ...outputs.values()] };
    this.#loaded.set(run, program);
    return program;
  }

  /**
   * A buffer that is too small is replaced, and the programs that had it are loaded again when they next run.
   * @param {string} purpose
   * @param {number} size
   */
  async #borrow(purpose, size) {
    const held = this.#shared.get(purpose);
    if (held && held.size >= size) return held.buffer;
    if (held) {
      for (const [run, { number, borrowed }] of this.#loaded) {
        if (!borrowed.includes(held.buffer)) continue;
        this.#session.player.free(number);
        this.#loaded.delete(run);
      }
      this.#session.player.free(held.buffer);
      this.#shared.delete(purpose);
    }
    const buffer = await this.#session.allocate(size);
    this.#shared.set(purpose, { buffer, size });
    return buffer;
  }
}
