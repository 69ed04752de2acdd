// The files of an export, out of the bytes that transformers.js has downloaded. webnn_py/onnx/hub/package.py packs them.

import { decompress } from "fzstd";
import { CheckedReader, damaged } from "../stored/reader.js";
import { text } from "./protobuf.js";

/**
 * @typedef {import("../players/player.d.ts").Bytes} Bytes
 * @typedef {{name: string, low: number, high: number}} Extent as `--dim` has it
 * @typedef {{name: string, type: string, shape: (number | string)[], extents: (Extent | null)[], value?: any}} Input
 * @typedef {{file: string, offset: number, size: number, unpacked: number}} Frame
 * @typedef {object} Header
 * @property {string} file
 * @property {import("../stored/format.d.ts").Manifest} manifest
 * @property {Input[]} inputs
 * @property {{name: string, type: string}[]} outputs
 * @property {Record<string, Frame>} frames with Zstandard, for each kind of device
 * @property {Record<string, [kind: string, offset: number]>} plans in their kind's frame, once that is unpacked
 * @property {Record<string, [file: string, offset: number]>} weights in the external data
 */

const PIECE_BYTES = 2 ** 20;

export class Package {
  /** @type {Map<string, Bytes>} The external data, and under the model's own name its attribute `plans`. */
  #files;
  /** @type {Map<string, WeakRef<Bytes>>} */
  #unpacked = new Map();

  /**
   * @param {import("./protobuf.js").Node} node
   * @param {{path: string, data: Bytes}[]} externalData
   * @param {() => Promise<string>} worker
   */
  constructor({ attributes }, externalData, worker) {
    /** @type {Header} */
    this.header = JSON.parse(text(attributes.get("header")));
    this.manifest = this.header.manifest;
    this.worker = worker;
    this.#files = new Map(externalData.map(({ path, data }) => [path, data]));
    this.#files.set(this.header.file, /** @type {Bytes} */ (attributes.get("plans")));
  }

  /** @param {import("../stored/format.d.ts").FileEntry} entry */
  async stream(entry) {
    const plan = this.header.plans[entry.file];
    if (plan) return new CheckedReader(entry, streamOf(this.#plansOf(plan[0]), plan[1], entry.size));
    const [file = entry.file, offset = 0] = this.header.weights[entry.file] ?? [];
    return new CheckedReader({ ...entry, file }, streamOf(this.#bytesOf(file), offset, entry.size));
  }

  /** Once they are on the device, only the plans are needed. */
  dropWeights() {
    for (const [file] of Object.values(this.header.weights)) this.#files.delete(file);
  }

  /** @param {string} file */
  #bytesOf(file) {
    const bytes = this.#files.get(file);
    if (bytes) return bytes;
    throw damaged(this.header.file, `it came without ${file}, which the exported config.json asks for on this device`);
  }

  /** @param {string} kind */
  #plansOf(kind) {
    const kept = this.#unpacked.get(kind)?.deref();
    if (kept) return kept;
    const { file, offset, size, unpacked } = /** @type {Frame} */ (this.header.frames[kind]);
    const [packed, plans] = [this.#bytesOf(file).subarray(offset, offset + size), new Uint8Array(unpacked)];
    try {
      decompress(packed, plans);
    } catch (error) {
      throw damaged(file, `its plans do not unpack (${/** @type {Error} */ (error).message})`);
    }
    this.#unpacked.set(kind, new WeakRef(plans));
    return plans;
  }
}

/**
 * It gives views, so nothing is copied.
 * @param {Bytes} bytes
 * @param {number} offset
 * @param {number} size
 * @returns {ReadableStream<Bytes>}
 */
function streamOf(bytes, offset, size) {
  let rest = bytes.subarray(offset, offset + size);
  return new ReadableStream({
    pull(controller) {
      if (!rest.length) return controller.close();
      controller.enqueue(rest.subarray(0, PIECE_BYTES));
      rest = rest.subarray(PIECE_BYTES);
    },
  });
}
