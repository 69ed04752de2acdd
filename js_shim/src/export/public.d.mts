declare global {
  // Enough to stand alone, and to merge with the full WebGPU types where a project has them.
  interface GPUDevice {
    destroy(): undefined;
  }
  interface GPUBuffer {
    destroy(): undefined;
  }
}

export interface LoadOptions {
  /** With none, a hardware adapter is preferred to the CPU, and the CPU to a software adapter. */
  deviceType?: "cpu" | "gpu" | "npu";
  powerPreference?: "default" | "high-performance" | "low-power";
  /** `false` asks for the CPU. */
  accelerated?: boolean;
  /** The application's own device. `run` then also takes GPUBuffers. */
  device?: GPUDevice;
  /** The address of the export's folder, if its files are not beside index.mjs. */
  baseUrl?: string | URL;
  /** Follows the bytes of the weights. */
  onProgress?: (progress: { loaded: number; total: number }) => void;
  signal?: AbortSignal;
}

type Float16 = typeof globalThis extends { Float16Array: { prototype: infer T } } ? T : never;

/** The array that holds each data type. A Uint16Array holds float16's bits, and a byte two 4-bit values. */
export interface Arrays {
  float32: Float32Array;
  float16: Float16 | Uint16Array;
  int32: Int32Array;
  uint32: Uint32Array;
  int64: BigInt64Array;
  uint64: BigUint64Array;
  int8: Int8Array;
  uint8: Uint8Array;
  int4: Uint8Array;
  uint4: Uint8Array;
}

type Input<Type extends keyof Arrays> = Arrays[Type] | GPUBuffer | (Type extends "uint8" ? Uint8ClampedArray : never);
type DataTypes = Record<string, keyof Arrays>;
type Descriptors<Types, Size> = { readonly [Name in keyof Types]: { dataType: Types[Name]; shape: readonly Size[] } };

interface AnyGraph<In, Out, Size> {
  /** Where it computes, and why there. */
  readonly backendInfo: { backend: "wgsl" | "wasm"; adapter: string; reason: string };
  /** States are in neither of these. */
  readonly inputs: Descriptors<In, Size>;
  readonly outputs: Descriptors<Out, Size>;
  /** The range of each open dimension, with both ends included. */
  readonly dimensions: { readonly [name: string]: { low: number; high: number } };
  /** Has the states begin again, after the runs that have been asked for. */
  reset(): void;
  /** Rejects pending runs and frees everything. The application's own device and buffers are left alone. */
  destroy(): void;
}

/** An export of fixed shapes. */
export interface Graph<In extends DataTypes, Out extends DataTypes, Unused extends string = never>
  extends AnyGraph<In, Out, number> {
  /** The inputs are taken before this returns. An output that is given a GPUBuffer is left there, and not read. */
  run<Kept extends keyof Out = never>(
    inputs: { [Name in keyof In]: Input<In[Name]> } & { [Name in Unused]?: unknown },
    outputs?: { [Name in Kept]: GPUBuffer },
  ): Promise<{ [Name in keyof Out]: Name extends Kept ? GPUBuffer : Arrays[Out[Name]] }>;
}

export interface Tensor<Data> {
  data: Data;
  shape: readonly number[];
}

/** An export that has a range. Its `Open` inputs must say their shapes, and all of its outputs do. */
export interface OpenGraph<In extends DataTypes, Out extends DataTypes, Unused extends string, Open extends keyof In>
  extends AnyGraph<In, Out, number | string> {
  /** The inputs are taken before this returns. An output that is given a GPUBuffer is left there, and not read. */
  run<Kept extends keyof Out = never>(
    inputs: { [Name in keyof In]: Tensor<Input<In[Name]>> | (Name extends Open ? never : Input<In[Name]>) } & {
      [Name in Unused]?: unknown;
    },
    outputs?: { [Name in Kept]: GPUBuffer },
  ): Promise<{ [Name in keyof Out]: Tensor<Name extends Kept ? GPUBuffer : Arrays[Out[Name]]> }>;
}
