// transformers.js chains all its loads on one promise, and all its runs on another. So one rejection, such as of a text
// that is too long, would be the answer to every later call on the page, for every model.

/**
 * Returns a result that throws as soon as it is touched, which the library does once it is off that chain.
 * @param {unknown} error
 * @returns {any}
 */
export function failingOnUse(error) {
  const fail = () => {
    throw error;
  };
  return new Proxy({}, { get: (_, key) => (key === "then" ? undefined : fail()), set: fail, ownKeys: fail });
}
