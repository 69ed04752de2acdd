// What a player in JavaScript is. Buffers and programs are known by numbers that the caller chooses.
// Calls take effect in their order. Promises never reject: a string is an error message.

/** A step of compiler/routine.py. */
export interface Step {
  operators: string[];
  kernel: number;
  parameters: [offset: number, size: number];
  bindings: [buffer: number, offset: number, size: number][];
  grid: [number, number];
  /** An estimate, in multiply-adds. */
  work?: number;
  /** Whether a GPU's player hands the steps before this one to the device first. */
  submits: boolean;
}

export type Bytes = Uint8Array<ArrayBuffer>;

/** Of a buffer's first bytes. Their number may be rounded up to a multiple of 4. */
export type Copy = [from: number, to: number, size: number];

export interface Player<Code> {
  /** Resolves when the device is lost, or when work that has no other way to report an error fails. */
  failed: Promise<string>;
  /** Makes a buffer of zeros or of a copy of `data`. With no room, it resolves to a message. */
  create(buffer: number, size: number, data?: Bytes): Promise<string | undefined>;
  /**
   * Takes `data` away, and makes of it a buffer that is never written, which lies where any equal one does.
   * Resolves to a number that only equal ones have; or, with no room, to the data.
   */
  share?(buffer: number, data: Bytes): Promise<number | Bytes>;
  /** Copies `data` before it returns, or takes it away if it is the caller's `own`. `offset` is a multiple of 4. */
  write(buffer: number, data: Bytes, offset?: number, own?: boolean): void;
  /** Resolves to nothing if there was no room for the copy. */
  read(buffer: number, size: number): Promise<Bytes | string | undefined>;
  /** Starts to compile one shader, given as JSON, of a program that is yet to be loaded. */
  expect?(shader: string): void;
  /** `steps` is JSON. `buffers` are the routine's scratch and constants. With no room, it resolves to "memory". */
  load(program: number, code: Code, steps: string, parameters: Bytes, buffers: number[]): Promise<string | undefined>;
  /** `tensors` are the inputs followed by the outputs. `only` chooses one step. */
  run(program: number, tensors: number[], only?: number): void;
  /** Like `run`, between copies into and out of buffers that have more room than a run's tensors. */
  runStaged(program: number, tensors: number[], before: Copy[], after: Copy[]): void;
  /** Like `run`, but it takes the application's own buffers too, and an error is the caller's and not a failure. */
  attempt?(program: number, tensors: (number | GPUBuffer)[], only?: number): Promise<string | undefined>;
  /** Copies the start of one buffer to another. Either may be the application's, as in `attempt`. */
  copy?(from: number | GPUBuffer, to: number | GPUBuffer, size: number): Promise<string | undefined>;
  /** Runs a program, and resolves to the seconds that each step took. */
  profile?(program: number, tensors: number[]): Promise<number[]>;
  finished(): Promise<unknown>;
  free(bufferOrProgram: number): void;
  /** Lets go of everything. */
  close(): void;
}
