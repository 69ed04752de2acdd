// The files of an export, out of the bytes that transformers.js has downloaded. webnn_py/onnx/hub/package.py packs them.

import { CheckedReader, damaged } from "../stored/reader.js";
import { text } from "./protobuf.js";

/**
 * @typedef {import("../players/player.d.ts").Bytes} Bytes
 * @typedef {{name: string, low: number, high: number}} Extent as `--dim` has it
 * @typedef {{name: string, type: string, shape: (number | string)[], extents: (Extent | null)[], value?: any}} Input
 * @typedef {object} Header
 * @property {string} file
 * @property {import("../stored/format.d.ts").Manifest} manifest
 * @property {Input[]} inputs
 * @property {{name: string, type: string}[]} outputs
 * @property {Record<string, [offset: number, size: number]>} plans each with gzip, in the node's attribute `plans`
 * @property {Record<string, [file: string, offset: number]>} weights in the external data
 */

const PIECE_BYTES = 2 ** 20;

export class Package {
  #plans;
  /** @type {Map<string, Bytes>} */
  #external;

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
    this.#plans = /** @type {Bytes} */ (attributes.get("plans"));
    this.#external = new Map(externalData.map(({ path, data }) => [path, data]));
  }

  /** @param {import("../stored/format.d.ts").FileEntry} entry */
  async stream(entry) {
    const [plan, weights] = [this.header.plans[entry.file], this.header.weights[entry.file]];
    if (plan) {
      const packed = streamOf(this.#plans, ...plan);
      return new CheckedReader(entry, packed.pipeThrough(/** @type {any} */ (new DecompressionStream("gzip"))));
    }
    const [file = entry.file, offset = 0] = weights ?? [];
    const bytes = this.#external.get(file);
    if (!bytes) throw damaged(this.header.file, `it came without ${file}, which the exported config.json asks for`);
    return new CheckedReader({ ...entry, file }, streamOf(bytes, offset, entry.size));
  }

  /** Once they are on the device, only the plans are needed. */
  dropWeights() {
    this.#external.clear();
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
