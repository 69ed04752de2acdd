// Builds ML, MLContext and the rest from the IDL table. Each member converts its arguments and calls Python.

import { Superseded } from "./assets";
import type { Bridge } from "./bridge";
import { type Converted, convertArguments, convertUntyped, requiredCount } from "./convert";
import { ConversionError } from "./errors";
import { type Interface, idl, type Operation } from "./idl";
import { type Internals, internals, internalsOf } from "./objects";

/** Only `createContext` has to wait for Python: every other object comes from it. */
export interface Connection {
  open(request: unknown): Promise<Bridge>;
  /** Whether another shim has taken this one's place in the realm. */
  readonly superseded: boolean;
}

type Constructor = { prototype: object };

export class Interfaces {
  readonly constructors: Record<string, Constructor> = {};
  readonly ml: object;
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
    for (const [name, members] of Object.entries(idl.interfaces)) this.#defineInterface(name, members);
    this.ml = this.wrap({ interface: "ML", handle: 0, attributes: {} });
  }

  wrap = (made: Internals, wrapper?: object): object => {
    const object: object = wrapper ?? Object.create(this.#prototypeOf(made.interface));
    internals.set(object, made);
    return object;
  };

  /** Adds a builder method from an op set. */
  addOperator(name: string): void {
    this.#defineMethod("MLGraphBuilder", name, 0, false, (given) =>
      given.slice(0, given.findLastIndex((value) => value !== undefined) + 1).map(convertUntyped),
    );
  }

  #prototypeOf(name: string): object {
    return (this.constructors[name] as Constructor).prototype;
  }

  #defineInterface(name: string, { attributes, operations }: Interface): void {
    const overloads = operations.find(([key]) => key === "constructor")?.[1].overloads;
    const connection = this.#connection;
    const made = class {
      constructor(...given: unknown[]) {
        if (!overloads) throw new TypeError(`${name} has no constructor`);
        // In `new MLGraphBuilder(await navigator.ml.createContext())`, the class is looked up before that happens.
        // biome-ignore lint/correctness/noConstructorReturn: only the other shim's class takes its contexts
        if (connection.superseded) return Reflect.construct(Reflect.get(globalThis, name), given) as object;
        const values = converted(name, given, () => convertArguments(overloads, given));
        internalsOf(given[0], "MLContext")?.bridge?.call(0, "constructor", values, this);
      }
    };
    Object.defineProperties(made, { name: { value: name }, length: { value: overloads?.[0]?.length ?? 0 } });
    Object.defineProperty(made.prototype, Symbol.toStringTag, { value: name, configurable: true });
    this.constructors[name] = made;
    for (const [key, { promise }] of Object.entries(attributes)) this.#defineAttribute(name, key, promise);
    for (const [key, operation] of operations) if (key !== "constructor") this.#defineOperation(name, key, operation);
  }

  #defineAttribute(owner: string, name: string, promise: boolean): void {
    const holder = {
      get [name](): unknown {
        const read = () => {
          const { bridge, handle, attributes } = receiver(this, owner, name);
          if (promise) attributes[name] ??= bridge?.begin(handle, name, []);
          else if (owner === "MLContext") bridge?.refresh(handle, name, attributes); // It may have moved.
          return attributes[name];
        };
        return promise ? rejecting(read) : read();
      },
    };
    Object.defineProperties(this.#prototypeOf(owner), Object.getOwnPropertyDescriptors(holder));
  }

  #defineOperation(owner: string, name: string, { promise, overloads }: Operation): void {
    const length = Math.min(...overloads.map(requiredCount));
    this.#defineMethod(owner, name, length, promise, (given) => convertArguments(overloads, given));
  }

  #defineMethod(
    owner: string,
    name: string,
    length: number,
    promise: boolean,
    convert: (given: unknown[]) => Converted[],
  ): void {
    const connection = this.#connection;
    const holder = {
      [name](...given: unknown[]): unknown {
        const call = () => {
          const { bridge, handle } = receiver(this, owner, name);
          const values = converted(name, given, () => convert(given));
          if (bridge) return bridge[promise ? "begin" : "call"](handle, name, values);
          return connection.open(values[0]).then(
            (opened) => opened.begin(handle, name, values),
            (error) =>
              error instanceof Superseded ? Reflect.get(navigator, "ml")[name](...given) : Promise.reject(error),
          );
        };
        if (!promise) return call();
        return name === "build" ? logged(rejecting(call)) : rejecting(call);
      },
    };
    Object.defineProperty(holder[name], "length", { value: length });
    Object.assign(this.#prototypeOf(owner), holder);
  }
}

function receiver(value: unknown, owner: string, member: string): Internals {
  const found = internalsOf(value, owner);
  if (!found) throw new TypeError(`${member} belongs to an ${owner}, and was used on something else`);
  return found;
}

function converted(name: string, given: unknown[], convert: () => Converted[]): Converted[] {
  try {
    return convert();
  } catch (error) {
    throw error instanceof ConversionError ? error.blame(name, given) : error;
  }
}

/** A member that returns a promise never throws. */
function rejecting(call: () => unknown): unknown {
  try {
    return call();
  } catch (error) {
    return Promise.reject(error);
  }
}

/** onnxruntime-web hangs, and says nothing, when a build is rejected. */
async function logged(build: unknown): Promise<unknown> {
  try {
    return await build;
  } catch (error) {
    console.warn("webnn-py: build() rejected with", error);
    throw error;
  }
}
