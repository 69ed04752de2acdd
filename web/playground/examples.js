// The programs that the playground starts from, by title.

/** @type {Record<string, string>} */
export const EXAMPLES = {
  "A dense layer": `const float32 = (...shape) => ({ dataType: "float32", shape });
const x = builder.input("x", float32(2, 3));
const weights = builder.constant(float32(3, 4), new Float32Array(
  [1, 0, -1, 2, 0, 1, 1, -2, 1, -1, 0, 0]));
const bias = builder.constant(float32(4), new Float32Array([0, 2, -2, 1]));

const product = builder.matmul(x, weights, { label: "dense" });
const hidden = builder.relu(builder.add(product, bias));
return {
  outputs: { hidden, odds: builder.softmax(hidden, 1) },
  inputs: { x: [1, 2, 3, 4, 5, 6] },
};`,

  "Edges of a chequerboard": `const float32 = (...shape) => ({ dataType: "float32", shape });
const image = builder.input("image", float32(1, 1, 128, 128));
const sobel = builder.constant(float32(2, 1, 3, 3), new Float32Array([
  -1, 0, 1, -2, 0, 2, -1, 0, 1,
  -1, -2, -1, 0, 0, 0, 1, 2, 1,
]));

const slopes = builder.conv2d(image, sobel, { label: "sobel" });
return {
  outputs: { edges: builder.reduceL2(slopes, { axes: [0, 1] }) },
  inputs: { image: (i) => ((i >> 5) ^ (i >> 12)) & 1 },
};`,

  "The Mandelbrot set": `const real = builder.input("real", { dataType: "float32", shape: [1, 256] });
const imaginary = builder.input("imaginary", { dataType: "float32", shape: [192, 1] });
const bound = (z) => builder.clamp(z, { minValue: -4, maxValue: 4 });

let [x, y] = [real, imaginary];
let glow = builder.constant("float32", 0);
for (let step = 0; step < 16; step++) {
  const [xx, yy, xy] = [builder.mul(x, x), builder.mul(y, y), builder.mul(x, y)];
  glow = builder.add(glow, builder.exp(builder.neg(builder.add(xx, yy))));
  x = bound(builder.add(builder.sub(xx, yy), real));
  y = bound(builder.add(builder.add(xy, xy), imaginary));
}
return {
  outputs: { glow },
  inputs: { real: (i) => i / 80 - 2.2, imaginary: (i) => i / 80 - 1.2 },
};`,
};
