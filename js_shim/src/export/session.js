// An exported graph's hold on its player. It numbers the buffers, and turns the player's messages into errors.

/**
 * @typedef {import("../stored/format.d.ts").Stage} Stage
 * @typedef {import("./device.js").Chosen} Chosen
 */

/**
 * Lets work begin before anything waits for it. Its failure is reported only once it is awaited.
 * @template T
 * @param {Promise<T>} work
 */
export function early(work) {
  work.catch(() => {});
  return work;
}

/**
 * Like `Promise.all`, but none of the work is left going when it rejects.
 * @template T
 * @param {Promise<T>[]} work
 */
export async function allOf(work) {
  await Promise.allSettled(work);
  return Promise.all(work);
}

export class Session {
  /** @type {FinalizationRegistry<Session>} */
  static #owners = new FinalizationRegistry((session) => session.#endWhenIdle());

  #ending = new AbortController();
  /** Aborted, with the cause, once the graph is destroyed or lost, or its loading has failed. */
  signal = this.#ending.signal;
  /** @type {Chosen | undefined} */
  #chosen;
  /** @type {Map<(reason: unknown) => void, Promise<unknown>>} Work in progress, by what rejects it. */
  #pending = new Map();
  /** @type {Promise<unknown>[]} */
  #creations = [];
  #numbers = 0;

  /** @param {Chosen} chosen */
  adopt = (chosen) => {
    if (this.signal.aborted) chosen.close();
    else this.#chosen = chosen;
    chosen.player.failed.then((cause) =>
      this.end(new DOMException(`the graph is lost: ${cause}`, "InvalidStateError")),
    );
    return chosen;
  };

  get player() {
    this.signal.throwIfAborted();
    return /** @type {Chosen} */ (this.#chosen).player;
  }

  /** @param {unknown} reason */
  end(reason) {
    this.#ending.abort(reason);
    for (const reject of this.#pending.keys()) reject(this.signal.reason);
    this.#chosen?.close();
    this.#chosen = undefined;
  }

  /**
   * Ends the session once `owner` has been collected. Nothing that the session holds may refer to it.
   * @param {object} owner
   */
  endWith(owner) {
    Session.#owners.register(owner, this);
  }

  /** A run may outlive the last reference to its graph. */
  async #endWhenIdle() {
    await Promise.allSettled(this.#pending.values());
    this.end(new DOMException("the graph was collected", "InvalidStateError"));
  }

  /**
   * Follows the work, but rejects as soon as the session ends, since a player that has failed may never answer.
   * @template T
   * @param {Promise<T>} work
   * @returns {Promise<T>}
   */
  unlessEnded(work) {
    return new Promise((resolve, reject) => {
      if (this.signal.aborted) reject(this.signal.reason);
      this.#pending.set(reject, work);
      work.then(resolve, reject).finally(() => this.#pending.delete(reject));
    });
  }

  /**
   * Returns the number of a new buffer. With no room for it, the session soon ends.
   * @param {number} size
   */
  create(size) {
    const buffer = ++this.#numbers;
    const created = this.#created(buffer, size);
    created.catch((error) => this.end(error));
    this.#creations.push(created);
    return buffer;
  }

  /**
   * Resolves to the number of a new buffer. With no room for it, it rejects, and the session goes on.
   * @param {number} size
   */
  allocate(size) {
    return this.#created(++this.#numbers, size);
  }

  /** Resolves once there has proved to be room for every buffer. */
  async created() {
    await Promise.all(this.#creations);
  }

  /**
   * Takes a piece away, and writes it into a buffer that may not yet have proved to have room.
   * @param {number} buffer
   * @param {import("../players/player.d.ts").Bytes} piece
   * @param {number} offset
   */
  async fill(buffer, piece, offset) {
    try {
      this.player.write(buffer, piece, offset, true);
    } catch (error) {
      await this.created(); // The cause may be that there was no room.
      throw error;
    }
    if (piece.length) piece.buffer.transfer?.(0); // frees it now, and not at the next collection
  }

  /**
   * Has a GPU compile a stage's shaders while the weights download. The player keeps them for `load`.
   * @param {Stage} stage
   */
  precompile(stage) {
    if ("shaders" in stage) for (const shader of stage.shaders) this.player.expect?.(JSON.stringify(shader));
  }

  /**
   * Resolves to the number of a new program.
   * @param {Stage} stage
   * @param {number[]} buffers its scratch buffers and its constants
   */
  async load(stage, buffers) {
    const program = ++this.#numbers;
    const [steps, parameters] = [JSON.stringify(stage.steps), fromBase64(stage.parameters)];
    const error = await this.unlessEnded(this.player.load(program, this.#code(stage), steps, parameters, buffers));
    if (error === "memory")
      throw new DOMException("out of memory: the device has no room for the graph's code", "UnknownError");
    if (error) throw new DOMException(error, "OperationError");
    return program;
  }

  /**
   * @param {number} buffer
   * @param {number} size
   */
  async #created(buffer, size) {
    if (!(await this.unlessEnded(this.player.create(buffer, size)))) return buffer;
    this.player.free(buffer);
    throw new DOMException(`out of memory: the device has no room for ${size} more bytes`, "UnknownError");
  }

  /** @param {Stage} stage */
  #code(stage) {
    if ("shaders" in stage) return JSON.stringify(stage.shaders);
    const binary = fromBase64(stage.module);
    if (this.#chosen?.sharedMemory) binary[stage.memoryFlags] = Number(binary[stage.memoryFlags]) | 2;
    return binary;
  }
}

/** @param {string} text */
function fromBase64(text) {
  const characters = atob(text);
  return new Uint8Array(characters.length).map((_, index) => characters.charCodeAt(index));
}
