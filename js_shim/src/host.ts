// One realm's runtime: starts Python at first use, and again if it has died.

import type { PyodideInterface } from "pyodide";
import { Superseded } from "./assets";
import { Bridge } from "./bridge";
import { messageOf } from "./errors";
import { type Connection, Interfaces } from "./interfaces";
import { type LoadOptions, loadNumpy, loadPython, loadWorker, prefetchNumpy } from "./loader";
import type { InstallOptions, Polyfill } from "./options";
import { checkPermission } from "./realm";
import * as scripts from "./scripts.js";

export type Settings = LoadOptions & Pick<InstallOptions, "backend" | "opSets">;

/** Pyodide's private hook for the errors that it cannot survive. */
type Mortal = { _api: { on_fatal?: (error: unknown) => void } };

export class Runtime implements Connection {
  readonly interfaces: Interfaces = new Interfaces(this);
  readonly #dead = new WeakSet<object>();
  #starting?: Promise<Bridge>;
  superseded = false;

  constructor(
    public settings: Settings,
    private readonly handOver: (successor: Polyfill) => void,
  ) {}

  get started(): boolean {
    return this.#starting !== undefined;
  }

  /** Starts Python, once. After a failure, a later call tries again. `Superseded` sends the caller elsewhere. */
  open(request?: unknown): Promise<Bridge> {
    checkPermission();
    if (!this.started && this.#expectsCpu(request)) this.warmCpu();
    this.#starting ??= this.#start().catch((error) => {
      if (!this.superseded) this.#starting = undefined;
      throw error;
    });
    return this.#starting;
  }

  /** Gets the CPU backend on its way while Python starts. */
  async warmCpu(): Promise<unknown> {
    if (this.settings.backend === "numpy") return prefetchNumpy(this.settings);
    // A failure is met again, and reported, when Python asks for the player.
    return loadWorker(this.settings).then(scripts.openWasm, () => {});
  }

  /** Only a guess, to overlap two start-ups. Python makes the choice. */
  #expectsCpu(request: unknown): boolean {
    const { options } = (request ?? {}) as { options?: [string, unknown][] };
    if (!options) return false;
    const { deviceType, accelerated } = Object.fromEntries(options);
    const backend = this.settings.backend ?? (deviceType === "cpu" ? "wasm" : "wgsl");
    return accelerated === false || backend !== "wgsl" || !globalThis.navigator?.gpu;
  }

  /** The folder's Python needs the folder's shim, as when a browser has kept this one through a redeploy. */
  async #yieldTo(error: unknown): Promise<never> {
    if (error instanceof Superseded) {
      this.handOver(await error.assets.shim());
      this.superseded = true;
    }
    throw error;
  }

  async #start(): Promise<Bridge> {
    const { backend, opSets, pyodide } = this.settings;
    const python = await loadPython({
      ...this.settings,
      pyodide: pyodide && !this.#dead.has(pyodide) ? pyodide : undefined,
    }).catch((error) => this.#yieldTo(error));
    const host = {
      scripts: { ...scripts },
      workerUrl: () => loadWorker(this.settings),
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
