// AllowSharedBufferSource. Everything is read through the built-in getters, which a page cannot spoof and which
// work on buffers of any realm, shared ones included, even where there is no SharedArrayBuffer global.

import { ConversionError } from "./errors";

const TypedArray = Object.getPrototypeOf(Uint8Array.prototype);
// A shared memory's buffer is the only way to that prototype when the global is hidden.
const sharedPrototype = (): object =>
  Object.getPrototypeOf(new WebAssembly.Memory({ initial: 0, maximum: 0, shared: true }).buffer);
let shared: object | undefined;

/** Returns whether a buffer can change its length, or undefined for anything that is not a buffer. */
function canResize(value: unknown): boolean | undefined {
  try {
    Reflect.get(ArrayBuffer.prototype, "byteLength", value);
    return Boolean(Reflect.get(ArrayBuffer.prototype, "resizable", value));
  } catch {
    try {
      shared ??= sharedPrototype();
      Reflect.get(shared, "byteLength", value);
      return Boolean(Reflect.get(shared, "growable", value));
    } catch {
      return undefined;
    }
  }
}

export class BufferArgument {
  /** The view's type, or "" for a bare buffer. */
  readonly view: string;
  readonly #source: unknown;
  readonly #prototype: object;

  constructor(source: unknown, name: string) {
    const tag: string | undefined = Reflect.get(TypedArray, Symbol.toStringTag, source);
    this.view = tag ?? (ArrayBuffer.isView(source) ? "DataView" : "");
    this.#source = source;
    this.#prototype = tag ? TypedArray : DataView.prototype;
    const resizable = canResize(this.view ? this.#get("buffer") : source);
    if (resizable === undefined) throw new ConversionError(`${name} must be an ArrayBuffer or a view of one`);
    if (resizable) throw new ConversionError(`${name} must not be resizable`);
  }

  /** The bytes as they are now: converting a later argument may have detached them, which leaves none. */
  bytes(): Uint8Array {
    try {
      if (!this.view) return new Uint8Array(this.#source as ArrayBuffer);
      return new Uint8Array(this.#get<ArrayBuffer>("buffer"), this.#get("byteOffset"), this.#get("byteLength"));
    } catch {
      return new Uint8Array();
    }
  }

  #get<T = number>(name: string): T {
    return Reflect.get(this.#prototype, name, this.#source);
  }
}
