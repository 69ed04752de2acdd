// One set of a graph's states, such as one conversation's cache. A graph can have any number of sets.
// tests/export/test_ranges.py holds this and runtime/states.py to one table of cases.

/**
 * @typedef {import("../stored/format.d.ts").State} State
 * @typedef {import("./sizes.js").Sizes} Sizes
 * @typedef {object} Mark a state, as one run has left it
 * @property {string} name
 * @property {number[]} shape
 * @property {object} line which it shares with the marks that it has only appended to
 * @typedef {State & {buffer?: number, spare?: number, current?: Mark}} Held
 * @typedef {Map<string, {shape: number[]}>} Results a run's outputs, by name
 */

export class States {
  #session;
  /** @type {Held[]} */
  #held;

  /**
   * @param {import("./session.js").Session} session
   * @param {State[]} declared
   */
  constructor(session, declared) {
    this.#session = session;
    this.#held = declared.map((state) => ({ ...state }));
  }

  /** Frees the buffers. The next run gets new ones, of zeros. */
  reset() {
    for (const state of this.#held) {
      for (const number of [state.buffer, state.spare]) if (number) this.#session.player.free(number);
      state.buffer = state.spare = state.current = undefined;
    }
  }

  /** @param {string} name */
  markOf(name) {
    return this.#named(name).current;
  }

  /** @param {Mark} mark */
  isAt(mark) {
    return this.markOf(mark.name) === mark;
  }

  /**
   * Gives a shape to a state that is still zeros.
   * @param {string} name
   * @param {number[]} shape
   */
  beginAs(name, shape) {
    this.#named(name).current = { name, shape: [...shape], line: {} };
  }

  /**
   * Gives a state that has not begun what another set held at a mark. No run of either may be under way.
   * @param {States} source
   * @param {Mark} mark
   */
  async copy(source, mark) {
    const [from, to] = [source.#named(mark.name), this.#named(mark.name)];
    const lost = (/** @type {string} */ why) =>
      new DOMException(`state ${JSON.stringify(mark.name)} cannot be used again: ${why}`, "InvalidStateError");
    if (!from.buffer) throw lost("it has been disposed of");
    if (from.current?.line !== mark.line) throw lost("a later run has overwritten it");
    to.buffer = await this.#session.allocate(to.size);
    const { player } = this.#session;
    if (player.copy) {
      const error = await this.#session.unlessEnded(player.copy(from.buffer, to.buffer, to.size));
      if (error) throw lost(error);
    } else {
      const bytes = await this.#session.unlessEnded(player.read(from.buffer, to.size));
      if (typeof bytes !== "object") throw lost(bytes ?? "there is no room to copy it");
      player.write(to.buffer, bytes, 0, true);
    }
    to.current = mark;
  }

  /** @param {Sizes} sizes */
  measure(sizes) {
    for (const { name, shape, current } of this.#held) {
      if (current) sizes.take(shape, current.shape, `state ${JSON.stringify(name)}, until reset()`);
    }
  }

  /** @param {Results} results */
  checkRoom(results) {
    for (const { name, output, shape, room } of this.#held) {
      const after = shapeAfter(results, output) ?? [];
      const axis = after.findIndex((size, place) => size > Number(room[place]));
      if (axis < 0) continue;
      const error = new RangeError(
        `state ${JSON.stringify(name)} is full: this run would take its dimension ${JSON.stringify(shape[axis])} to ` +
          `${after[axis]}, but it has room for ${room[axis]}. Call reset(), or export it with more room`,
      );
      throw Object.assign(error, { dimension: shape[axis], size: after[axis] });
    }
  }

  /**
   * Says which buffer a run reads as each input and writes as each output, or which are yet to be allocated.
   * A state that is replaced goes to a spare buffer, so that a run which is refused has lost nothing.
   * @param {import("../stored/format.d.ts").RunStage} stage
   * @param {Sizes} sizes
   */
  bind({ outputs, inPlace }, sizes) {
    /** @type {{inputs: Map<string, number>, outputs: Map<string, number>, lacking: (() => Promise<void>)[]}} */
    const bound = { inputs: new Map(), outputs: new Map(), lacking: [] };
    const written = new Set(outputs.map(({ name }) => name));
    /** @type {(state: Held, role: "buffer" | "spare") => number} */
    const take = (state, role) => {
      const allocate = async () => {
        state[role] = await this.#session.allocate(state.size);
      };
      if (!state[role]) bound.lacking.push(allocate);
      return Number(state[role]);
    };
    for (const state of this.#held) {
      const buffer = take(state, "buffer");
      bound.inputs.set(state.name, buffer);
      if (!written.has(state.output)) continue;
      const nothingToLose = inPlace.includes(state.output) || state.shape.some((size) => !sizes.evaluate(size));
      bound.outputs.set(state.output, nothingToLose ? buffer : take(state, "spare"));
    }
    return bound;
  }

  /**
   * Makes a run's outputs the states.
   * @param {Map<string, number>} written the outputs that `bind` gave
   * @param {Results} results
   */
  advance(written, results) {
    for (const state of this.#held) {
      const { name, output, current, spare } = state;
      const [shape, replaced] = [shapeAfter(results, output), Boolean(spare) && written.get(output) === spare];
      if (replaced) [state.buffer, state.spare] = [spare, state.buffer];
      if (!shape) continue;
      const appended = !replaced && current?.shape.some((size, axis) => size < Number(shape[axis]));
      state.current = { name, shape, line: appended && current ? current.line : {} };
    }
  }

  /** @param {string} name */
  #named(name) {
    return /** @type {Held} */ (this.#held.find((state) => state.name === name));
  }
}

/**
 * An empty output leaves its state as it was.
 * @param {Results} results
 * @param {string} output
 */
function shapeAfter(results, output) {
  const shape = results.get(output)?.shape;
  return shape?.includes(0) ? undefined : shape;
}
