// WebIDL's conversions from JavaScript values, to the form that bridge/wire.py reads.
// Defaults are left out: Python has them.

import { BufferArgument } from "./buffers";
import { ConversionError } from "./errors";
import { type Field, type IdlType, idl } from "./idl";
import { internals, internalsOf, isObject } from "./objects";

/** A value that stays in JavaScript, and that Python gets a reference to. */
export class Attachment {
  constructor(readonly value: unknown) {}
}

export type Converted = string | number | boolean | Converted[] | BufferArgument | Attachment | object;

const UNSIGNED_MAX = 2 ** 32 - 1;

/** Chooses an overload and converts the arguments. */
export function convertArguments(overloads: Field[][], given: unknown[]): Converted[] {
  const fields = chooseOverload(overloads, given);
  if (!fields) {
    const names = overloads[0]?.filter((field) => field.required).map((field) => field.name);
    throw new ConversionError(`needs ${names?.join(", ")}, but got only ${given.length} of them`);
  }
  return fields.map((field, index) => convert(given[index], field.type, field.name));
}

export function requiredCount(fields: Field[]): number {
  return fields.findLastIndex((field) => field.required) + 1;
}

function chooseOverload(overloads: Field[][], given: unknown[]): Field[] | undefined {
  const possible = overloads.filter((fields) => requiredCount(fields) <= given.length);
  if (overloads.length === 1) return possible[0];
  const count = Math.min(given.length, Math.max(...overloads.map((fields) => fields.length)));
  const rank = (fields: Field[]) => likeness(fields[0]?.type, given[0]);
  return possible.filter((fields) => count <= fields.length).sort((a, b) => rank(b) - rank(a))[0];
}

/** WebNN's overloads differ in their first argument, where a GPUDevice beats a dictionary, and that a string. */
function likeness(type: IdlType | undefined, value: unknown): number {
  if (type === "GPUDevice") return isDevice(value) ? 3 : 0;
  if (typeof type === "string" && type in idl.dictionaries) return isObject(value) || value == null ? 2 : 0.5;
  return 1;
}

/** By its methods, since Node's WebGPU may have no globals, and a device may come from another realm. */
function isDevice(value: unknown): boolean {
  return isObject(value) && "createComputePipeline" in value;
}

function convert(value: unknown, type: IdlType, name: string): Converted {
  if (typeof type !== "string") return convertGeneric(value, type, name);
  switch (type) {
    case "boolean":
      return Boolean(value);
    case "DOMString":
      return toText(value, name);
    case "USVString":
      return toText(value, name).toWellFormed();
    case "unsigned long":
      return toNumber(value, name) >>> 0;
    case "!unsigned long":
      return toInteger(value, name, 0, UNSIGNED_MAX);
    case "!long":
      return toInteger(value, name, -(2 ** 31), 2 ** 31 - 1);
    case "float":
    case "double": {
      const number = toNumber(value, name);
      if (Number.isFinite(type === "float" ? Math.fround(number) : number)) return numeric(number);
      throw new ConversionError(`${name} must be finite, not ${number}`);
    }
    case "AllowSharedBufferSource":
      return new BufferArgument(value, name);
    case "GPUDevice":
      if (isDevice(value)) return new Attachment(value);
      throw new ConversionError(`${name} must be a GPUDevice`);
  }
  const choices = idl.enums[type];
  if (choices) {
    const text = toText(value, name);
    if (choices.includes(text)) return text;
    throw new ConversionError(`${name} must be one of ${choices.join(", ")}, not ${JSON.stringify(text)}`);
  }
  const members = idl.dictionaries[type];
  if (members) return convertDictionary(value, members, name);
  const found = internalsOf(value, type);
  if (!found) throw new ConversionError(`${name} must be an ${type}`);
  return { handle: found.handle };
}

function convertGeneric(value: unknown, [generic, first = "", second = ""]: IdlType[], name: string): Converted {
  const iterate = isObject(value) && generic !== "record" ? value[Symbol.iterator] : undefined;
  const items = (item: IdlType) => {
    if (typeof iterate !== "function") throw new ConversionError(`${name} must be a sequence`);
    const iterator = iterate.call(value);
    const converted: Converted[] = [];
    for (let step = iterator.next(); !step.done; step = iterator.next()) {
      converted.push(convert(step.value, item, `${name}[${converted.length}]`));
    }
    return converted;
  };
  if (generic === "sequence") return items(first);
  if (generic === "record") {
    if (!isObject(value)) throw new ConversionError(`${name} must be an object`);
    const pair = (key: string) => [key.toWellFormed(), convert(value[key], second, `${name}[${JSON.stringify(key)}]`)];
    return { record: Object.keys(value).map(pair) };
  }
  // The three unions: MLDimension, MLNumber, and split's number or sequence. Negating twice is JavaScript's ToNumeric.
  if (second === "DOMString") return convert(value, typeof value === "string" ? second : first, name);
  if (first === "bigint") return numeric(-(-(value as number)));
  return iterate == null ? convert(value, first, name) : items(second[1] ?? "");
}

function convertDictionary(value: unknown, members: Field[], name: string): Converted {
  if (value != null && !isObject(value)) throw new ConversionError(`${name} must be an object`);
  const options = [];
  for (const member of members) {
    const given = value?.[member.name];
    if (given !== undefined) options.push([member.name, convert(given, member.type, member.name)]);
    else if (member.required) throw new ConversionError(`${name} must have a ${member.name}`);
  }
  return { options };
}

/** Converts by a value's own type, for an op set's methods, which have no IDL. Python checks the result. */
export function convertUntyped(value: unknown): Converted {
  if (typeof value === "number" || typeof value === "bigint") return numeric(value);
  if (typeof value === "boolean" || typeof value === "string") return value;
  if (!isObject(value)) throw new ConversionError(`an argument cannot be ${String(value)}`);
  const found = internals.get(value);
  if (found) return { handle: found.handle };
  if (Symbol.iterator in value) return Array.from(value as unknown as Iterable<unknown>, convertUntyped);
  const given = Object.entries(value).filter(([, member]) => member !== undefined);
  return { options: given.map(([name, member]) => [name, convertUntyped(member)]) };
}

/** JSON has no bigint, NaN, infinity or negative zero, and Python would read a large double as an exact integer. */
function numeric(value: number | bigint): Converted {
  if (typeof value === "bigint") return { bigint: value.toString(16) };
  if (Object.is(value, -0)) return { number: "-0" };
  return Number.isSafeInteger(value) ? value : { number: String(value) };
}

function toNumber(value: unknown, name: string): number {
  if (typeof value === "bigint" || typeof value === "symbol") {
    throw new ConversionError(`${name} must be a number, not a ${typeof value}`);
  }
  return +(value as number);
}

function toInteger(value: unknown, name: string, low: number, high: number): number {
  const number = toNumber(value, name);
  if (Math.trunc(number) >= low && Math.trunc(number) <= high) return Math.trunc(number);
  throw new ConversionError(`${name} must be an integer from ${low} to ${high}, not ${number}`);
}

function toText(value: unknown, name: string): string {
  if (typeof value === "symbol") throw new ConversionError(`${name} must be a string, not a symbol`);
  return String(value);
}
