// Downloads the bundle's files and checks them against its manifest, so that a bad deployment is reported
// by name rather than as a crash or a hang inside the interpreter.

import type { LockfileInfo } from "pyodide";
import { version } from "../package.json";
import { outsideBrowser } from "./realm";

export interface Progress {
  file: string;
  loaded: number;
  total: number;
}

export interface AssetOptions {
  /** The folder that `webnn-py bundle` wrote. */
  assets: URL;
  onProgress?: (progress: Progress) => void;
  /** The bundle's modules that are imported already, by file. */
  modules?: Record<string, unknown>;
}

export interface Manifest {
  version: string;
  pyodide: string;
  interpreter: LockfileInfo;
  files: Record<string, { size: number; sha256: string }>;
}

type Bytes = Uint8Array<ArrayBuffer>;

const STALL_SECONDS = 60;

/**
 * Browsers remember a failed import and may cache a bad file, so requests after a failure carry a new query.
 * It is random because workers and earlier visits share the cache.
 */
let retryQuery = "";

/** One attempt at loading from the assets folder. */
export class Assets {
  readonly manifest: Promise<Manifest>;
  readonly #options: AssetOptions;
  readonly #query = retryQuery;

  constructor(options: AssetOptions) {
    this.#options = options;
    this.manifest = this.#naming("manifest.json", async (url) => parseManifest(await download(url)));
  }

  url(file: string): URL {
    const folder = new URL(this.#options.assets);
    folder.pathname = folder.pathname.replace(/\/?$/, "/");
    return new URL(file + this.#query, folder);
  }

  /** Resolves to a file's checked contents. `onResponse` may start on them while they arrive. */
  async bytes(file: string, onResponse?: (response: Response) => void): Promise<Bytes> {
    const report = (loaded: number) =>
      this.manifest.then(
        ({ files }) => this.#progress({ file, loaded, total: files[file]?.size ?? loaded }),
        () => {},
      );
    report(0);
    const contents = this.#naming(file, (url) => download(url, report, onResponse));
    contents.catch(() => {}); // If the manifest is bad too, that is the error to report.
    const [{ files }, bytes] = [await this.manifest, await contents];
    await this.#naming(file, () => verify(bytes, files[file]));
    return bytes;
  }

  /** Checks a module, then imports it, normally from the HTTP cache. */
  async module<Exports>(file: string): Promise<Exports> {
    if (this.#options.modules?.[file]) return this.#options.modules[file] as Exports;
    await this.bytes(file);
    return this.#naming(file, (url) => importModule(url.href));
  }

  /** Compiles WebAssembly as it arrives, which also lets the browser cache the machine code. */
  async wasm(file: string): Promise<WebAssembly.Module> {
    let streamed: Promise<WebAssembly.Module | undefined> | undefined;
    const bytes = await this.bytes(file, (response) => {
      // Streaming is refused when the server does not know the media type.
      streamed = WebAssembly.compileStreaming(response.clone()).catch(() => undefined);
    });
    return this.#naming(file, async () => (await streamed) ?? WebAssembly.compile(bytes));
  }

  #progress(progress: Progress): void {
    this.#options.onProgress?.(progress);
  }

  async #naming<Result>(file: string, action: (url: URL) => Promise<Result>): Promise<Result> {
    const url = this.url(file);
    try {
      return await action(url);
    } catch (cause) {
      retryQuery = `?retry=${Math.random().toString(36).slice(2)}`;
      throw new Error(
        `webnn-py could not load ${file} from ${url}: ${cause instanceof Error ? cause.message : cause}. ` +
          `Set the "assets" option to a complete folder from \`webnn-py bundle\`, version ${version}.`,
        { cause },
      );
    }
  }
}

/** Imports at run time, out of sight of the application's bundler. */
function importModule<Exports>(specifier: string): Promise<Exports> {
  return import(/* @vite-ignore */ /* webpackIgnore: true */ specifier);
}

async function download(
  url: URL,
  onBytes?: (loaded: number) => void,
  onResponse?: (response: Response) => void,
): Promise<Bytes> {
  if (url.protocol === "file:" && outsideBrowser()) {
    const { readFile } = await importModule<{ readFile(url: URL): Promise<Bytes> }>("node:fs/promises");
    const bytes = new Uint8Array(await readFile(url));
    onBytes?.(bytes.length);
    return bytes;
  }
  const stalled = new AbortController();
  const watch = () =>
    setTimeout(() => stalled.abort(new Error(`nothing arrived for ${STALL_SECONDS} s`)), STALL_SECONDS * 1000);
  let timer = watch();
  try {
    const response = await fetch(url, { signal: stalled.signal });
    if (!response.ok || !response.body) throw new Error(`the server answered ${response.status}`);
    onResponse?.(response);
    const reader = response.body.getReader();
    const chunks: Bytes[] = [];
    let loaded = 0;
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      clearTimeout(timer);
      timer = watch();
      chunks.push(chunk.value);
      loaded += chunk.value.length;
      onBytes?.(loaded);
    }
    return concatenate(chunks, loaded);
  } finally {
    clearTimeout(timer);
  }
}

function concatenate(chunks: Bytes[], length: number): Bytes {
  const bytes = new Uint8Array(length);
  let offset = 0;
  for (const chunk of chunks) {
    bytes.set(chunk, offset);
    offset += chunk.length;
  }
  return bytes;
}

function parseManifest(bytes: Bytes): Manifest {
  const manifest = JSON.parse(new TextDecoder().decode(bytes));
  if (!manifest?.files || !manifest.interpreter) throw new Error("it is not a bundle's manifest");
  if (manifest.version !== version) throw new Error(`it belongs to version ${manifest.version}`);
  return manifest;
}

async function verify(bytes: Bytes, expected: Manifest["files"][string] | undefined): Promise<void> {
  if (!expected) throw new Error("manifest.json does not list it");
  if (bytes.length !== expected.size) {
    throw new Error(`it has ${bytes.length} bytes, not ${expected.size}: it is cut short or of another version`);
  }
  if (!globalThis.crypto?.subtle) return; // Pages on plain HTTP have no digests.
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  if (Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("") !== expected.sha256) {
    throw new Error("its SHA-256 is not the one in manifest.json: it is damaged or of another version");
  }
}
