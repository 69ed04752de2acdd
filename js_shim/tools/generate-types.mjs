// The package's type declarations: src/options.ts as it stands, and the WebNN globals translated from the IDL.

import { readFileSync } from "node:fs";
import { membersOf, namesOf, ofKind } from "./definitions.mjs";

const BUILT_IN = {
  AllowSharedBufferSource: "ArrayBufferLike | ArrayBufferView",
  DOMString: "string",
  USVString: "string",
  undefined: "void",
};

const typeOf = (type) => bareTypeOf(type) + (type.nullable ? " | null" : "");

function bareTypeOf({ idlType, generic, union }) {
  if (union) return idlType.map(typeOf).join(" | ");
  if (!generic) return /\b(long|short|float|double)$/.test(idlType) ? "number" : (BUILT_IN[idlType] ?? idlType);
  const inner = idlType.map(typeOf).join(", ");
  return `${{ sequence: "ReadonlyArray", FrozenArray: "ReadonlyArray", record: "Record" }[generic] ?? generic}<${inner}>`;
}

const field = ({ name, idlType }, required) => `${name}${required ? "" : "?"}: ${typeOf(idlType)}`;
const parameters = (member) => member.arguments.map((argument) => field(argument, !argument.optional)).join(", ");
const block = (head, lines) => [`${head} {`, ...lines.map((line) => `  ${line};`), "}"];

function enumeration(name) {
  const values = ofKind("enum", name).flatMap((item) => item.values.map(({ value }) => `"${value}"`));
  return `type ${name} = ${values.join(" | ")};`;
}

/** Only a program that names dimensions can meet a name in a shape, so it says so, and no other needs casts. */
function alias({ name, idlType }) {
  if (name !== "MLOperandShape") return `type ${name} = ${typeOf(idlType)};`;
  return `type ${name} = MLProposals extends { dynamicShapes: true } ? ${typeOf(idlType)} : ReadonlyArray<number>;`;
}

function dictionary(name) {
  const parent = ofKind("dictionary", name).find((item) => item.inheritance)?.inheritance;
  const members = membersOf("dictionary", name).map((member) => field(member, member.required));
  return block(`interface ${name}${parent ? ` extends ${parent}` : ""}`, members);
}

function interfaceAndConstructor(name) {
  const members = (type) => membersOf("interface", name).filter((member) => member.type === type);
  const constructors = members("constructor").map((member) => `new (${parameters(member)}): ${name}`);
  return [
    ...block(`interface ${name}`, [
      ...members("attribute").map((member) => `readonly ${field(member, true)}`),
      ...members("operation").map((member) => `${member.name}(${parameters(member)}): ${typeOf(member.idlType)}`),
    ]),
    // `instanceof` needs a construct signature; an abstract one allows it without allowing `new`.
    `var ${name}: ${constructors.length ? `{ ${constructors.join("; ")} }` : `abstract new () => ${name}`};`,
  ];
}

function mixin({ target, includes }) {
  const members = membersOf("interface mixin", includes).map((member) => `readonly ${field(member, true)}`);
  return block(`interface ${target}`, members);
}

const globals = [
  // Enough to stand alone, and to merge with the full WebGPU types where a project has them.
  ...["GPUDevice", "GPUBuffer"].flatMap((name) => block(`interface ${name}`, ["destroy(): undefined"])),
  "interface MLProposals {}",
  ...ofKind("typedef").map(alias),
  ...namesOf("enum").map(enumeration),
  ...namesOf("dictionary").flatMap(dictionary),
  ...namesOf("interface").flatMap(interfaceAndConstructor),
  ...ofKind("includes").flatMap(mixin),
];

export const declarations = `${readFileSync(new URL("../src/options.ts", import.meta.url), "utf8")}
export declare const install: Polyfill["install"];
export declare const preload: Polyfill["preload"];

declare global {
  /** Defined by the script tag. */
  var webnnPy: Polyfill;
${globals.map((line) => `  ${line}`).join("\n")}
}
`;
