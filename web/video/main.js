// Live video: joins a source, a path through the network and the page's controls.

import { createContext, Demo } from "../shared/demo.js";
import { element, find, keepInAddress, onFile } from "../shared/dom.js";
import { showTopFive } from "../shared/ranking.js";
import { loadResnet } from "../shared/resnet.js";
import { announce, showFailure } from "../shared/status.js";
import { cpuPath } from "./cpu-path.js";
import { gpuPath } from "./gpu-path.js";
import { buildGraph } from "./network.js";
import { Player } from "./player.js";
import { openCamera, openFile, openSlideshow } from "./sources.js";

/** @typedef {import("./sources.js").Source} Source */

const CANVAS = { width: 640, height: 640, className: "stage" };

const sideMenu = find("#side", HTMLSelectElement);
const pauseButton = find("#pause", HTMLButtonElement);
const ranking = find("#ranking", HTMLOListElement);
const rate = find("#rate", HTMLElement);
const player = new Player({
  onRate: (frames) => rate.replaceChildren(frames.toFixed(frames < 10 ? 1 : 0)),
  onError: showFailure,
});
const demo = new Demo({ createContext: shareDevice, load, unload: () => player.stop() });

/** @type {GPUDevice | undefined} */
let device;
/** @type {Source | undefined} */
let source;
let paused = false;

/**
 * Lets the polyfill choose the backend, then moves a WebGPU context to a device that the page can draw with.
 * @param {string} choice
 */
async function shareDevice(choice) {
  device?.destroy();
  device = undefined;
  const chosen = await createContext(choice);
  if (!chosen.accelerated) return chosen;
  chosen.destroy();
  device = await (await navigator.gpu.requestAdapter())?.requestDevice();
  if (!device) throw new Error("WebGPU gave the page no adapter. Choose the NumPy backend.");
  return navigator.ml.createContext(device);
}

/** @param {MLContext} context */
async function load(context) {
  const { classes, weights } = await loadResnet();
  await announce("Compiling ResNet-18");
  const side = Number(sideMenu.value);
  const network = { graph: await buildGraph(context, weights, side), side, classes };
  const canvas = element("canvas", CANVAS); // A new one, since a canvas is either 2D or WebGPU for life.
  const path = await (device ? gpuPath(context, device, network, canvas) : cpuPath(context, network, canvas));
  find("#screen", HTMLElement).replaceChildren(canvas);
  find("#path", HTMLElement).textContent = path.description;
  return { context, classes, path, drawn: false };
}

/** @param {() => Promise<Source>} [open] a source to take the place of the present one */
function play(open) {
  demo.run(async (model) => {
    const opening = open?.();
    open = undefined; // A change of backend repeats this task.
    const next = await (opening ?? source ?? openSlideshow());
    setPaused(false);
    await player.stop();
    if (next !== source) source?.close();
    source = next;
    ranking.replaceChildren();
    await announce("Drawing the first frame");
    await player.play(model.path, source);
    model.drawn = true;
    return `Playing ${source.name}`;
  });
}

function pause() {
  demo.run(async ({ context, classes, path, drawn }) => {
    setPaused(true);
    await player.stop();
    source ??= await openSlideshow();
    if (!drawn) await path.draw(source.frame());
    showTopFive(ranking, classes, new Float32Array(await context.readTensor(path.probabilities)));
    return "Paused";
  });
}

/** @param {boolean} value */
function setPaused(value) {
  paused = value;
  pauseButton.textContent = paused ? "Play" : "Pause";
}

keepInAddress(sideMenu);
sideMenu.addEventListener("change", () => demo.reload());
pauseButton.addEventListener("click", () => (paused ? play() : pause()));
find("#slideshow", HTMLElement).addEventListener("click", () => play(openSlideshow));
find("#camera", HTMLElement).addEventListener("click", () => play(openCamera));
onFile(find("#file", HTMLInputElement), (file) => play(() => openFile(file)));
if (matchMedia("(prefers-reduced-motion: reduce)").matches) pause();
else play();
