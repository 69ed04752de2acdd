// The name of a class, as a label to lay over the video.

import { element, painter } from "../shared/dom.js";

export const CAPTION = { width: 336, height: 40, margin: 16 };
const COLUMNS = 12; // With a thousand captions, the sheet stays under 4,096 pixels each way.

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 */
export function drawCaption(context, text, x, y) {
  const padding = 14;
  context.font = "600 24px system-ui, sans-serif";
  context.textBaseline = "middle";
  const width = Math.min(context.measureText(text).width, CAPTION.width - 2 * padding);
  context.fillStyle = "white";
  context.beginPath();
  context.roundRect(x, y, width + 2 * padding, CAPTION.height, 10);
  context.fill();
  context.fillStyle = "#1f1c19";
  context.fillText(text, x + padding, y + CAPTION.height / 2, width);
}

/**
 * Draws every caption, row by row, so that a shader can pick one without the page learning which.
 * @param {string[]} texts
 */
export function captionSheet(texts) {
  const { width, height } = CAPTION;
  const sheet = element("canvas", { width: COLUMNS * width, height: Math.ceil(texts.length / COLUMNS) * height });
  const context = painter(sheet, { willReadFrequently: true });
  for (const [index, text] of texts.entries()) {
    drawCaption(context, text, (index % COLUMNS) * width, Math.floor(index / COLUMNS) * height);
  }
  return sheet;
}
