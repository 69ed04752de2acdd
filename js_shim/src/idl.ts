// The table that tools/generate-idl.mjs makes of the IDL.

import table from "./generated/idl.json";

/** A name, or a generic's name followed by its arguments. A leading "!" stands for [EnforceRange]. */
export type IdlType = string | [string, ...IdlType[]];

export interface Field {
  name: string;
  type: IdlType;
  required: boolean;
}

export interface Operation {
  promise: boolean;
  overloads: Field[][];
}

export interface Interface {
  attributes: Record<string, { promise: boolean }>;
  operations: [string, Operation][];
}

export const idl = table as unknown as {
  enums: Record<string, string[]>;
  dictionaries: Record<string, Field[]>;
  interfaces: Record<string, Interface>;
};
