// webnn.js, for a script tag or importScripts. It installs at once, and leaves `webnnPy.install` and `.preload`.

import { installation } from "./install";
import type { InstallOptions, Polyfill } from "./options";

const tag = globalThis.document?.currentScript as HTMLScriptElement | null | undefined;

/** A script that a worker imports can learn its own address only from a stack trace. */
function home(): URL {
  const own = tag?.src || new Error().stack?.match(/https?:\/\/\S+?(?=:\d+:\d+)/)?.[0];
  return new URL(".", own ?? globalThis.document?.baseURI ?? location.href);
}

const { assets, backend, force, workers } = tag?.dataset ?? {};
const flag = (value?: string) => (value === undefined ? undefined : value !== "false");
installation(home).install({
  assets,
  backend: backend as InstallOptions["backend"],
  force: flag(force),
  workers: flag(workers),
});

const webnnPy: Polyfill = {
  install: (options = {}) => installation(home).install(options),
  preload: (options = {}) => installation(home).preload(options),
};
Object.assign(globalThis, { webnnPy });
