// Calls into bridge/calls.py: one crossing for each call from the page.

import type { PyodideInterface } from "pyodide";
import { BufferArgument } from "./buffers";
import { Attachment, type Converted } from "./convert";
import { errorFromPython } from "./errors";
import { type Internals, isObject, type Maker } from "./objects";
import { addPressure } from "./pressure";

/** What Python needs from the realm. */
export interface Host {
  /** The exports of scripts.js. */
  scripts: object;
  workerUrl(): Promise<string>;
  /** Resolves to a message if it fails. */
  loadNumpy(): Promise<unknown>;
  warn(message: string): void;
}

/** JSON; or nothing; or the bytes that were read; or a GPUBuffer. */
type Reply = unknown;
type Shape = (number | string)[] | null;

interface PythonBridge {
  call(handle: number, name: string, json: string, ...attachments: unknown[]): Reply;
  begin(request: number, handle: number, name: string, json: string, ...attachments: unknown[]): void;
  release(handle: number): void;
  added_operators(): string;
}

/** These keep their data until the device has confirmed the allocation, so they need a copy that cannot change. */
const KEEP_DATA = ["constant", "createConstantTensor"];
/** Each Python numbers its objects in a range of its own, so that none mistakes an earlier one's for its own. */
const HANDLES = 2 ** 40;
let interpreters = 0;

export class Bridge implements Maker {
  readonly #python: PythonBridge;
  readonly #wrap: (internals: Internals, wrapper?: object) => object;
  readonly #collected = new FinalizationRegistry<number>((handle) => this.#enter(() => this.#python.release(handle)));
  readonly #pending = new Map<number, (reply: Reply) => void>();
  #requests = 0;
  /** Why Python stopped, if it has. */
  #death?: string;

  constructor(
    python: PyodideInterface,
    host: Host,
    settings: object,
    wrap: (made: Internals, wrapper?: object) => object,
  ) {
    this.#wrap = wrap;
    const settle = (request: number, reply: Reply) => {
      this.#pending.get(request)?.(reply);
      this.#pending.delete(request);
    };
    const json = JSON.stringify({ ...settings, firstHandle: 1 + HANDLES * interpreters++ });
    const connected = python.pyimport("webnn_py.bridge.calls").connect(host, settle, json);
    if (typeof connected === "string") this.#decode(connected);
    // Each lookup on a Python object makes a proxy, so they are made once.
    const { call, begin, release, added_operators } = connected;
    this.#python = { call, begin, release, added_operators };
  }

  /** Settles all that was waiting for a Python that has died. Its contexts count as lost. */
  die(reason: string): void {
    this.#death ??= `the context is lost: Python stopped (${reason})`;
    for (const settle of this.#pending.values()) settle(undefined);
    this.#pending.clear();
  }

  addedOperators(): string[] {
    return JSON.parse(this.#python.added_operators());
  }

  /** `wrapper` is for a constructor, which already has the object that will stand for the result. */
  call(handle: number, name: string, values: Converted[], wrapper?: object): unknown {
    const reply = this.#enter(() => this.#python.call(handle, name, ...encode(name, values)));
    if (this.#death && name !== "destroy") throw new DOMException(this.#death, "InvalidStateError");
    return this.#decode(reply, wrapper);
  }

  async begin(handle: number, name: string, values: Converted[]): Promise<unknown> {
    const encoded = encode(name, values);
    const reply = await new Promise<Reply>((settle) => {
      if (this.#death) return settle(undefined);
      const request = ++this.#requests;
      this.#pending.set(request, settle);
      this.#enter(() => this.#python.begin(request, handle, name, ...encoded));
    });
    if (!this.#death) return this.#decode(reply);
    if (name === "lost") return { message: this.#death };
    throw new DOMException(this.#death, "InvalidStateError");
  }

  /** An attribute keeps its object for as long as its value stays the same, and after Python has died. */
  refresh(handle: number, name: string, attributes: Internals["attributes"]): void {
    const now = this.#death ? attributes[name] : this.call(handle, name, []);
    if (JSON.stringify(now) !== JSON.stringify(attributes[name])) attributes[name] = Object.freeze(now);
  }

  /** Calls Python, unless it is dead. If it dies of the call, `die` has run by the time that throws. */
  #enter(call: () => Reply): Reply {
    try {
      return this.#death ? undefined : call();
    } catch (error) {
      if (!this.#death) throw error;
    }
  }

  #decode(reply: Reply, wrapper?: object): unknown {
    if (typeof reply !== "string") return reply instanceof Uint8Array ? reply.buffer : reply;
    const parsed = JSON.parse(reply);
    if (Array.isArray(parsed)) return this.#operand(...(parsed as [number, string, Shape]));
    const { value, error, message } = parsed;
    if (error) throw errorFromPython(error, message);
    return this.#revive(value, wrapper);
  }

  /** By far the commonest reply, so it has a short form. */
  #operand(handle: number, dataType: string, shape: Shape): object {
    return this.#adopt("MLOperand", handle, { dataType, shape: Object.freeze(shape) });
  }

  #adopt(name: string, handle: number, attributes: Internals["attributes"], wrapper?: object): object {
    const made = this.#wrap({ interface: name, bridge: this, handle, attributes }, wrapper);
    this.#collected.register(made, handle);
    return made;
  }

  #revive(value: unknown, wrapper?: object): unknown {
    if (Array.isArray(value)) return value.map((item) => this.#revive(item));
    if (!isObject(value) || typeof value.$new !== "string") return value ?? undefined;
    const { $new, handle, attributes } = value as { $new: string } & Pick<Internals, "handle" | "attributes">;
    Object.values(attributes).forEach(freezeDeeply);
    const made = this.#adopt($new, handle, attributes, wrapper);
    if (value.heldBytes) addPressure($new, value.heldBytes as number);
    return made;
  }
}

function freezeDeeply(value: unknown): void {
  if (isObject(value)) Object.values(Object.freeze(value)).forEach(freezeDeeply);
}

function encode(name: string, values: Converted[]): [json: string, ...attachments: unknown[]] {
  const attachments: unknown[] = [];
  const attach = (value: unknown) => attachments.push(value) - 1;
  const plain = values.map((value) => {
    if (value instanceof Attachment) return { attachment: attach(value.value) };
    if (!(value instanceof BufferArgument)) return value;
    const own = KEEP_DATA.includes(name);
    return { bytes: attach(own ? value.bytes().slice() : value.bytes()), view: value.view, own };
  });
  return [JSON.stringify(plain), ...attachments];
}
