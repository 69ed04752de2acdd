// The frame loop.

/**
 * @typedef {object} Path
 * @property {string} description
 * @property {MLTensor} probabilities of the last frame drawn
 * @property {(picture: import("../shared/pictures.js").Picture) => Promise<void>} draw
 */

const WINDOW_MS = 500; // the least time over which the rate is measured

export class Player {
  #listeners;
  #stop = new AbortController();
  #loop = Promise.resolve();

  /** @param {{onRate: (framesASecond: number) => void, onError: (error: unknown) => void}} listeners */
  constructor(listeners) {
    this.#listeners = listeners;
  }

  /**
   * Resolves when the first frame is on the canvas, and draws more until stopped.
   * @param {Path} path
   * @param {import("./sources.js").Source} source
   */
  async play(path, source) {
    await this.stop();
    await path.draw(source.frame());
    this.#stop = new AbortController();
    this.#loop = this.#repeat(path, source, this.#stop.signal).catch(this.#listeners.onError);
  }

  /** Resolves when the last frame is done. */
  stop() {
    this.#stop.abort();
    return this.#loop;
  }

  /**
   * @param {Path} path
   * @param {import("./sources.js").Source} source
   * @param {AbortSignal} stopped
   */
  async #repeat(path, source, stopped) {
    let start = performance.now();
    let frames = 0;
    while (true) {
      await new Promise(requestAnimationFrame);
      if (stopped.aborted) return;
      await path.draw(source.frame());
      if (stopped.aborted) return;
      frames += 1;
      const now = performance.now();
      if (now - start < WINDOW_MS) continue;
      this.#listeners.onRate((1000 * frames) / (now - start));
      start = now;
      frames = 0;
    }
  }
}
