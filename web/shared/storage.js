// What the site remembers: for good, or for as long as a tab lives. A browser may forbid storage, or have it full.

const PREFIX = "webnn-py ";

class Store {
  #name;

  /** @param {"localStorage" | "sessionStorage"} name even reading that property may throw */
  constructor(name) {
    this.#name = name;
  }

  /** @returns {Map<string, string>} */
  all() {
    try {
      const ours = Object.entries(globalThis[this.#name]).filter(([key]) => key.startsWith(PREFIX));
      return new Map(ours.map(([key, value]) => [key.slice(PREFIX.length), value]));
    } catch {
      return new Map();
    }
  }

  /** @param {string} key */
  get(key) {
    return this.all().get(key);
  }

  /**
   * Returns whether the browser allowed it.
   * @param {string} key
   * @param {string} [value] leave it out to forget the key
   */
  set(key, value) {
    try {
      if (value === undefined) globalThis[this.#name].removeItem(PREFIX + key);
      else globalThis[this.#name].setItem(PREFIX + key, value);
      return true;
    } catch {
      return false;
    }
  }
}

export const lasting = new Store("localStorage");
export const thisTab = new Store("sessionStorage");
