// Reads as much of an ONNX file as tells an export, or one of transformers.js's own models, from any other.

import { standIn } from "../download.js";
import { damaged } from "../stored/reader.js";

/**
 * @typedef {import("../players/player.d.ts").Bytes} Bytes
 * @typedef {Map<number, any[]>} Message each field's numbers or bytes, by its number in onnx.proto
 * @typedef {{op: string, domain: string, inputs: string[], attributes: Map<string, any>, alone: boolean}} Node
 */

const [VARINT, DELIMITED] = [0, 2];
/** @type {Record<number, number>} The bytes of the other wire types. */
const FIXED = { 1: 8, 5: 4 };

export const text = (/** @type {Bytes | undefined} */ bytes) => new TextDecoder().decode(bytes);

/**
 * An attribute is bytes or an integer. The bytes are views of the model's.
 * @param {Bytes} model
 * @returns {Node}
 */
export function firstNode(model) {
  const wrong = standIn(model);
  if (wrong) throw damaged("the model", `it is ${wrong}`);
  const graph = parse(parse(model).get(7)?.[0]);
  const node = parse(graph.get(1)?.[0]);
  const attributes = (node.get(5) ?? []).map(parse);
  return {
    op: text(node.get(4)?.[0]),
    domain: text(node.get(7)?.[0]),
    inputs: (node.get(1) ?? []).map(text),
    attributes: new Map(attributes.map((each) => [text(each.get(1)?.[0]), (each.get(4) ?? each.get(3))?.[0]])),
    alone: graph.get(1)?.length === 1 && !graph.has(5),
  };
}

/**
 * @param {Bytes} bytes
 * @returns {Message}
 */
function parse(bytes) {
  const broken = () => damaged("the model", "it is truncated, or is no ONNX file");
  if (!(bytes instanceof Uint8Array)) throw broken();
  let at = 0;
  const take = (/** @type {number | undefined} */ count) => {
    if (count === undefined || at + count > bytes.length) throw broken();
    at += count;
    return bytes.subarray(at - count, at);
  };
  const varint = () => {
    let value = 0;
    for (let [byte, scale] = [128, 1]; byte >= 128; scale *= 128) {
      byte = Number(take(1)[0]);
      value += (byte % 128) * scale;
    }
    return value;
  };
  /** @type {Message} */
  const fields = new Map();
  while (at < bytes.length) {
    const key = varint();
    const [number, type] = [key >> 3, key & 7];
    if (!fields.has(number)) fields.set(number, []);
    fields.get(number)?.push(type === VARINT ? varint() : take(type === DELIMITED ? varint() : FIXED[type]));
  }
  return fields;
}
