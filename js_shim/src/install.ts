// The shim's public functions.

import type { PyodideInterface } from "pyodide";
import { Superseded } from "./assets";
import { folderUrl } from "./download.js";
import { expose, nativeML, replaceIfBroken } from "./globals";
import { Runtime, type Settings } from "./host";
import type { InstallOptions, Polyfill, PreloadOptions } from "./options";
import { wrapWorkers } from "./workers";

/** For each option, what it must be and the test of that. */
const RULES: Record<keyof InstallOptions, [string, (value: unknown) => boolean]> = {
  assets: ["a string or a URL", (value) => typeof value === "string" || value instanceof URL],
  force: ["a boolean", (value) => typeof value === "boolean"],
  backend: ['"wgsl", "wasm" or "numpy"', (value) => value === "wgsl" || value === "wasm" || value === "numpy"],
  pyodide: ["the result of loadPyodide()", (value) => "runPython" in Object(value)],
  onProgress: ["a function", (value) => typeof value === "function"],
  workers: ["a boolean", (value) => typeof value === "boolean"],
  opSets: [
    "an array of { name, source }",
    (value) =>
      Array.isArray(value) && value.every((set) => typeof set?.name === "string" && typeof set.source === "string"),
  ],
};
/** Python reads these when it starts. */
const FIXED = ["backend", "pyodide", "opSets"] as const;
const KEY = Symbol.for("webnn-py");
const realm = globalThis as unknown as Record<symbol, Installation | undefined>;

class Installation {
  readonly #runtime: Runtime;
  #options: InstallOptions = {};
  #decided?: Promise<void>;

  constructor(home: URL) {
    this.#runtime = new Runtime({ assets: home }, (successor) => this.#handOver(successor));
  }

  install(options: InstallOptions): void {
    check(options);
    const given: InstallOptions = Object.fromEntries(
      Object.entries(options).filter(([, value]) => value !== undefined),
    );
    const same = (a: unknown, b: unknown) => a === b || (Array.isArray(a) && JSON.stringify(a) === JSON.stringify(b));
    const late = FIXED.find((name) => name in given && !same(given[name], this.#options[name]));
    if (late && this.#runtime.started) {
      throw new TypeError(`install: ${late} must be set before the first createContext() or preload()`);
    }
    if (given.workers && !this.#options.workers) wrapWorkers(() => this.#forWorkers());
    this.#options = { ...this.#options, ...given, workers: given.workers || this.#options.workers };
    const assets = given.assets === undefined ? this.#runtime.settings.assets : folderUrl(given.assets);
    const pyodide = this.#options.pyodide as PyodideInterface;
    this.#runtime.settings = { ...this.#runtime.settings, ...this.#options, assets, pyodide };

    const native = nativeML();
    const replace = () => expose(this.#runtime.interfaces);
    if (native && !given.force) this.#decided ??= replaceIfBroken(native, replace);
    else this.#decided = Promise.resolve(replace());
  }

  useModules(modules: Settings["modules"]): void {
    this.#runtime.settings.modules = modules;
  }

  async preload({ cpu }: PreloadOptions): Promise<void> {
    await this.#decided;
    if (nativeML() !== this.#runtime.interfaces.ml) return;
    try {
      await Promise.all([cpu && this.#runtime.warmCpu(), this.#runtime.open()]);
    } catch (error) {
      if (!(error instanceof Superseded)) throw error;
      await realm[KEY]?.preload({ cpu });
    }
  }

  /** The two shims may be of any versions, so this asks nothing of the other but its public `install`. */
  #handOver(successor: Polyfill): void {
    delete realm[KEY];
    // The Worker constructor is wrapped already, if it is to be.
    successor.install({ ...this.#options, assets: this.#runtime.settings.assets, force: true, workers: false });
  }

  #forWorkers(): Settings & InstallOptions {
    const { force, backend, opSets, workers } = this.#options;
    return { assets: this.#runtime.settings.assets, force, backend, opSets, workers };
  }
}

function check(options: InstallOptions): void {
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(RULES, name)) {
      throw new TypeError(`install: there is no option ${name}, only ${Object.keys(RULES).join(", ")}`);
    }
    const [expected, accepts] = RULES[name as keyof InstallOptions];
    if (value === undefined || accepts(value)) continue;
    const found = typeof value === "string" ? `"${value}"` : `this ${typeof value}`;
    throw new TypeError(`install: ${name} must be ${expected}, not ${found}`);
  }
}

/** Returns the realm's one installation, which may have been made by another copy of this script. */
export function installation(home: () => URL): Installation {
  realm[KEY] ??= new Installation(home());
  return realm[KEY];
}
