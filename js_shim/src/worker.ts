// The worker in which a Window's CPU contexts compute. channel.ts is its other end.

import { type Notice, openInline, type Port } from "./channel";
import { messageOf } from "./errors";
import { type LoadOptions, loadPython, prefetchNumpy } from "./loader";

const notify = (notice: Notice) => postMessage(notice);
const giveUp = (error: unknown) => notify({ failure: messageOf(error) });

function serve(port: Port): void {
  self.onmessage = ({ data: [command, data] }: MessageEvent<[string, Uint8Array?]>) =>
    port
      .post(command, data)
      .then((reply) => postMessage(reply, { transfer: typeof reply === "string" ? [] : [reply.buffer] }))
      .catch(giveUp);
}

/** Resolves once the lock is held, which is for good, or if there are no locks to be had. */
function hold(lock: string): Promise<unknown> {
  return new Promise((held) => {
    if (!navigator.locks) held(undefined);
    navigator.locks?.request(lock, () => new Promise(() => held(undefined))).catch(held);
  });
}

async function start({ assets, lock }: { assets: string; lock: string }): Promise<void> {
  const options: LoadOptions = { assets: new URL(assets), onProgress: (progress) => notify({ progress }) };
  prefetchNumpy(options);
  const [python] = await Promise.all([loadPython(options), hold(lock)]);
  const port = await openInline(python, options);
  serve(port);
  notify({ adapter: port.adapter });
}

self.onmessage = ({ data }) => start(data).catch(giveUp);
