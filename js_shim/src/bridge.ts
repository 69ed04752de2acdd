// Calls into bridge/calls.py: one crossing for each call from the page.

import type { PyodideInterface } from "pyodide";
import { BufferArgument } from "./buffers";
import { Attachment, type Converted } from "./convert";
import { errorFromPython } from "./errors";
import { type Internals, isObject } from "./objects";
import { addPressure } from "./pressure";

/** What Python needs from the realm. */
export interface Host {
  gpu: object;
  openChannel(): Promise<unknown>;
  warn(message: string): void;
}

interface PythonBridge {
  call(handle: number, name: string, json: string, attachments: unknown[]): string;
  begin(handle: number, name: string, json: string, attachments: unknown[], settle: (reply: string) => void): void;
  release(handle: number): void;
  added_operators(): string;
}

/** These keep their data until the device has confirmed the allocation, so they need a copy that cannot change. */
const KEEP_DATA = ["constant", "createConstantTensor"];

export class Bridge {
  readonly #python: PythonBridge;
  readonly #wrap: (internals: Internals, wrapper?: object) => object;
  readonly #collected = new FinalizationRegistry<number>((handle) => this.#python.release(handle));

  constructor(
    python: PyodideInterface,
    host: Host,
    settings: object,
    wrap: (made: Internals, wrapper?: object) => object,
  ) {
    this.#wrap = wrap;
    const connected = python.pyimport("webnn_py.bridge.calls").connect(host, JSON.stringify(settings));
    if (typeof connected === "string") this.#decode(connected, []);
    this.#python = connected;
  }

  addedOperators(): string[] {
    return JSON.parse(this.#python.added_operators());
  }

  /** `wrapper` is for a constructor, which already has the object that will stand for the result. */
  call(handle: number, name: string, values: Converted[], wrapper?: object): unknown {
    const attachments: unknown[] = [];
    return this.#decode(
      this.#python.call(handle, name, encode(name, values, attachments), attachments),
      attachments,
      wrapper,
    );
  }

  async begin(handle: number, name: string, values: Converted[]): Promise<unknown> {
    const attachments: unknown[] = [];
    const json = encode(name, values, attachments);
    const reply = await new Promise<string>((settle) => this.#python.begin(handle, name, json, attachments, settle));
    return this.#decode(reply, attachments);
  }

  #decode(json: string, attachments: unknown[], wrapper?: object): unknown {
    const reply = JSON.parse(json);
    if (reply.error) throw errorFromPython(reply.error, reply.message);
    const revive = (value: unknown): unknown => {
      if (Array.isArray(value)) return value.map(revive);
      if (!isObject(value)) return value ?? undefined;
      if ("$attachment" in value) return attachments[value.$attachment as number];
      if (!("$new" in value)) return value;
      const { $new, handle, attributes } = value as { $new: string } & Omit<Internals, "interface">;
      for (const attribute of Object.values(attributes)) Object.freeze(attribute);
      const made = this.#wrap({ interface: $new, handle, attributes }, wrapper);
      this.#collected.register(made, handle);
      addPressure(made, $new, value.heldBytes as number);
      return made;
    };
    return revive(reply.value);
  }
}

function encode(name: string, values: Converted[], attachments: unknown[]): string {
  const attach = (value: unknown) => attachments.push(value) - 1;
  return JSON.stringify(
    values.map((value) => {
      if (value instanceof Attachment) return { attachment: attach(value.value) };
      if (!(value instanceof BufferArgument)) return value;
      return {
        bytes: attach(KEEP_DATA.includes(name) ? value.bytes().slice() : value.bytes()),
        view: value.view,
      };
    }),
  );
}
