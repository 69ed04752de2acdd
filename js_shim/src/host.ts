// One realm's runtime: starts Python at first use, and gives it WebGPU and a way to NumPy.

import type { PyodideInterface } from "pyodide";
import * as gpu from "../../webnn_py/gpu/driver.js";
import { Bridge } from "./bridge";
import { openInline, openWorker, type Port } from "./channel";
import { messageOf } from "./errors";
import { type Connection, Interfaces } from "./interfaces";
import { type LoadOptions, loadPython, prefetchNumpy } from "./loader";

export interface Settings extends LoadOptions {
  backend?: "wgsl" | "numpy";
  opSets?: { name: string; source: string }[];
}

export class Runtime implements Connection {
  readonly interfaces: Interfaces = new Interfaces(this);
  /** As it was before `install({ workers: true })` wrapped it. */
  readonly #Worker = typeof document === "undefined" ? undefined : globalThis.Worker;
  #starting?: Promise<Bridge>;
  #bridge?: Bridge;
  #earlyWorker?: Promise<Port>;

  constructor(public settings: Settings) {}

  get started(): boolean {
    return this.#starting !== undefined;
  }

  get bridge(): Bridge {
    if (!this.#bridge) throw new Error("Python has not started");
    return this.#bridge;
  }

  /** Starts Python, once. After a failure, a later call tries again. */
  open(request?: unknown): Promise<Bridge> {
    if (!this.started && this.#expectsCpu(request)) this.warmCpu();
    this.#starting ??= this.#start().catch((error) => {
      this.#starting = undefined;
      throw error;
    });
    return this.#starting;
  }

  /** Gets NumPy on its way while Python starts. */
  warmCpu(): Promise<unknown> | undefined {
    if (this.#Worker) this.#earlyWorker ??= openWorker(this.#Worker, this.settings);
    else prefetchNumpy(this.settings);
    return this.#earlyWorker?.catch(() => {});
  }

  /** Only a guess, to overlap two start-ups. Python makes the choice. */
  #expectsCpu(request: unknown): boolean {
    const { options } = (request ?? {}) as { options?: [string, unknown][] };
    if (!options) return false;
    const { deviceType, accelerated } = Object.fromEntries(options);
    const backend = this.settings.backend ?? (deviceType === "cpu" ? "numpy" : "wgsl");
    return accelerated === false || backend === "numpy" || !globalThis.navigator?.gpu;
  }

  async #start(): Promise<Bridge> {
    const python = await loadPython(this.settings);
    const host = {
      gpu: { ...gpu },
      openChannel: () => this.#openChannel(python).catch(messageOf),
      warn: (message: string) => console.warn(message),
    };
    const { backend, opSets } = this.settings;
    this.#bridge = new Bridge(python, host, { backend, opSets }, this.interfaces.wrap);
    for (const name of this.#bridge.addedOperators()) this.interfaces.addOperator(name);
    return this.#bridge;
  }

  async #openChannel(python: PyodideInterface): Promise<Port> {
    if (!this.#Worker) return openInline(python, this.settings);
    const opening = this.#earlyWorker ?? openWorker(this.#Worker, this.settings);
    this.#earlyWorker = undefined;
    try {
      return await opening;
    } catch (error) {
      const port = await openInline(python, this.settings);
      console.warn(`webnn-py: NumPy runs on the page's own thread, because ${messageOf(error)}`);
      return port;
    }
  }
}
