// Writes src/generated/idl.json, the table that drives the shim, from @webref/idl and overlay.idl.

import { fileURLToPath } from "node:url";
import { membersOf, namesOf, ofKind } from "./definitions.mjs";
import { write } from "./write.mjs";

const table = (kind, describe) => Object.fromEntries(namesOf(kind).map((name) => [name, describe(name)]));

/** A name, or a generic's name followed by its arguments. [EnforceRange] marks a name with a leading "!". */
function typeOf({ idlType, generic, union, extAttrs }, outer = []) {
  if (union || generic) return [generic || "union", ...idlType.map((inner) => typeOf(inner))];
  const [alias] = ofKind("typedef", idlType);
  const enforced = [...extAttrs, ...outer].some(({ name }) => name === "EnforceRange");
  return alias ? typeOf(alias.idlType) : (enforced ? "!" : "") + idlType;
}

const field = (item, required) => ({ name: item.name, type: typeOf(item.idlType, item.extAttrs), required });

/** In the order that WebIDL reads them: inherited members first, and each dictionary's own by name. */
function dictionary(name) {
  const parent = ofKind("dictionary", name).find((item) => item.inheritance)?.inheritance;
  const own = membersOf("dictionary", name).map((member) => field(member, member.required));
  return [...(parent ? dictionary(parent) : []), ...own.sort((a, b) => (a.name < b.name ? -1 : 1))];
}

function describeInterface(name) {
  const attributes = {};
  const operations = Object.create(null);
  for (const member of membersOf("interface", name)) {
    const promise = member.idlType?.generic === "Promise";
    if (member.type === "attribute") {
      attributes[member.name] = { promise };
    } else {
      const key = member.name || "constructor";
      operations[key] ??= { promise, overloads: [] };
      operations[key].overloads.push(member.arguments.map((argument) => field(argument, !argument.optional)));
    }
  }
  return { attributes, operations: Object.entries(operations) };
}

const interfaces = table("interface", describeInterface);
// Dictionaries that are only returned need no conversion.
const converted = ([name]) => !name.endsWith("Limits");
const idl = {
  enums: table("enum", (name) => ofKind("enum", name).flatMap((item) => item.values.map(({ value }) => value))),
  dictionaries: Object.fromEntries(Object.entries(table("dictionary", dictionary)).filter(converted)),
  interfaces,
};

write(fileURLToPath(new URL("../src/generated/idl.json", import.meta.url)), JSON.stringify(idl));
