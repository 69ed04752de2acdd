// The way to bridge/worker.py, where NumPy runs: in a worker for a Window, and on this thread anywhere else.

import type { PyodideInterface } from "pyodide";
import { messageOf } from "./errors";
import { type LoadOptions, loadNumpy } from "./loader";

export type Reply = string | Uint8Array;

export interface Port {
  adapter: string;
  /** Resolves, with the reason, if the other end dies. */
  failed: Promise<string>;
  /** Copies `data` before it returns. Replies come in order. */
  post(command: string, data?: Uint8Array): Promise<Reply>;
}

/** What the worker says unasked. Everything else that it sends is a reply. */
export type Notice =
  { progress: Parameters<NonNullable<LoadOptions["onProgress"]>>[0] } | { adapter: string } | { failure: string };

export async function openInline(python: PyodideInterface, options: LoadOptions): Promise<Port> {
  await loadNumpy(python, options);
  const server = python.pyimport("webnn_py.bridge.worker").Server();
  return {
    adapter: server.adapter,
    failed: new Promise(() => {}),
    post: async (command, data) => server.serve(command, data),
  };
}

export function openWorker(Thread: typeof Worker, { assets, onProgress }: LoadOptions): Promise<Port> {
  return new Promise((resolve, reject) => {
    const script = new URL("webnn-worker.mjs", assets);
    // A worker's script must be of the page's origin, but may import one from anywhere.
    const url = script.origin === location.origin ? script : scriptUrl(`import ${JSON.stringify(script)};`);
    const worker = new Thread(url, { type: "module", name: "webnn-py" });
    const lock = `webnn-py ${Math.random()}`;
    const waiting: ((reply: Reply) => void)[] = [];
    let fail: (message: string) => void;
    const failed = new Promise<string>((settle) => {
      fail = settle;
    });
    failed.then((message) => {
      worker.terminate();
      reject(new Error(message));
    });

    const post: Port["post"] = (command, data) =>
      new Promise((reply) => {
        try {
          const copy = data?.slice(); // Posting a view would clone the whole of its buffer.
          worker.postMessage([command, copy], copy ? [copy.buffer] : []);
          waiting.push(reply);
        } catch (error) {
          fail(`the CPU worker could not be reached: ${messageOf(error)}`);
        }
      });

    worker.onerror = (event) => {
      event.preventDefault();
      fail(`the CPU worker failed: ${event.message ?? `${script} did not load`}`);
    };
    worker.onmessage = ({ data }: MessageEvent<Reply | Notice>) => {
      if (typeof data === "string" || data instanceof Uint8Array) waiting.shift()?.(data);
      else if ("progress" in data) onProgress?.(data.progress);
      else if ("failure" in data) fail(data.failure);
      else {
        // No event says that a worker was killed, but the lock that it holds then comes free.
        navigator.locks?.request(lock, () => fail("the CPU worker stopped")).catch(() => {});
        resolve({ adapter: `${data.adapter} in a worker`, failed, post });
      }
    };
    worker.postMessage({ assets: assets.href, lock });
  });
}

export function scriptUrl(source: string): string {
  return URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
}
