// webnn.mjs. Importing it changes nothing.

import { type InstallOptions, installation, type PreloadOptions } from "./install";

export type { InstallOptions, PreloadOptions };

// Not `new URL(".", import.meta.url)`, which bundlers take for a file to copy.
const home = () => new URL(import.meta.url.replace(/[^/]*([?#].*)?$/, ""));

/** Defines `navigator.ml` and the ML* interfaces. Calling it again changes the options given. */
export function install(options: InstallOptions = {}): void {
  installation(home).install(options);
}

/** Installs if need be, and starts Python now rather than at the first `createContext()`. */
export function preload(options: PreloadOptions = {}): Promise<void> {
  install();
  return installation(home).preload(options);
}
