// webnn.mjs. Importing it changes nothing.

import { installation } from "./install";
import type { Polyfill } from "./options";

// Not `new URL(".", import.meta.url)`, which bundlers take for a file to copy.
const home = () => new URL(import.meta.url.replace(/[^/]*([?#].*)?$/, ""));

export const install: Polyfill["install"] = (options = {}) => installation(home).install(options);

export const preload: Polyfill["preload"] = (options = {}) => {
  install();
  return installation(home).preload(options);
};
