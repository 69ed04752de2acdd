// What the page is doing for the visitor: one task at a time, which Stop or a newer task cuts short.

import { retryButton, showFailure, showProgress, showState, stopButton, strip } from "./status.js";

/**
 * It must end soon after its signal is aborted, since the next task waits for that.
 * @typedef {(signal: AbortSignal) => Promise<Outcome>} Task
 * @typedef {string | {outdated: string}} Outcome a few words on what it did, or on why that no longer holds
 */

/** The reason of a signal that the visitor aborted, rather than a newer task. */
export const STOPPED = new DOMException("Stopped", "AbortError");

/** @type {Task | undefined} */
let latest;
let controller = new AbortController();
let queue = Promise.resolve();

/** @param {Task} task */
export function run(task) {
  controller.abort();
  controller = new AbortController();
  const { signal } = controller;
  latest = task;
  showState("busy", "Working");
  queue = queue.then(async () => {
    try {
      signal.throwIfAborted();
      const outcome = await task(signal);
      if (signal.aborted) return;
      if (typeof outcome === "string") showState("ready", outcome);
      else showState("outdated", outcome.outdated);
    } catch (error) {
      if (!signal.aborted) showFailure(error);
    }
  });
}

export function repeat() {
  if (latest) run(latest);
}

/**
 * Says that the result on the page no longer follows from what the visitor has written.
 * @param {{outdated: string}} outcome
 */
export function outdate({ outdated }) {
  if (strip.dataset.state === "ready") showState("outdated", outdated);
}

/**
 * Reports a failure that no task threw, and ends the present one.
 * @param {unknown} error
 */
export function fail(error) {
  controller.abort();
  showFailure(error);
}

/**
 * Stops waiting for something that cannot itself be stopped.
 * @template T
 * @param {Promise<T>} promise
 * @param {AbortSignal} signal
 * @param {(late: T) => void} [discard] gets a value that comes after the abort
 * @returns {Promise<T>}
 */
export function unlessAborted(promise, signal, discard) {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    promise
      .then((value) => (signal.aborted ? discard?.(value) : resolve(value)), reject)
      .finally(() => signal.removeEventListener("abort", abort));
  });
}

/**
 * Lets the browser draw and take clicks, between pieces of work that hold the page's thread.
 * @param {AbortSignal} signal
 */
export async function breathe(signal) {
  // Unlike a timer, a message is not slowed down in a hidden tab.
  const { port1, port2 } = new MessageChannel();
  await new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(null);
  });
  port1.close();
  signal.throwIfAborted();
}

/**
 * Announces work that will hold the page's thread, and waits for the browser to show that.
 * @param {string} text
 * @param {AbortSignal} signal
 */
export async function announce(text, signal) {
  showProgress(text);
  await new Promise((resolve) => setTimeout(resolve, 20));
  signal.throwIfAborted();
}

stopButton.addEventListener("click", () => {
  controller.abort(STOPPED);
  showState("stopped", "Stopped");
  retryButton.focus({ preventScroll: true });
});
retryButton.addEventListener("click", repeat);
