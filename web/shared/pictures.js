// Decoding and cropping pictures.

import { element, painter } from "./dom.js";
import { Problem } from "./problem.js";

/** @typedef {ImageBitmap | HTMLCanvasElement | HTMLVideoElement} Picture */

/**
 * @param {Blob} file
 * @param {string} name
 */
export async function decodePicture(file, name) {
  try {
    return await createImageBitmap(file);
  } catch (cause) {
    throw new Problem(`${name} is not a picture that this browser can read. Try a JPEG or a PNG.`, {
      cause,
      retry: false,
    });
  }
}

/**
 * @param {Picture} picture
 * @returns {[number, number]}
 */
export function sizeOf(picture) {
  if (picture instanceof HTMLVideoElement) return [picture.videoWidth, picture.videoHeight];
  return [picture.width, picture.height];
}

/**
 * Fills a square canvas with the middle of a picture, over white.
 * @param {CanvasRenderingContext2D} context
 * @param {Picture} picture
 */
export function drawSquare(context, picture) {
  const [width, height] = sizeOf(picture);
  const crop = Math.min(width, height);
  const side = context.canvas.width;
  context.fillStyle = "white";
  context.fillRect(0, 0, side, side);
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, (width - crop) / 2, (height - crop) / 2, crop, crop, 0, 0, side, side);
}

/**
 * Returns the middle of a picture as RGBA bytes, [side, side, 4].
 * @param {Picture} picture
 * @param {number} side
 */
export function squarePixels(picture, side) {
  const context = painter(element("canvas", { width: side, height: side }), { willReadFrequently: true });
  drawSquare(context, picture);
  return context.getImageData(0, 0, side, side).data;
}
