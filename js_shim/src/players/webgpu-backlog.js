// Work that a GPU has been given cannot be taken back, and it holds up every other page. So a device of our own gets
// a little at a time, and the calls that come after wait here, in their order, where they can still be dropped.

/**
 * @typedef {object} Call
 * @property {() => void} make
 * @property {() => void} drop
 * @property {number} work in multiply-adds
 * @property {unknown[]} uses the buffers and the program that it needs
 */

// How much work the device reports on at once, and how many such shares it may have. A real GPU gets several, so
// that it does not run dry while its report is on the way. The compiler cuts a long run at the same sizes.
const PACES = {
  hardware: { share: 2 ** 33, shares: 8 },
  software: { share: 2 ** 30, shares: 2 },
  // An application that has the device too relies on finding each call on its queue at once.
  shared: { share: Infinity, shares: Infinity },
};

export class Backlog {
  /** @type {Call[]} */
  #calls = [];
  #finished;
  #share;
  /** How many more shares the device may be given. */
  #room;
  /** Work that has been given since the last whole share. */
  #loose = 0;

  /**
   * @param {keyof typeof PACES} pace
   * @param {() => Promise<unknown>} finished resolves when the device has done all that it has been given
   */
  constructor(pace, finished) {
    ({ share: this.#share, shares: this.#room } = PACES[pace]);
    this.#finished = finished;
  }

  get isEmpty() {
    return !this.#calls.length;
  }

  /**
   * Makes a call now if it can, and otherwise in its turn. Resolves to its result, or to nothing if it is dropped.
   * @template T
   * @param {() => Promise<T>} call
   * @param {unknown[]} [uses]
   * @returns {Promise<T | undefined>}
   */
  add(call, uses = [], work = 0) {
    return new Promise((resolve) => {
      this.#calls.push({ make: () => resolve(call()), drop: () => resolve(undefined), work, uses });
      this.#advance();
    });
  }

  /** @param {Set<unknown>} unwanted drops the calls that use any of these */
  abandon(unwanted) {
    for (const call of this.#calls.splice(0)) {
      if (call.uses.some((used) => unwanted.has(used))) call.drop();
      else this.#calls.push(call);
    }
    this.#advance();
  }

  #advance() {
    while (this.#calls.length && (this.#room > 0 || !this.#calls[0]?.work)) {
      const { make, work } = /** @type {Call} */ (this.#calls.shift());
      make();
      this.#loose += work;
      if (this.#loose < this.#share) continue;
      this.#loose = 0;
      this.#room--;
      this.#finished().then(() => {
        this.#room++;
        this.#advance();
      });
    }
  }
}
