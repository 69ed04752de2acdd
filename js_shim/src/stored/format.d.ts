// The stored format, version 2. docs/export.md defines it, and stored/format.py and stored/cases.py write it.

import type { Step } from "../players/player.d.ts";

export interface FileEntry {
  file: string;
  size: number;
  crc32: number;
}

export interface WeightsEntry extends FileEntry {
  /** The bytes at its start that offsets do not count. */
  header?: number;
}

export interface PlanEntry extends FileEntry {
  kind: string;
  needs: Record<string, number>;
}

export interface Manifest<Weights = WeightsEntry | WeightsEntry[]> {
  version: number;
  weights: Weights;
  plans: PlanEntry[];
}

export type Expression = number | string | ["+" | "*" | "//", ...Expression[]];

export interface Condition {
  of: Expression;
  low?: number;
  high?: number;
  excluded?: number[];
}

export interface Port<Size = number | string> {
  name: string;
  dataType: string;
  shape: Size[];
  /** Of an input of one bool: the name that takes its value. */
  flag?: string;
  /** Makes an output the graph's own. A run that leaves it at n, other than 0, fails with the nth of these. */
  errors?: string[];
}

export interface State {
  name: string;
  output: string;
  shape: (number | string)[];
  room: number[];
  size: number;
}

export type Stage = { constants: number[]; scratch: number[]; parameters: string; steps: Step[] } & (
  | { shaders: { code: string; bindings: string[] }[] }
  | { module: string; memoryFlags: number }
);

export type RunStage = Stage & {
  inputs: { name: string; size: number }[];
  outputs: { name: string; size: number }[];
  sizes: Expression[];
  inPlace: string[];
};

export type Run = { conditions: Condition[] } & (RunStage | FileEntry);

export type Case = { conditions: Condition[] } & ({ refusal: string } | { outputs: Port<Expression>[]; runs: Run[] });

interface SetUp {
  unusedInputs: string[];
  weights: { offset: number; size: number }[];
  setup: (Stage & { results: number[] })[];
}

export interface Plan extends SetUp {
  dimensions: { name: string; low: number; high: number }[];
  inputs: Port[];
  outputs: Port[];
  states: State[];
  /** The constants that some run stage takes. */
  kept: number[];
  cases: Case[];
}

/** All that version 1 had. */
export interface PlainPlan extends SetUp {
  inputs: Port<number>[];
  outputs: Port<number>[];
  run: Stage;
}
