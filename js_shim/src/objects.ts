// What stands behind each ML* object that the page holds.

/** The way to the Python that made an object. `values` are a call's converted arguments. */
export interface Maker {
  call(handle: number, name: string, values: unknown[], wrapper?: object): unknown;
  begin(handle: number, name: string, values: unknown[]): Promise<unknown>;
  refresh(handle: number, name: string, attributes: Internals["attributes"]): void;
}

export interface Internals {
  interface: string;
  /** `navigator.ml` outlives any one Python, and has none. */
  bridge?: Maker;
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
