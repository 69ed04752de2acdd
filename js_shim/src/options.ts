// The public types. They become the package's declarations as they stand, so they import nothing.

export interface Polyfill {
  /** Defines `navigator.ml` and the ML* interfaces. Calling it again changes the options given. */
  install(options?: InstallOptions): void;
  /** Installs if need be, and starts Python now rather than at the first `createContext()`. */
  preload(options?: PreloadOptions): Promise<void>;
}

export interface InstallOptions {
  /** The folder that `webnn-py bundle` wrote. By default, the one that this script came from. */
  assets?: string | URL;
  /** Replace the browser's own WebNN even if it works. */
  force?: boolean;
  /** Overrule `deviceType` for every context. `accelerated: false` and a GPUDevice are still honoured. */
  backend?: "wgsl" | "wasm" | "numpy";
  /** The result of `loadPyodide()`, to use instead of starting another interpreter. */
  pyodide?: { version: string };
  /** Called as each file downloads. */
  onProgress?: (progress: { file: string; loaded: number; total: number }) => void;
  /** Also install in workers that are started from here on. */
  workers?: boolean;
  /** Python modules whose MLGraphBuilder subclasses add operators. */
  opSets?: { name: string; source: string }[];
}

export interface PreloadOptions {
  /** Also start the CPU backend, for a page that will make a CPU context. */
  cpu?: boolean;
}
