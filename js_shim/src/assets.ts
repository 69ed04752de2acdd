// Downloads the bundle's files and checks them against its manifest, so that a bad deployment is reported
// by name rather than as a crash or a hang inside the interpreter.
//
// After a redeploy, a browser may hold the old shim, the old manifest or any of the old files. Each file's address
// has its hash, a manifest that leads to a failure is fetched again, and a shim gives way to the folder's own.

import type { LockfileInfo } from "pyodide";
import { version } from "../package.json";
import { checkScriptType, download, folderUrl, importModule, stalled, WrongMediaType } from "./download.js";
import { messageOf } from "./errors";
import type { Polyfill } from "./options";
import { inServiceWorker } from "./realm";

/** From tools/build.mjs. */
declare const SHIM_ID: string;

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
  shim: string;
  pyodide: string;
  interpreter: LockfileInfo;
  files: Record<string, { size: number; sha256: string }>;
}

type Bytes = Uint8Array<ArrayBuffer>;

/** The folder holds another build than this shim's. */
export class Superseded extends Error {
  constructor(readonly assets: Assets) {
    super(`${assets.folder} now holds another build of webnn-py, version ${assets.manifest.version}`);
  }
}

/** A realm remembers a failed import, so the next needs a new address. */
let failedImports = 0;

/** Does some work with the bundle. If that fails, and the manifest proves to be out of date, it does it again. */
export async function withAssets<Result>(
  options: AssetOptions,
  work: (assets: Assets) => Promise<Result>,
): Promise<Result> {
  const folder = folderUrl(options.assets);
  const manifest = await readManifest(folder);
  const outdated = new AbortController();
  try {
    return await work(new Assets(folder, manifest, options, outdated.signal));
  } catch (error) {
    const newest = stalled(error) ? manifest : await readManifest(folder, "reload").catch(() => manifest);
    if (JSON.stringify(newest) === JSON.stringify(manifest)) throw error;
    outdated.abort();
    return work(new Assets(folder, newest, options));
  }
}

/** The files that one manifest lists. */
export class Assets {
  constructor(
    readonly folder: URL,
    readonly manifest: Manifest,
    private readonly options: AssetOptions,
    private readonly signal?: AbortSignal,
  ) {}

  /** Python and the worker speak only to the shim that they were built with. */
  requireOwnShim(): void {
    if (this.manifest.shim !== SHIM_ID || this.manifest.version !== version) throw new Superseded(this);
  }

  /** Imports the folder's own shim. */
  async shim(): Promise<Polyfill> {
    const { manifest } = this;
    const importable = "webnn.mjs" in manifest.files && !inServiceWorker();
    const text = importable ? new TextDecoder().decode(await this.bytes("webnn.mjs")) : "";
    // One that is not the manifest's either would give way to itself, for ever.
    if ([manifest.shim, manifest.version].every((mark) => text.includes(`"${mark}"`))) return this.module("webnn.mjs");
    throw failure(new URL("manifest.json", this.folder), `it belongs to another build, of version ${manifest.version}`);
  }

  /** Resolves to a file's checked contents. */
  bytes(file: string): Promise<Bytes> {
    return this.#download(file, (bytes) => bytes);
  }

  /** Resolves to a module's address, once it is checked. The browser then normally has it in its cache. */
  async script(file: string): Promise<URL> {
    await this.#download(file, (_, response) => checkScriptType(response));
    return this.#url(file);
  }

  /** Checks a module, then imports it, inside `around`. */
  async module<Exports>(file: string, around = (load: () => Promise<Exports>) => load()): Promise<Exports> {
    if (this.options.modules?.[file]) return this.options.modules[file] as Exports;
    const url = await this.script(file);
    if (failedImports) url.searchParams.set("retry", String(failedImports));
    return around(() => importModule(url.href)).catch((cause) => {
      failedImports++;
      throw failure(url, cause);
    });
  }

  /** Compiles WebAssembly as it arrives, which also lets the browser cache the machine code. */
  wasm(file: string): Promise<WebAssembly.Module> {
    let streamed: Promise<WebAssembly.Module | undefined> | undefined;
    const start = (response: Response) => {
      // Streaming is refused when the server does not know the media type.
      streamed = WebAssembly.compileStreaming(response.clone()).catch(() => undefined);
    };
    return this.#download(file, async (bytes) => (await streamed) ?? WebAssembly.compile(bytes), start);
  }

  #url(file: string): URL {
    const url = new URL(file, this.folder);
    const sha256 = this.manifest.files[file]?.sha256;
    if (sha256 && url.protocol.startsWith("http")) url.searchParams.set("v", sha256.slice(0, 12));
    return url;
  }

  async #download<Result>(
    file: string,
    read: (bytes: Bytes, response: Response) => Result | Promise<Result>,
    onResponse?: (response: Response) => void,
  ): Promise<Result> {
    const [url, expected] = [this.#url(file), this.manifest.files[file]];
    if (!expected) throw failure(url, "manifest.json does not list it");
    const onBytes = (loaded: number) =>
      queueMicrotask(() => this.options.onProgress?.({ file, loaded, total: expected.size })); // which may throw
    const checked = (bytes: Bytes, response: Response) => verify(bytes, expected).then(() => read(bytes, response));
    onBytes(0);
    return download(url, checked, { signal: this.signal, onResponse, onBytes }).catch((cause) => {
      throw failure(url, cause);
    });
  }
}

function readManifest(folder: URL, cache?: RequestCache): Promise<Manifest> {
  const url = new URL("manifest.json", folder);
  return download(url, parseManifest, { cache }).catch((cause) => {
    throw failure(url, cause);
  });
}

function parseManifest(bytes: Bytes): Manifest {
  const manifest = JSON.parse(new TextDecoder().decode(bytes));
  if (!manifest?.files || !manifest.interpreter) throw new Error("it is not a bundle's manifest");
  return manifest;
}

function failure(url: URL, cause: unknown): Error {
  const remedy =
    cause instanceof WrongMediaType
      ? "Have the host send .mjs files as that."
      : `Set the "assets" option to a complete folder from \`webnn-py bundle\`, version ${version}.`;
  const file = url.pathname.split("/").at(-1);
  return new Error(`webnn-py could not load ${file} from ${url}: ${messageOf(cause)}. ${remedy}`, { cause });
}

async function verify(bytes: Bytes, expected: Manifest["files"][string]): Promise<void> {
  if (bytes.length !== expected.size) {
    throw new Error(`it has ${bytes.length} bytes, not ${expected.size}: it is cut short or of another version`);
  }
  if (!globalThis.crypto?.subtle) return; // Pages on plain HTTP have no digests.
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  if (Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("") !== expected.sha256) {
    throw new Error("its SHA-256 is not the one in manifest.json: it is damaged or of another version");
  }
}
