// What stands behind each ML* object that the page holds.

export interface Internals {
  interface: string;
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
