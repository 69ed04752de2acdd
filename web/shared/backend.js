// The backend menu, and contexts as it asks for them. Importing this puts the menu in the status strip.

import { element, keepInAddress } from "./dom.js";
import { siteUrl } from "./files.js";
import { Problem } from "./problem.js";
import { showDownload, showProgress, strip } from "./status.js";
import { lasting } from "./storage.js";

const CHOICES = { auto: "Automatic", gpu: "WebGPU", cpu: "CPU" };

const saved = lasting.get("backend");
const options = Object.entries(CHOICES).map(([value, title]) => new Option(title, value, false, value === saved));
export const backendMenu = element("select", { id: "backend" }, ...options);
keepInAddress(backendMenu);
lasting.set("backend", backendMenu.value);
backendMenu.addEventListener("change", () => lasting.set("backend", backendMenu.value));

const adapter = element("p", { id: "adapter" });
strip.prepend(element("label", {}, "Backend", backendMenu), adapter);

/** @returns {MLContextOptions} */
export function contextOptions() {
  const choice = backendMenu.value;
  return choice === "gpu" || choice === "cpu" ? { deviceType: choice } : {};
}

export async function createContext() {
  try {
    if (!globalThis.webnnPy) await loadPolyfill();
    webnnPy.install({ force: true, onProgress: showStartUp });
    return await navigator.ml.createContext(contextOptions());
  } catch (cause) {
    throw startUpProblem(cause);
  }
}

/** @param {unknown} cause */
export function startUpProblem(cause) {
  return new Problem("WebNN could not start. Check your connection, then retry.", { cause });
}

/** @param {{file: string, loaded: number, total: number}} progress */
export function showStartUp({ file, loaded, total }) {
  if (loaded < total) showDownload(file, loaded, total);
  else showProgress("Starting Python");
}

/** @param {MLBackendInfo} [info] */
export function showBackend(info) {
  if (!info) return adapter.replaceChildren();
  const names = { wgsl: `WGSL on ${info.adapter}`, wasm: "WebAssembly on the CPU", numpy: "NumPy on the CPU" };
  adapter.replaceChildren(element("strong", {}, names[info.backend]), `, because ${info.reason}.`);
}

/** Does what the page's own script tag failed to do. */
async function loadPolyfill() {
  const address = siteUrl("webnn/webnn.js");
  const src = `${address}?${Date.now()}`; // At the same address, the browser would run the same wrong answer again.
  await new Promise((ended) => document.head.append(element("script", { src, onload: ended, onerror: ended })));
  if (!globalThis.webnnPy) {
    throw new Error(`${address} is missing. Host this site with \`webnn-py serve\` or \`webnn-py bundle --demos\`.`);
  }
}
