// webnn.mjs. Importing it changes nothing.

import { home } from "./home";
import { installation } from "./install";
import type { Polyfill } from "./options";

export const install: Polyfill["install"] = (options = {}) => installation(home).install(options);

export const preload: Polyfill["preload"] = (options = {}) => {
  install();
  return installation(home).preload(options);
};
