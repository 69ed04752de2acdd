// One realm's runtime: starts Python at first use, and again if it has died.

import type { PyodideInterface } from "pyodide";
import { Bridge } from "./bridge";
import { messageOf } from "./errors";
import { type Connection, Interfaces } from "./interfaces";
import { type LoadOptions, loadNumpy, loadPython, prefetchNumpy } from "./loader";
import type { InstallOptions } from "./options";
import { checkPermission } from "./realm";
import * as scripts from "./scripts.js";

export type Settings = LoadOptions & Pick<InstallOptions, "backend" | "opSets">;

/** Pyodide's private hook for the errors that it cannot survive. */
type Mortal = { _api: { on_fatal?: (error: unknown) => void } };

export class Runtime implements Connection {
  readonly interfaces: Interfaces = new Interfaces(this);
  readonly #dead = new WeakSet<object>();
  #starting?: Promise<Bridge>;

  constructor(public settings: Settings) {}

  get started(): boolean {
    return this.#starting !== undefined;
  }

  /** Starts Python, once. After a failure, a later call tries again. */
  open(request?: unknown): Promise<Bridge> {
    checkPermission();
    if (!this.started && this.#expectsCpu(request)) this.warmCpu();
    this.#starting ??= this.#start().catch((error) => {
      this.#starting = undefined;
      throw error;
    });
    return this.#starting;
  }

  /** Gets the CPU backend on its way while Python starts. */
  async warmCpu(): Promise<unknown> {
    return this.settings.backend === "numpy" ? prefetchNumpy(this.settings) : scripts.openWasm(this.#workerUrl());
  }

  /** Only a guess, to overlap two start-ups. Python makes the choice. */
  #expectsCpu(request: unknown): boolean {
    const { options } = (request ?? {}) as { options?: [string, unknown][] };
    if (!options) return false;
    const { deviceType, accelerated } = Object.fromEntries(options);
    const backend = this.settings.backend ?? (deviceType === "cpu" ? "wasm" : "wgsl");
    return accelerated === false || backend !== "wgsl" || !globalThis.navigator?.gpu;
  }

  #workerUrl(): string {
    return new URL("webnn-worker.mjs", this.settings.assets).href;
  }

  async #start(): Promise<Bridge> {
    const { backend, opSets, pyodide } = this.settings;
    const python = await loadPython({
      ...this.settings,
      pyodide: pyodide && !this.#dead.has(pyodide) ? pyodide : undefined,
    });
    const host = {
      scripts: { ...scripts },
      workerUrl: () => this.#workerUrl(),
      loadNumpy: () => loadNumpy(python, this.settings).catch(messageOf),
      warn: (message: string) => console.warn(message),
    };
    const bridge = new Bridge(python, host, { backend, opSets }, this.interfaces.wrap);
    for (const name of bridge.addedOperators()) this.interfaces.addOperator(name);
    this.#watch(python, bridge);
    return bridge;
  }

  #watch(python: PyodideInterface, bridge: Bridge): void {
    const api = (python as unknown as Mortal)._api;
    const earlier = api.on_fatal;
    api.on_fatal = (error) => {
      this.#dead.add(python);
      this.#starting = undefined;
      bridge.die(messageOf(error));
      scripts.disconnect();
      earlier?.(error);
    };
  }
}
