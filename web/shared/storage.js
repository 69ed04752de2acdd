// What the site remembers between visits. A browser may forbid storage, or have it full.

const PREFIX = "webnn-py ";

/** @returns {Map<string, string>} */
export function remembered() {
  try {
    const ours = Object.entries(localStorage).filter(([key]) => key.startsWith(PREFIX));
    return new Map(ours.map(([key, value]) => [key.slice(PREFIX.length), value]));
  } catch {
    return new Map();
  }
}

/**
 * Returns whether the browser allowed it.
 * @param {string} key
 * @param {string} [value] leave it out to forget the key
 */
export function remember(key, value) {
  try {
    if (value === undefined) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, value);
    return true;
  } catch {
    return false;
  }
}
