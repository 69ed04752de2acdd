// What stands behind each ML* object that the page holds.

import type { Bridge } from "./bridge";

export interface Internals {
  interface: string;
  /** The Python that made it. `navigator.ml` outlives any one, and has none. */
  bridge?: Bridge;
  /** Python's number for the object. */
  handle: number;
  attributes: Record<string, unknown>;
}

export const internals = new WeakMap<object, Internals>();

export function isObject(value: unknown): value is Record<PropertyKey, unknown> {
  return (typeof value === "object" && value !== null) || typeof value === "function";
}

export function internalsOf(value: unknown, name: string): Internals | undefined {
  const found = isObject(value) ? internals.get(value) : undefined;
  return found?.interface === name ? found : undefined;
}
