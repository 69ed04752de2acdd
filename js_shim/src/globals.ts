// Puts `navigator.ml` and the interfaces into the realm, as WebIDL would have them.

import type { Interfaces } from "./interfaces";

interface NativeML {
  createContext(...given: unknown[]): Promise<{ destroy?(): void }>;
}

function defineGlobal(name: string, value: unknown): void {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true });
}

export function expose({ constructors, ml }: Interfaces): void {
  for (const [name, value] of Object.entries(constructors)) defineGlobal(name, value);
  // onnxruntime-web evaluates `instanceof GPUDevice` even where there is no WebGPU.
  if (!("GPUDevice" in globalThis)) defineGlobal("GPUDevice", class GPUDevice {});
  if (!globalThis.navigator) defineGlobal("navigator", {});
  const { navigator } = globalThis;
  const prototype = Object.getPrototypeOf(navigator);
  const holder = {
    get ml(): object {
      if ((this as unknown) !== navigator) throw new TypeError("ml belongs to the navigator");
      return ml;
    },
  };
  Object.defineProperties(
    prototype === Object.prototype ? navigator : prototype,
    Object.getOwnPropertyDescriptors(holder),
  );
}

export function nativeML(): NativeML | undefined {
  return (globalThis.navigator as { ml?: NativeML } | undefined)?.ml;
}

/** Calls `replace` if the browser's own WebNN cannot make a context. Calls made meanwhile wait for the answer. */
export function replaceIfBroken(native: NativeML, replace: () => void): Promise<void> {
  const createContext = native.createContext;
  const probe = (async () => (await createContext.call(native)).destroy?.())().then(() => {
    native.createContext = createContext;
  }, replace);
  native.createContext = (...given) => probe.then(() => (nativeML() as NativeML).createContext(...given));
  return probe;
}
