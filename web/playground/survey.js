// Sums up a result in the worker, so that the page never goes through a large one.

/**
 * @typedef {object} Survey
 * @property {number | bigint} [low] the least finite value, if there is one
 * @property {number | bigint} [high]
 * @property {number} nans
 * @property {number} infinities
 * @property {ImageData} [picture] of a matrix, with every `step`th row and column
 * @property {number} step
 */

const SMALLEST_PICTURE = 16;
const LARGEST_PICTURE = 512;
const BLUE = [37, 99, 235, 255];

/**
 * @param {import("./arrays.js").Values} values
 * @param {readonly number[]} shape
 * @returns {Survey}
 */
export function survey(values, shape) {
  /** @type {Survey} */
  const found = { nans: 0, infinities: 0, step: 1 };
  for (let index = 0; index < values.length; index++) {
    const value = values[index] ?? 0;
    if (Number.isNaN(value)) found.nans++;
    else if (value === Infinity || value === -Infinity) found.infinities++;
    else {
      if (found.low === undefined || value < found.low) found.low = value;
      if (found.high === undefined || value > found.high) found.high = value;
    }
  }
  const [height = 0, width = 0] = shape;
  if (shape.length !== 2 || Math.min(width, height) < SMALLEST_PICTURE) return found;
  found.step = Math.ceil(Math.max(width, height) / LARGEST_PICTURE);
  return { ...found, picture: paint(values, width, height, found) };
}

/** @type {(values: import("./arrays.js").Values, width: number, height: number, survey: Survey) => ImageData} */
function paint(values, width, height, { low, high, step }) {
  const image = new ImageData(Math.ceil(width / step), Math.ceil(height / step));
  for (let row = 0; row < image.height; row++) {
    for (let column = 0; column < image.width; column++) {
      const value = Number(values[step * (row * width + column)]);
      const heat = (3 * 255 * (value - Number(low))) / (Number(high) - Number(low) || 1); // Black, red, yellow, white.
      const colour = Number.isFinite(value) ? [heat, heat - 255, heat - 2 * 255, 255] : BLUE;
      image.data.set(colour, 4 * (row * image.width + column));
    }
  }
  return image;
}
