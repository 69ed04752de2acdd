// The parsed IDL: the specification's, from @webref/idl, and then overlay.idl.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { parse } from "webidl2";

const files = [
  createRequire(import.meta.url).resolve("@webref/idl/webnn.idl"),
  new URL("../overlay.idl", import.meta.url),
];
const [specified, overlay] = files.map((file) => parse(readFileSync(file, "utf8")));
const definitions = [...specified, ...overlay];

const keysOf = (item) => (item.members ?? []).map((member) => `${item.name}.${member.name}`);
const overlaid = new Set(overlay.flatMap(keysOf));
const isReplaced = (item, member) => specified.includes(item) && overlaid.has(`${item.name}.${member.name}`);

export const ofKind = (kind, name) => definitions.filter((item) => item.type === kind && (!name || item.name === name));
export const namesOf = (kind) => [...new Set(ofKind(kind).map((item) => item.name))];
export const membersOf = (kind, name) =>
  ofKind(kind, name).flatMap((item) => item.members.filter((member) => !isReplaced(item, member)));
