// The part of onnxruntime-web that transformers.js uses. An exported hub folder has it as onnxruntime.mjs.

import { Folder } from "../export/folder.js";
import { failingOnUse } from "./failure.js";
import { helperFor } from "./helpers.js";
import { firstNode } from "./protobuf.js";
import { openSession } from "./session.js";

export { Tensor } from "./tensor.js";

/** With no `versions.web`, transformers.js fetches none of onnxruntime's files. */
export const env = { wasm: {}, webgpu: {}, versions: {} };

/** @param {Omit<import("../export/folder.js").Contents, "manifest">} scripts where the worker is */
export function sessionsWith(scripts) {
  const worker = () => new Folder({ ...scripts, manifest: { version: 2, weights: [], plans: [] } }).worker();
  return {
    /**
     * Only under transformers.js, which always gives a log level, is a failure put off.
     * @param {Uint8Array<ArrayBuffer>} bytes
     * @param {import("./session.js").Options} options
     */
    create(bytes, options = {}) {
      const opened = open(bytes, options, worker);
      return "logSeverityLevel" in options ? opened.catch(failingOnUse) : opened;
    },
  };
}

/**
 * @param {Uint8Array<ArrayBuffer>} bytes
 * @param {import("./session.js").Options} options
 * @param {() => Promise<string>} worker
 */
async function open(bytes, options, worker) {
  if (!(bytes instanceof Uint8Array)) throw new TypeError("InferenceSession.create takes a model's Uint8Array");
  const node = firstNode(bytes);
  if (node.domain === "webnn-py") return openSession(node, options, worker);
  const helper = helperFor(node);
  if (helper) return helper;
  throw new DOMException(
    "this is a plain ONNX model, and webnn-py's onnxruntime.mjs runs only exports: " +
      "run `webnn-py export HUB_FOLDER DIR` on the model's folder, and have transformers.js load DIR",
    "NotSupportedError",
  );
}
