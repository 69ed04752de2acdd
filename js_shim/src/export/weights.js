// Brings a plan's constants onto the device: the stored ones as their files arrive, and then what set-up derives.

import { early } from "./session.js";

/**
 * @typedef {import("../stored/format.d.ts").Plan} Plan
 * @typedef {import("../stored/format.d.ts").WeightsEntry} WeightsEntry
 * @typedef {import("../stored/reader.js").CheckedReader} CheckedReader
 * @typedef {import("./session.js").Session} Session
 */

// A browser opens six connections to a host. The plan and the worker need theirs before any weight is read.
const SIDE_BY_SIDE = 4;
const PIECE_BYTES = 2 ** 19;

/** The weights' files, of which the first few are asked for at once. */
export class WeightsFiles {
  #session;
  #files;

  /**
   * @param {import("./loader.js").Source} source
   * @param {Session} session
   * @param {RequestCache} cache
   * @param {import("./public.d.mts").LoadOptions["onProgress"]} onProgress
   */
  constructor(source, session, cache, onProgress) {
    const entries = [source.manifest.weights].flat();
    const whole = { loaded: 0, total: entries.reduce((sum, { size }) => sum + size, 0) };
    let end = 0;
    this.#session = session;
    this.#files = entries.map((entry, place) => {
      let counted = 0;
      const count = (/** @type {{loaded: number}} */ { loaded }) => {
        whole.loaded += loaded - counted;
        counted = loaded;
        onProgress?.({ ...whole });
      };
      const request = () => early(source.stream(entry, { signal: session.signal, cache, onProgress: count }));
      const [header, start, opened] = [entry.header ?? 0, end, place < SIDE_BY_SIDE ? request() : undefined];
      end += entry.size - header;
      return { header, start, end, open: () => opened ?? request() };
    });
  }

  /**
   * Returns a promise of each stretch's buffer, and one that all files have proved whole. A failure ends the session.
   * The bytes pass in pieces, so none is ever held twice.
   * @param {Plan["weights"]} stretches
   */
  upload(stretches) {
    const session = this.#session;
    const weights = stretches.map((stretch) => ({ ...stretch, ...awaited(), buffer: 0, missing: stretch.size }));
    const unread = [...this.#files];
    const readFiles = async () => {
      for (let file = unread.shift(); file; file = unread.shift()) {
        const reader = await file.open();
        for (const weight of weights) {
          const end = Math.min(weight.offset + weight.size, file.end);
          for (let at = Math.max(weight.offset, file.start); at < end; at += PIECE_BYTES) {
            const size = Math.min(PIECE_BYTES, end - at);
            weight.buffer ||= session.create(weight.size);
            const piece = await reader.take({ offset: file.header + at - file.start, size });
            await session.fill(weight.buffer, piece, at - weight.offset);
            weight.missing -= size;
            if (!weight.missing) weight.resolve(weight.buffer);
          }
        }
        await reader.finish();
      }
    };
    const whole = Promise.all(Array.from({ length: SIDE_BY_SIDE }, readFiles));
    whole.catch((error) => session.end(error));
    return { buffers: weights.map(({ promise }) => promise), whole };
  }
}

/**
 * Runs each set-up stage once its weights have come, and frees what nothing later takes.
 * Resolves to the buffer of each constant, by its number.
 * @param {Session} session
 * @param {Plan} plan
 * @param {Promise<number>[]} stored
 */
export async function setUp(session, plan, stored) {
  const lastUse = new Map(plan.setup.flatMap((stage) => stage.constants.map((number) => [number, stage])));
  for (const number of plan.kept) lastUse.delete(number);
  /** @type {(number | Promise<number>)[]} */
  const constants = [...stored];
  for (const stage of plan.setup) {
    const taken = (await session.unlessEnded(Promise.all(stage.constants.map((each) => constants[each])))).map(Number);
    const scratch = stage.scratch.map((size) => session.create(size));
    await session.created();
    const program = await session.load(stage, [...scratch, ...taken]);
    const results = stage.results.map((size) => session.create(size));
    constants.push(...results);
    await session.created();
    session.player.run(program, results);
    const spent = taken.filter((_, place) => lastUse.get(Number(stage.constants[place])) === stage);
    for (const number of [program, ...scratch, ...spent]) session.player.free(number);
    if (plan.setup.length > 1) await session.unlessEnded(session.player.finished());
  }
  const buffers = await session.unlessEnded(Promise.all(constants));
  await session.created();
  return buffers;
}

/** `Promise.withResolvers`, which Node 20 lacks. */
function awaited() {
  /** @type {(buffer: number) => void} */
  let resolve = () => {};
  /** @type {Promise<number>} */
  const promise = new Promise((given) => {
    resolve = given;
  });
  return { promise, resolve };
}
