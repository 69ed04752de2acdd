// Image classification: a picture goes into a tensor, and the likeliest classes come out.

import { Demo } from "../shared/demo.js";
import { find, onFile, painter, reveal } from "../shared/dom.js";
import { siteFile } from "../shared/files.js";
import { decodePicture, drawSquare, squarePixels } from "../shared/pictures.js";
import { showTopFive } from "../shared/ranking.js";
import { loadResnet, resnet } from "../shared/resnet.js";
import { announce } from "../shared/tasks.js";

const SIDE = 224;
/** @type {MLOperandDescriptor} */
const PIXELS = { dataType: "uint8", shape: [SIDE, SIDE, 4] };

const preview = find("#picture", HTMLCanvasElement);
const ranking = find("#ranking", HTMLOListElement);
const demo = new Demo({ load, restore: () => show(shown, { asked: false }) });

/** @type {File | string} */
let shown = "cat.png";

/**
 * @param {MLContext} context
 * @param {AbortSignal} signal
 */
async function load(context, signal) {
  const { classes, weights } = await loadResnet(signal);
  await announce("Compiling ResNet-18", signal);
  const builder = new MLGraphBuilder(context);
  const output = resnet(builder, weights, builder.input("pixels", PIXELS)).probabilities;
  const graph = await builder.build({ probabilities: output });
  const pixels = await context.createTensor({ ...PIXELS, writable: true });
  const probabilities = await context.createTensor({
    dataType: "float32",
    shape: output.shape,
    readable: true,
  });

  /** @param {ImageBitmap} picture */
  async function classify(picture) {
    context.writeTensor(pixels, squarePixels(picture, SIDE));
    context.dispatch(graph, { pixels }, { probabilities });
    return new Float32Array(await context.readTensor(probabilities));
  }
  return { classes, classify };
}

/**
 * @param {File | string} source the visitor's file, or the name of a sample
 * @param {{asked: boolean}} options
 */
function show(source, { asked }) {
  const name = source instanceof File ? source.name : source;
  demo.run(async ({ classes, classify }, signal) => {
    const decode = (/** @type {Blob} */ file) => decodePicture(file, name);
    const picture = await (source instanceof File ? decode(source) : siteFile(`vendor/${name}`, signal, decode));
    drawSquare(painter(preview), picture);
    preview.ariaLabel = name;
    shown = source;
    ranking.replaceChildren();
    await announce(`Classifying ${name}`, signal);
    const start = performance.now();
    showTopFive(ranking, classes, await classify(picture));
    if (asked) reveal(ranking);
    return `Classified in ${Math.round(performance.now() - start)} ms`;
  });
}

onFile(find("#file", HTMLInputElement), (file) => show(file, { asked: true }));
for (const button of find("#samples", HTMLElement).querySelectorAll("button")) {
  button.addEventListener("click", () => show(button.value, { asked: true }));
}
show(shown, { asked: false });
