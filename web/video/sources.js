// Where frames come from.

import { element, painter } from "../shared/dom.js";
import { siteFile } from "../shared/files.js";
import { decodePicture } from "../shared/pictures.js";

/** @typedef {{name: string, frame: () => import("../shared/pictures.js").Picture, close: () => void}} Source */

const SLIDE = 640;
const PHOTO_WIDTH = 560;
const SECONDS_A_SLIDE = 5;
const LONGEST_STEP = 0.25; // in seconds, so that a slow device sees the pan rather than jumps

/** @returns {Promise<Source>} a slow pan along a row of photographs */
export async function openSlideshow() {
  const names = ["cat.png", "coffee.png", "rocket.jpg"];
  const photographs = await Promise.all(
    names.map(async (name) => decodePicture(await (await siteFile(`vendor/${name}`)).blob(), name)),
  );
  const length = photographs.length * SLIDE;
  const context = painter(element("canvas", { width: SLIDE, height: SLIDE }));
  let seconds = 0;
  let previous = performance.now();
  return {
    name: "the slideshow",
    frame() {
      const now = performance.now();
      seconds += Math.min((now - previous) / 1000, LONGEST_STEP);
      previous = now;
      const panned = Math.round((seconds / SECONDS_A_SLIDE) * SLIDE) % length;
      context.fillStyle = "#d8d2c8";
      context.fillRect(0, 0, SLIDE, SLIDE);
      for (const [index, photo] of [...photographs, ...photographs].entries()) {
        const height = (PHOTO_WIDTH * photo.height) / photo.width;
        const top = (SLIDE - height) / 2 + (index % photographs.length === 1 ? -80 : 80);
        context.drawImage(photo, index * SLIDE + 40 - panned, top, PHOTO_WIDTH, height);
      }
      return context.canvas;
    },
    close() {
      for (const photo of photographs) photo.close();
    },
  };
}

export async function openCamera() {
  if (!navigator.mediaDevices) throw new Error("The camera needs a page on HTTPS or on localhost.");
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } }).catch((cause) => {
    throw new Error(`Could not open the camera: ${cause.message}.`, { cause });
  });
  return openVideo("the camera", { srcObject: stream }, () => {
    for (const track of stream.getTracks()) track.stop();
  });
}

/** @param {File} file */
export function openFile(file) {
  const src = URL.createObjectURL(file);
  return openVideo(file.name, { src }, () => URL.revokeObjectURL(src));
}

/**
 * @param {string} name
 * @param {Partial<HTMLVideoElement>} properties
 * @param {() => void} release
 * @returns {Promise<Source>}
 */
async function openVideo(name, properties, release) {
  const video = element("video", { muted: true, loop: true, playsInline: true, ...properties });
  const close = () => {
    video.pause();
    release();
  };
  try {
    await video.play();
    if (!video.videoWidth) throw new Error("it has no picture");
  } catch (cause) {
    close();
    throw new Error(`This browser cannot play ${name} as a video. Try an MP4 or a WebM file.`, { cause });
  }
  return { name, frame: () => video, close };
}
