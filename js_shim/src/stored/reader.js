// Reads and checks the files of a stored graph, whether they come from an export or from the graph cache.

import { standIn } from "../download.js";
import { crc32 } from "./crc32.js";

/**
 * @typedef {import("../players/player.d.ts").Bytes} Bytes
 * @typedef {import("./format.d.ts").FileEntry} FileEntry
 * @typedef {import("./format.d.ts").Manifest} Manifest
 */

const NEWEST_VERSION = 2;
const CHUNK_BYTES = 2 ** 20;

/**
 * Returns the first plan that a device can run.
 * @param {Manifest} manifest
 * @param {string} kind
 * @param {object} offers the device's limits or features, by name
 */
export function choosePlan({ version, plans }, kind, offers) {
  /** @param {string} reason */
  const refusal = (reason) => new DOMException(reason, "NotSupportedError");
  if (!(Number.isInteger(version) && version >= 1)) throw damaged("the manifest", "it has no version");
  if (version > NEWEST_VERSION) {
    throw refusal(
      `the graph is in version ${version} of the format, from a newer webnn-py: this one reads up to ${NEWEST_VERSION}`,
    );
  }
  const kinds = [...new Set(plans.map((plan) => plan.kind))].join(", ");
  let reason = `the graph was compiled for another kind of device: ${kinds}, and this one is ${kind}`;
  for (const plan of plans.filter((plan) => plan.kind === kind)) {
    const unmet = Object.entries(plan.needs).find(([name, least]) => !((Reflect.get(offers, name) ?? 0) >= least));
    if (!unmet) return plan;
    reason = `the graph needs ${unmet[0]} to be ${unmet[1]}, but this device has ${Reflect.get(offers, unmet[0]) ?? 0}`;
  }
  throw refusal(reason);
}

/**
 * @param {string} what
 * @param {string} why
 */
export function damaged(what, why) {
  return new DOMException(`${what} is damaged: ${why}`, "DataError");
}

/**
 * A chunk is good until the next is asked for. Where a stream can fill one array again and again, it leaves no garbage.
 * @param {ReadableStream<Bytes>} stream
 * @returns {{next(): Promise<Bytes | undefined>, cancel(): Promise<void>}}
 */
function chunksOf(stream) {
  try {
    const reader = stream.getReader({ mode: "byob" });
    let room = new ArrayBuffer(CHUNK_BYTES);
    const next = async () => {
      const { value, done } = await reader.read(new Uint8Array(room));
      if (value) room = value.buffer;
      return done ? undefined : value;
    };
    return { next, cancel: () => reader.cancel() };
  } catch {
    const reader = stream.getReader();
    return { next: async () => (await reader.read()).value, cancel: () => reader.cancel() };
  }
}

/** Takes stretches of a file in their order. Nothing that it gave can be trusted until `finish` has resolved. */
export class CheckedReader {
  #entry;
  #chunks;
  #onProgress;
  #watch;
  #crc32 = 0;
  #received = 0;
  /** What has been received, and not yet taken or passed over. */
  #rest = new Uint8Array();

  /**
   * @param {FileEntry} entry
   * @param {ReadableStream<Bytes>} stream
   * @param {(progress: {loaded: number, total: number}) => void} [onProgress]
   * @param {import("../download.js").Watch} [watch]
   */
  constructor(entry, stream, onProgress, watch = (work) => work) {
    this.#entry = entry;
    this.#chunks = chunksOf(stream);
    this.#onProgress = onProgress;
    this.#watch = watch;
  }

  /** @param {{offset: number, size: number}} stretch */
  async take({ offset, size }) {
    const bytes = new Uint8Array(size);
    for (let filled = 0; filled < size; ) {
      if (!this.#rest.length && !(await this.#receive())) throw this.#truncated();
      const start = offset + filled - (this.#received - this.#rest.length);
      const piece = this.#rest.subarray(start, start + size - filled);
      bytes.set(piece, filled);
      filled += piece.length;
      this.#rest = this.#rest.subarray(start + piece.length);
    }
    return bytes;
  }

  async finish() {
    while (await this.#receive());
    if (this.#received < this.#entry.size) throw this.#truncated();
    if (this.#crc32 !== this.#entry.crc32) throw damaged(this.#entry.file, "its checksum is wrong");
  }

  /** Reads a whole file, and checks it. */
  async text() {
    const bytes = await this.take({ offset: 0, size: this.#entry.size });
    await this.finish();
    return new TextDecoder().decode(bytes);
  }

  cancel() {
    this.#chunks.cancel().catch(() => {});
  }

  async #receive() {
    const { file, size } = this.#entry;
    const value = await this.#watch(this.#chunks.next()).catch((cause) => {
      const error = damaged(file, `it was cut short after ${this.#received} of ${size} bytes (${cause})`);
      throw Object.assign(error, { cause });
    });
    if (!value) return false;
    const wrong = !this.#received && standIn(value);
    if (wrong) throw damaged(file, `it is ${wrong}`);
    this.#rest = value;
    this.#received += value.length;
    if (this.#received > size) throw damaged(file, `it is longer than its ${size} bytes`);
    this.#crc32 = crc32(value, this.#crc32);
    this.#onProgress?.({ loaded: this.#received, total: size });
    return true;
  }

  #truncated() {
    return damaged(this.#entry.file, `it is truncated, with ${this.#received} of ${this.#entry.size} bytes`);
  }
}
