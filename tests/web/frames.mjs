// For test_video.py: plays the demo's own WebGPU path on a small graph, and counts the calls that it makes.

const SIDE = 16;

function countCalls() {
  const counts = {};
  for (const { prototype } of [GPUDevice, GPUQueue, GPUBuffer, GPUCommandEncoder, MLContext]) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
      if (typeof value !== "function" || name === "constructor") continue;
      prototype[name] = function (...given) {
        counts[name] = (counts[name] ?? 0) + 1;
        return value.apply(this, given);
      };
    }
  }
  return counts;
}

/** Its overlay is the frame's negative, opaque. */
function negative(context) {
  const builder = new MLGraphBuilder(context);
  const constant = (...values) => builder.constant({ dataType: "float32", shape: [4] }, new Float32Array(values));
  const pixels = builder.cast(builder.input("pixels", { dataType: "uint8", shape: [SIDE, SIDE, 4] }), "float32");
  const overlay = builder.cast(builder.sub(constant(255, 255, 255, 510), pixels), "uint8");
  const probabilities = builder.reshape(builder.reduceMean(pixels, { axes: [0, 1] }), [1, 4]);
  return builder.build({ overlay, probabilities, best: builder.argMax(probabilities, 1) });
}

/** Frame n has red n at the top left, green below and blue to the right, between two white margins. */
function numberedFrames(onFrame) {
  const canvas = Object.assign(document.createElement("canvas"), { width: 96, height: 64 });
  const context = canvas.getContext("2d");
  let number = 0;
  const frame = () => {
    const areas = { white: [0, 0, 96, 64], lime: [16, 0, 32, 64], blue: [48, 0, 32, 64] };
    for (const [colour, area] of [...Object.entries(areas), [`rgb(${number} 0 0)`, [16, 0, 32, 32]]]) {
      context.fillStyle = colour;
      context.fillRect(...area);
    }
    onFrame(number++);
    return canvas;
  };
  return { frame };
}

/** Draws frame 0, then resolves to the calls made for frames 1 to `last`. */
export async function play(last) {
  const { gpuPath } = await import("./gpu-path.js");
  const { Player } = await import("./player.js");
  const device = await (await navigator.gpu.requestAdapter()).requestDevice();
  const context = await navigator.ml.createContext(device);
  const network = { graph: await negative(context), side: SIDE, classes: ["red", "green", "blue", "alpha"] };
  const canvas = Object.assign(document.createElement("canvas"), { width: 16, height: 16 });
  document.body.prepend(canvas);
  const path = await gpuPath(context, device, network, canvas, new AbortController().signal);

  const { promise, resolve, reject } = Promise.withResolvers();
  device.onuncapturederror = ({ error }) => reject(new Error(error.message));
  const player = new Player({ onRate() {}, onError: reject });
  await player.play(
    path,
    numberedFrames((number) => number === last && resolve(player.stop())),
  );
  const counts = countCalls();
  await promise;
  return counts;
}
