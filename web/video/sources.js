// Where frames come from.

import { element, painter } from "../shared/dom.js";
import { siteFile } from "../shared/files.js";
import { decodePicture } from "../shared/pictures.js";
import { Problem } from "../shared/problem.js";

/**
 * @typedef {object} Source
 * @property {string} name
 * @property {() => import("../shared/pictures.js").Picture} frame throws if the source has broken
 * @property {() => unknown} [resume]
 * @property {() => void} [pause]
 * @property {() => void} close
 */

const SLIDE = 640;
const PHOTO_WIDTH = 560;
const SECONDS_A_SLIDE = 5;
const LONGEST_STEP = 0.25; // in seconds, so that a slow device sees the pan rather than jumps
const FIRST_FRAME_MS = 20_000; // how long a playing video may go without a picture

/** @type {(signal: AbortSignal) => Promise<Source>} a slow pan along a row of photographs */
export async function openSlideshow(signal) {
  const names = ["cat.png", "coffee.png", "tripod.png"];
  const photographs = await Promise.all(
    names.map((name) => siteFile(`vendor/${name}`, signal, (file) => decodePicture(file, name))),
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
        const top = (SLIDE - height) / 2 + ((index % photographs.length === 1 ? -1 : 1) * (SLIDE - height)) / 3;
        context.drawImage(photo, index * SLIDE + 40 - panned, top, PHOTO_WIDTH, height);
      }
      return context.canvas;
    },
    close() {
      for (const photo of photographs) photo.close();
    },
  };
}

/** @returns {Promise<Source>} */
export async function openCamera() {
  if (!navigator.mediaDevices) throw new Problem("The camera needs a page on HTTPS or on localhost.", { retry: false });
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "environment" } }).catch((cause) => {
    throw new Problem("Could not open the camera. Connect one and allow this page to use it, then retry.", { cause });
  });
  const source = await openVideo("the camera", { srcObject: stream }, () => {
    for (const track of stream.getTracks()) track.stop();
  });
  return {
    ...source,
    frame() {
      if (!stream.active) throw new Problem("The camera has stopped. Connect it again, then retry.");
      return source.frame();
    },
  };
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
    if (!video.videoWidth) throw new Error("It has no picture.");
    await firstFrame(video);
  } catch (cause) {
    close();
    const message = `This browser cannot play ${name} as a video. Try an MP4 or a WebM file.`;
    throw new Problem(message, { cause, retry: false });
  }
  return {
    name,
    frame() {
      if (video.error) throw new Problem(`The rest of ${name} is damaged.`, { cause: video.error.message });
      return video;
    },
    resume: () => video.play(),
    pause: () => video.pause(),
    close,
  };
}

/**
 * Resolves once a frame can be copied, which on a busy Chromium is later than `play()` resolves.
 * It polls, since Firefox may never answer `requestVideoFrameCallback` for a video that is not shown.
 * @param {HTMLVideoElement} video
 */
async function firstFrame(video) {
  const deadline = performance.now() + FIRST_FRAME_MS;
  while (true) {
    try {
      return (await createImageBitmap(video)).close();
    } catch (error) {
      if (video.error || performance.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 20));
    }
  }
}
