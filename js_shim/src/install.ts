// The shim's public functions.

import type { PyodideInterface } from "pyodide";
import { expose, nativeML, replaceIfBroken } from "./globals";
import { Runtime, type Settings } from "./host";
import { wrapWorkers } from "./workers";

export interface InstallOptions {
  /** The folder that `webnn-py bundle` wrote. By default, the one that this script came from. */
  assets?: string | URL;
  /** Replace the browser's own WebNN even if it works. */
  force?: boolean;
  /** Overrule `deviceType` for every context. `accelerated: false` and a GPUDevice are still honoured. */
  backend?: "wgsl" | "numpy";
  /** An interpreter to use instead of starting one. */
  pyodide?: PyodideInterface;
  /** Called as each file downloads. */
  onProgress?: (progress: { file: string; loaded: number; total: number }) => void;
  /** Also install in workers that are started from here on. */
  workers?: boolean;
  /** Python modules whose MLGraphBuilder subclasses add operators. */
  opSets?: { name: string; source: string }[];
}

export interface PreloadOptions {
  /** Also start NumPy, for a page that will make a CPU context. */
  cpu?: boolean;
}

const KNOWN = ["assets", "force", "backend", "pyodide", "onProgress", "workers", "opSets"];
/** Python reads these when it starts. */
const FIXED = ["backend", "pyodide", "opSets"] as const;

class Installation {
  readonly #runtime: Runtime;
  #options: InstallOptions = {};
  #decided?: Promise<void>;

  constructor(home: URL) {
    this.#runtime = new Runtime({ assets: home });
  }

  install(options: InstallOptions): void {
    check(options);
    const given: InstallOptions = Object.fromEntries(
      Object.entries(options).filter(([, value]) => value !== undefined),
    );
    const same = (a: unknown, b: unknown) =>
      a === b || (Array.isArray(a) && JSON.stringify(a) === JSON.stringify(b));
    const late = FIXED.find((name) => name in given && !same(given[name], this.#options[name]));
    if (late && this.#runtime.started) {
      throw new TypeError(`install: ${late} must be set before the first createContext() or preload()`);
    }
    if (given.workers && !this.#options.workers) wrapWorkers(() => this.#forWorkers());
    this.#options = { ...this.#options, ...given, workers: given.workers || this.#options.workers };
    const assets = given.assets === undefined ? this.#runtime.settings.assets : folder(given.assets);
    this.#runtime.settings = { ...this.#options, assets };

    const native = nativeML();
    const replace = () => expose(this.#runtime.interfaces);
    if (native && !given.force) this.#decided ??= replaceIfBroken(native, replace);
    else this.#decided = Promise.resolve(replace());
  }

  async preload({ cpu }: PreloadOptions): Promise<void> {
    await this.#decided;
    if (nativeML() !== this.#runtime.interfaces.ml) return;
    await Promise.all([cpu && this.#runtime.warmCpu(), this.#runtime.open()]);
  }

  #forWorkers(): Settings & InstallOptions {
    const { force, backend, opSets, workers } = this.#options;
    return { assets: this.#runtime.settings.assets, force, backend, opSets, workers };
  }
}

function check(options: InstallOptions): void {
  const unknown = Object.keys(options).find((name) => !KNOWN.includes(name));
  if (unknown) throw new TypeError(`install: there is no option ${unknown}, only ${KNOWN.join(", ")}`);
  if (![undefined, "wgsl", "numpy"].includes(options.backend)) {
    throw new TypeError(`install: backend must be "wgsl" or "numpy", not ${JSON.stringify(options.backend)}`);
  }
  const { opSets = [] } = options;
  if (
    !Array.isArray(opSets) ||
    opSets.some((set) => typeof set?.name !== "string" || typeof set.source !== "string")
  ) {
    throw new TypeError("install: opSets must be an array of { name, source }");
  }
}

function folder(assets: string | URL): URL {
  const url = new URL(assets, globalThis.document?.baseURI ?? globalThis.location?.href);
  if (!url.pathname.endsWith("/")) url.pathname += "/";
  return url;
}

/** Returns the realm's one installation, which may have been made by another copy of this script. */
export function installation(home: () => URL): Installation {
  const realm = globalThis as unknown as Record<symbol, Installation | undefined>;
  const key = Symbol.for("webnn-py");
  realm[key] ??= new Installation(home());
  return realm[key];
}
