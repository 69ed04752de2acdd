// The life of a demo: make a context, load a model on it, do the user's tasks, and start over on another backend.

import "./navigation.js";
import * as status from "./status.js";

/**
 * @template Model
 * @typedef {object} Recipe
 * @property {(context: MLContext) => Promise<Model>} load
 * @property {(model: Model) => unknown} [unload] is called before the context is destroyed
 * @property {(choice: string) => Promise<MLContext>} [createContext]
 */

/** @param {string} choice a value of the backend menu */
export async function createContext(choice) {
  if (!navigator.ml) {
    throw new Error("The polyfill is missing. Host this site with `webnn-py serve` or `webnn-py bundle --demos`.");
  }
  return navigator.ml.createContext(choice === "gpu" || choice === "cpu" ? { deviceType: choice } : {});
}

/** @template Model */
export class Demo {
  #recipe;
  /** @type {{context: MLContext, model: Model} | undefined} */
  #loaded;
  #stale = false;
  /** @type {((model: Model) => Promise<string>) | undefined} */
  #task;
  #requests = 0;
  #queue = Promise.resolve();

  /** @param {Recipe<Model>} recipe */
  constructor(recipe) {
    this.#recipe = recipe;
    status.backendMenu.addEventListener("change", () => this.reload());
    globalThis.webnnPy?.install({
      onProgress: ({ file, loaded, total }) =>
        loaded < total ? status.showDownload(file, loaded, total) : status.showProgress("Starting Python"),
    });
  }

  /**
   * Does a task once the model is loaded and free. A newer task replaces one that is still waiting.
   * @param {(model: Model) => Promise<string>} task resolves to a few words on what it did
   */
  run(task) {
    this.#task = task;
    const request = ++this.#requests;
    const latest = () => request === this.#requests;
    status.clearFailure();
    status.showProgress("Working");
    this.#queue = this.#queue.then(async () => {
      try {
        const model = latest() && (await this.#model());
        const outcome = model && latest() && (await task(model));
        if (outcome && latest()) status.showDone(outcome);
      } catch (error) {
        if (latest()) status.showFailure(error);
      }
    });
  }

  /** Loads the model on a new context, and repeats the last task. */
  reload() {
    this.#stale = true;
    if (this.#task) this.run(this.#task);
  }

  async #model() {
    if (this.#stale) await this.#unload();
    this.#loaded ??= await this.#load();
    return this.#loaded.model;
  }

  async #load() {
    status.showBackend();
    status.showProgress("Creating a context");
    const context = await (this.#recipe.createContext ?? createContext)(status.backendMenu.value);
    status.showBackend(context.backendInfo);
    context.lost.then(({ message }) => {
      if (this.#loaded?.context !== context) return;
      this.#stale = true;
      status.showFailure(`Stopped, because ${message}. Try again, or choose another backend.`);
    });
    try {
      return { context, model: await this.#recipe.load(context) };
    } catch (error) {
      context.destroy();
      throw error;
    }
  }

  async #unload() {
    const loaded = this.#loaded;
    this.#loaded = undefined;
    this.#stale = false;
    try {
      if (loaded) await this.#recipe.unload?.(loaded.model);
    } finally {
      loaded?.context.destroy();
    }
  }
}
