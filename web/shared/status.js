// The strip under each page's title: the backend, what the page is doing, and what went wrong.

import { element, find, keepInAddress } from "./dom.js";

export const backendMenu = element(
  "select",
  { id: "backend" },
  new Option("Automatic", "auto"),
  new Option("WebGPU", "gpu"),
  new Option("NumPy", "cpu"),
);
keepInAddress(backendMenu);

const adapter = element("p", { id: "adapter" });
const activity = element("p", { id: "activity", role: "status" });
const amount = element("span");
const bar = element("progress", { ariaLabel: "Progress" });
const failure = element("p", { id: "failure", role: "alert" });
const strip = find("#status", HTMLElement);
strip.append(element("label", {}, "Backend", backendMenu), adapter, element("div", {}, activity, amount), bar);
strip.after(failure);
// When a WebNN call fails inside onnxruntime-web, this is the only sign: its own promise never settles.
addEventListener("unhandledrejection", ({ reason }) => {
  showFailure(`${reason?.message ?? reason} Reload the page to try again.`);
});

/** @param {MLBackendInfo} [info] */
export function showBackend(info) {
  if (!info) return adapter.replaceChildren();
  const name = info.backend === "wgsl" ? `WGSL on ${info.adapter}` : "NumPy on the CPU";
  adapter.replaceChildren(element("strong", {}, name), `, because ${info.reason}.`);
}

/**
 * @param {string} text
 * @param {number} [fraction] how much is done, where that is known
 * @param {string} detail changes too often for a screen reader to announce
 */
export function showProgress(text, fraction, detail = "") {
  strip.dataset.state = "busy";
  if (activity.textContent !== text) activity.textContent = text;
  amount.textContent = detail;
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

/**
 * Announces work that will hold the page's thread, and waits for the browser to show that.
 * @param {string} text
 */
export async function announce(text) {
  showProgress(text);
  await new Promise((resolve) => setTimeout(resolve, 20));
}

/** @param {string} text */
export function showDone(text) {
  showProgress(text);
  strip.dataset.state = "ready";
}

/** @param {unknown} error */
export function showFailure(error) {
  showProgress("");
  strip.dataset.state = "failed";
  failure.textContent = error instanceof Error ? error.message : String(error);
}

export function clearFailure() {
  failure.textContent = "";
}
