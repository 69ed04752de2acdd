// Tells JavaScript's collector of the memory behind a wrapper, so that a dropped graph or tensor is freed in good time.
//
// The collector runs when its own heap has grown, and a wrapper is a few bytes, whatever it holds on the device.
// Engines do count ArrayBuffers, so some are made as ballast. Nothing touches their pages, so they take addresses and
// no memory.
//
// Ballast must be old garbage. V8 frees young garbage without a full collection, and it plans the next full one for a
// multiple of what survives. So ballast is made in pieces, each of which ages those before it, and then all is dropped.

const MEBIBYTE = 2 ** 20;
/** An allocator clears a smaller block by writing to it. */
const PIECE = 32 * MEBIBYTE;
/** The last two pieces stay young, so less than this waits for the next wrapper. */
const LEAST = 8 * PIECE;
const MOST = 16 * PIECE;
/**
 * V8 lets a page grow to several times its size between collections. That is many graphs, and onnxruntime-web never
 * destroys one. A collection costs little beside a build, so a graph counts for more than it holds.
 */
const GRAPH_WEIGHT = 8;

let waiting = 0;

export function addPressure(interfaceName: string, heldBytes: number): void {
  waiting += heldBytes * (interfaceName === "MLGraph" ? GRAPH_WEIGHT : 1);
  if (waiting < LEAST) return;
  const pieces = Math.min(waiting, MOST) / PIECE;
  waiting = 0;
  try {
    Array.from({ length: pieces }, () => new ArrayBuffer(PIECE));
  } catch {
    // There are no addresses to spare. The engine has collected in search of some, which is all that was wanted.
  }
}
