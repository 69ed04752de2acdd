// A model's weights are handled a few megabytes at a time, so that the page keeps its thread, and so that the engine's
// own copies of them reuse the same memory.

const PIECE = 2 ** 22;

export class Throttle {
  #pending = 0;
  /** @type {(() => void)[]} */
  #waiting = [];

  /**
   * Calls `handle` on each piece of some bytes, in its turn, and resolves to all the results.
   * @template Result
   * @param {import("./player.d.ts").Bytes} bytes
   * @param {(piece: import("./player.d.ts").Bytes, start: number) => Promise<Result>} handle
   */
  inPieces(bytes, handle) {
    const starts = Array.from({ length: Math.ceil(bytes.length / PIECE) }, (_, number) => number * PIECE);
    return Promise.all(
      starts.map(async (start) => {
        const piece = bytes.subarray(start, start + PIECE);
        await new Promise((proceed) => {
          this.#waiting.push(() => {
            this.#pending += piece.length;
            proceed(undefined);
          });
          this.#admit();
        });
        try {
          return await handle(piece, start);
        } finally {
          this.#pending -= piece.length;
          this.#admit();
        }
      }),
    );
  }

  #admit() {
    while (this.#pending < PIECE && this.#waiting.length) this.#waiting.shift()?.();
  }
}
