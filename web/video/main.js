// Live video: joins a source, a path through the network and the page's controls.

import { createContext } from "../shared/backend.js";
import { Demo } from "../shared/demo.js";
import { element, find, keepInAddress, onFile } from "../shared/dom.js";
import { Problem } from "../shared/problem.js";
import { showTopFive } from "../shared/ranking.js";
import { loadResnet } from "../shared/resnet.js";
import { showProgress } from "../shared/status.js";
import { announce, fail, unlessAborted } from "../shared/tasks.js";
import { cpuPath } from "./cpu-path.js";
import { gpuPath } from "./gpu-path.js";
import { buildGraph } from "./network.js";
import { Player } from "./player.js";
import { openCamera, openFile, openSlideshow } from "./sources.js";

/**
 * @typedef {import("./sources.js").Source} Source
 * @typedef {(signal: AbortSignal) => Promise<Source>} Opener
 */

const CANVAS = { width: 640, height: 640, className: "stage" };

const sideMenu = find("#side", HTMLSelectElement);
const pauseButton = find("#pause", HTMLButtonElement);
const cameraButton = find("#camera", HTMLButtonElement);
const ranking = find("#ranking", HTMLOListElement);
const rate = find("#rate", HTMLElement);
const player = new Player({
  onRate: (frames) => rate.replaceChildren(frames.toFixed(frames < 10 ? 1 : 0)),
  onError(error) {
    closeSource();
    fail(error);
  },
});
const demo = new Demo({
  createContext: shareDevice,
  load,
  unload: halt,
  restore: () => (paused ? pause() : play(opener)),
});

/** @type {WeakMap<MLContext, GPUDevice>} Two contexts may be in the making at once, of which one is then dropped. */
const devices = new WeakMap();
/** @type {Source | undefined} */
let source;
/** @type {Opener} what opened the source, and can open it again */
let opener = openSlideshow;
let paused = false;

/** Lets the polyfill choose the backend, then moves a WebGPU context to a device that the page can draw with. */
async function shareDevice() {
  const chosen = await createContext();
  if (!chosen.accelerated) return chosen;
  chosen.destroy();
  const device = await (await navigator.gpu.requestAdapter())?.requestDevice();
  if (!device) throw new Problem("WebGPU gave the page no adapter. Choose the CPU backend.");
  const context = await navigator.ml.createContext(device);
  devices.set(context, device);
  context.lost.then(() => device.destroy());
  return context;
}

/**
 * @param {MLContext} context
 * @param {AbortSignal} signal
 */
async function load(context, signal) {
  const { classes, weights } = await loadResnet(signal);
  await announce("Compiling ResNet-18", signal);
  const side = Number(sideMenu.value);
  const network = { graph: await buildGraph(context, weights, side), side, classes };
  const canvas = element("canvas", CANVAS); // A new one, since a canvas is either 2D or WebGPU for life.
  const device = devices.get(context);
  const path = await (device ? gpuPath(context, device, network, canvas, signal) : cpuPath(context, network, canvas));
  find("#screen", HTMLElement).replaceChildren(canvas);
  find("#path", HTMLElement).textContent = path.description;
  return { context, classes, path, drawn: false };
}

/**
 * Returns the source that `open` gives. The present one plays on until then, and also if that fails.
 * @param {Opener} open
 * @param {AbortSignal} signal
 */
async function useSource(open, signal) {
  if (source && open === opener) return source;
  if (open === openCamera) showProgress("Waiting for the camera");
  const opened = await unlessAborted(open(signal), signal, (late) => late.close());
  closeSource();
  setSource(opened, open);
  return opened;
}

function closeSource() {
  halt();
  source?.close();
  setSource(undefined, opener);
}

/** @type {(opened: Source | undefined, open: Opener) => void} */
function setSource(opened, open) {
  [source, opener] = [opened, open];
  cameraButton.textContent = isFilming() ? "Turn the camera off" : "Camera";
}

const isFilming = () => source !== undefined && opener === openCamera;

/** Resolves when the last frame is done. */
function halt() {
  source?.pause?.();
  setPaused(true);
  return player.stop();
}

/** @param {Opener} open */
function play(open) {
  demo.run(async (model, signal) => {
    const playing = await useSource(open, signal);
    await halt();
    ranking.replaceChildren();
    await announce("Drawing the first frame", signal);
    await playing.resume?.();
    await player.play(model.path, playing);
    model.drawn = true;
    setPaused(false);
    if (signal.aborted) await halt();
    return `Playing ${playing.name}`;
  });
}

function pause() {
  const halted = halt();
  demo.run(async (model, signal) => {
    await halted;
    if (!model.drawn) {
      await model.path.draw((await useSource(opener, signal)).frame());
      model.drawn = true;
      await halt();
    }
    showTopFive(ranking, model.classes, new Float32Array(await model.context.readTensor(model.path.probabilities)));
    return "Paused";
  });
}

/** @param {boolean} value */
function setPaused(value) {
  paused = value;
  pauseButton.textContent = paused ? "Play" : "Pause";
  if (paused) rate.textContent = "0";
}

keepInAddress(sideMenu);
sideMenu.addEventListener("change", () => demo.reload());
pauseButton.addEventListener("click", () => (paused ? play(opener) : pause()));
find("#slideshow", HTMLElement).addEventListener("click", () => play(openSlideshow));
cameraButton.addEventListener("click", () => {
  if (!isFilming()) return play(openCamera);
  closeSource(); // At once, whatever else the page is waiting for.
  opener = openSlideshow;
  play(opener);
});
onFile(find("#file", HTMLInputElement), (file) => play(() => openFile(file)));
if (matchMedia("(prefers-reduced-motion: reduce)").matches) pause();
else play(opener);
