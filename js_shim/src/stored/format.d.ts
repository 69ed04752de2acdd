// The stored format, version 1. docs/export.md defines it, and stored/format.py writes it.

import type { Step } from "../players/player.d.ts";

export interface FileEntry {
  file: string;
  size: number;
  crc32: number;
}

export interface PlanEntry extends FileEntry {
  kind: string;
  needs: Record<string, number>;
}

export interface Manifest {
  version: number;
  weights: FileEntry;
  plans: PlanEntry[];
}

export interface Port {
  name: string;
  dataType: string;
  shape: number[];
  /** Makes an output the graph's own. A run that leaves it at n, other than 0, fails with the nth of these. */
  errors?: string[];
}

export type Stage = { constants: number[]; scratch: number[]; parameters: string; steps: Step[] } & (
  | { shaders: { code: string; bindings: string[] }[] }
  | { module: string; memoryFlags: number }
);

export interface Plan {
  inputs: Port[];
  unusedInputs: string[];
  outputs: Port[];
  weights: { offset: number; size: number }[];
  setup: (Stage & { results: number[] })[];
  run: Stage;
}
