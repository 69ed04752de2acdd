// The strip under each page's title: what the page is doing, and what went wrong.

import { element, find } from "./dom.js";
import { messageOf, Problem } from "./problem.js";

export const strip = find("#status", HTMLElement);
export const stopButton = element("button", { id: "stop", type: "button" }, "Stop");
export const retryButton = element("button", { id: "retry", type: "button", hidden: true }, "Retry");

const activity = element("p", { id: "activity", role: "status", tabIndex: -1 });
const amount = element("span");
const bar = element("progress", { ariaLabel: "Progress" });
const failure = element("p", { id: "failure", role: "alert", tabIndex: -1 });
const detail = element("small", { id: "detail" });
strip.append(element("div", { id: "doing" }, activity, amount, stopButton), bar);
strip.after(element("div", { id: "trouble" }, element("div", {}, failure, detail), retryButton));

/**
 * @param {"busy" | "ready" | "outdated" | "stopped" | "failed"} state
 * @param {string} text
 * @param {boolean} retry whether to offer that
 */
export function showState(state, text, retry = state === "stopped") {
  const hadFocus = [stopButton, retryButton, activity, failure].some((each) => each === document.activeElement);
  strip.dataset.state = state;
  activity.textContent = text;
  for (const emptied of [amount, failure, detail]) emptied.textContent = "";
  bar.removeAttribute("value");
  retryButton.hidden = !retry;
  (state === "stopped" ? stopButton : failure.parentElement)?.after(retryButton);
  // A button that is hidden or moved drops the focus, so that goes to whatever takes its place.
  const words = state === "failed" ? failure : activity;
  if (hadFocus) (retry ? retryButton : state === "busy" ? stopButton : words).focus({ preventScroll: true });
}

/**
 * Does nothing unless the page is busy, since work that was stopped or has failed may still report.
 * @param {string} text
 * @param {number} [fraction] how much is done, where that is known
 * @param {string} count changes too often for a screen reader to announce
 */
export function showProgress(text, fraction, count = "") {
  if (strip.dataset.state !== "busy") return;
  if (activity.textContent !== text) activity.textContent = text;
  amount.textContent = count;
  if (fraction === undefined) bar.removeAttribute("value");
  else bar.value = fraction;
}

/**
 * @param {string} name
 * @param {number} loaded
 * @param {number} total zero if unknown
 */
export function showDownload(name, loaded, total) {
  showProgress(`Downloading ${name}`, total ? loaded / total : undefined, `${(loaded / 1e6).toFixed(1)} MB`);
}

/** @param {unknown} error */
export function showFailure(error) {
  const problem =
    error instanceof Problem
      ? error
      : new Problem("That did not work. Retry, or choose another backend.", { cause: error });
  showState("failed", "", problem.retry);
  failure.textContent = problem.message;
  detail.textContent = problem.cause ? messageOf(problem.cause) : "";
}
