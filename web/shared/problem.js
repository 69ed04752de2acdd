/** An error in a visitor's words. Its cause, if any, is shown as the technical detail. */
export class Problem extends Error {
  /**
   * @param {string} message
   * @param {{cause?: unknown, retry?: boolean}} options `retry` is false where the same action must fail again
   */
  constructor(message, { cause, retry = true } = {}) {
    super(message, { cause });
    this.retry = retry;
  }
}

/** @type {(name: string, cause?: unknown) => Problem} */
export const damaged = (name, cause) =>
  new Problem(`${name} arrived damaged. Check your connection, then retry.`, { cause });

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
