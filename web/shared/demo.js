// The life of a demo: make a context, load a model on it, do the visitor's tasks, and start over on another backend.

import "./navigation.js";
import { backendMenu, createContext, showBackend } from "./backend.js";
import { Problem } from "./problem.js";
import { showProgress } from "./status.js";
import * as tasks from "./tasks.js";

/**
 * @template Model
 * @typedef {object} Recipe
 * @property {(context: MLContext, signal: AbortSignal) => Promise<Model>} load
 * @property {(model: Model) => unknown} [unload] is called before the context is destroyed
 * @property {() => Promise<MLContext>} [createContext]
 * @property {() => void} [restore] runs again the last task that worked
 */

/** @template Model */
export class Demo {
  #recipe;
  /** @type {Promise<{context: MLContext, model: Model}> | undefined} the latest load, ended or not */
  #loading;
  /** Is aborted once that load, or its model, is no longer wanted. */
  #life = new AbortController();
  #ready = false;
  /** Whether the last task failed of itself, with a model that works. */
  #refused = false;

  /** @param {Recipe<Model>} recipe */
  constructor(recipe) {
    this.#recipe = recipe;
    backendMenu.addEventListener("change", () => this.reload());
  }

  /**
   * Does a task once the model is loaded. A load goes on under a newer task, and ends only at Stop.
   * @param {(model: Model, signal: AbortSignal) => Promise<tasks.Outcome>} task
   */
  run(task) {
    tasks.run(async (signal) => {
      this.#refused = false;
      try {
        if (!this.#loading || this.#life.signal.aborted) this.#loading = this.#replace(this.#loading);
        const { model } = await tasks.unlessAborted(this.#loading, signal);
        return await task(model, signal);
      } catch (error) {
        const stoppedLoading = signal.reason === tasks.STOPPED && !this.#ready;
        const unforeseen = !signal.aborted && !(error instanceof Problem);
        this.#refused = this.#ready && !signal.aborted && !unforeseen;
        if (stoppedLoading || unforeseen) this.#life.abort();
        throw error;
      }
    });
  }

  /** Loads the model on a new context, and repeats the last task, unless that would only fail again. */
  reload() {
    this.#life.abort();
    if (this.#refused && this.#recipe.restore) this.#recipe.restore();
    else tasks.repeat();
  }

  /** @param {Promise<{context: MLContext, model: Model}>} [previous] */
  async #replace(previous) {
    const life = new AbortController();
    this.#life = life;
    this.#ready = false;
    showBackend();
    try {
      // How the old model ends is of no interest now.
      await previous?.then((loaded) => this.#unload(loaded)).catch(() => {});
      const loaded = await this.#load(life);
      this.#ready = !life.signal.aborted;
      return loaded;
    } catch (error) {
      life.abort();
      throw error;
    }
  }

  /** @param {AbortController} life */
  async #load(life) {
    life.signal.throwIfAborted();
    showProgress("Creating a context");
    const creating = (this.#recipe.createContext ?? createContext)();
    const context = await tasks.unlessAborted(creating, life.signal, (late) => late.destroy());
    showBackend(context.backendInfo);
    try {
      const model = await this.#recipe.load(context, life.signal);
      context.lost.then(({ message }) => {
        if (life.signal.aborted) return;
        life.abort();
        tasks.fail(new Problem("The device stopped working. Retry, or choose another backend.", { cause: message }));
      });
      return { context, model };
    } catch (error) {
      context.destroy();
      throw error;
    }
  }

  /** @param {{context: MLContext, model: Model}} loaded */
  async #unload({ context, model }) {
    try {
      await this.#recipe.unload?.(model);
    } finally {
      context.destroy();
    }
  }
}
