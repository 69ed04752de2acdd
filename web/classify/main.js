// Image classification: a picture goes into a tensor, and the likeliest classes come out.

import { Demo } from "../shared/demo.js";
import { find, onFile, painter } from "../shared/dom.js";
import { siteFile } from "../shared/files.js";
import { decodePicture, drawSquare, squarePixels } from "../shared/pictures.js";
import { showTopFive } from "../shared/ranking.js";
import { loadResnet, resnet } from "../shared/resnet.js";
import { announce } from "../shared/status.js";

const SIDE = 224;
/** @type {MLOperandDescriptor} */
const PIXELS = { dataType: "uint8", shape: [SIDE, SIDE, 4] };

const preview = find("#picture", HTMLCanvasElement);
const ranking = find("#ranking", HTMLOListElement);
const demo = new Demo({ load });

/** @param {MLContext} context */
async function load(context) {
  const { classes, weights } = await loadResnet();
  await announce("Compiling ResNet-18");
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
 * @param {string} name
 * @param {() => Promise<Blob>} read
 */
function show(name, read) {
  demo.run(async ({ classes, classify }) => {
    const picture = await decodePicture(await read(), name);
    drawSquare(painter(preview), picture);
    preview.ariaLabel = name;
    ranking.replaceChildren();
    await announce(`Classifying ${name}`);
    const start = performance.now();
    showTopFive(ranking, classes, await classify(picture));
    return `Classified in ${Math.round(performance.now() - start)} ms`;
  });
}

/** @param {string} name */
function showSample(name) {
  show(name, async () => (await siteFile(`vendor/${name}`)).blob());
}

onFile(find("#file", HTMLInputElement), (file) => show(file.name, async () => file));
for (const button of find("#samples", HTMLElement).querySelectorAll("button")) {
  button.addEventListener("click", () => showSample(button.value));
}
showSample("cat.png");
