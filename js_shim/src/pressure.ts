// Tells JavaScript's collector of the memory behind a wrapper, so that a dropped graph or tensor is freed in good time.
//
// The collector runs when its own heap has grown, and a wrapper is a few bytes, whatever it holds on the device.
// Engines do count ArrayBuffers, so a wrapper gets one as ballast. Nothing touches its pages, so it takes addresses
// and no memory.

const MEBIBYTE = 2 ** 20;
/** An allocator clears a smaller block by writing to it, so less than this waits for the next wrapper. */
const SMALLEST = 32 * MEBIBYTE;
const LARGEST = 512 * MEBIBYTE;
/** Only growth prompts a collection, so past this total the earlier ballast has done its work and is let go. */
const BUDGET = 1024 * MEBIBYTE;
/**
 * V8 lets a page grow to several times its size between collections. That is many graphs, and onnxruntime-web never
 * destroys one. A collection costs little beside a build, so a graph counts for more than it holds.
 */
const GRAPH_WEIGHT = 8;

let ballast = new WeakMap<object, ArrayBuffer>();
let total = 0;
let waiting = 0;

export function addPressure(wrapper: object, interfaceName: string, heldBytes: number): void {
  waiting += heldBytes * (interfaceName === "MLGraph" ? GRAPH_WEIGHT : 1);
  if (waiting < SMALLEST) return;
  const size = Math.min(waiting, LARGEST);
  waiting = 0;
  if (total + size > BUDGET) [ballast, total] = [new WeakMap(), 0];
  try {
    ballast.set(wrapper, new ArrayBuffer(size));
    total += size;
  } catch {
    // There are no addresses to spare. The engine has collected in search of some, which is all that was wanted.
  }
}
