// Keeps the visitor's text through a reload. Each tab has its own, so none overwrites another's.

import { element } from "./dom.js";
import { strip } from "./status.js";
import { thisTab } from "./storage.js";

const warning = element("p", { id: "unsaved", className: "warning", role: "status", hidden: true });
warning.append("This browser will not store your text, so a reload would lose it.");
strip.after(warning);

/** @type {Set<string>} */
const refused = new Set();

/** @param {string} name */
export const kept = (name) => thisTab.get(`${location.pathname} ${name}`);

/** @type {(name: string, text: string) => void} */
export function keep(name, text) {
  if (thisTab.set(`${location.pathname} ${name}`, text)) refused.delete(name);
  else refused.add(name);
  warning.hidden = !refused.size;
}

/** @param {HTMLInputElement | HTMLTextAreaElement} field */
export function keepField(field) {
  field.value = kept(field.id) ?? field.value;
  field.addEventListener("input", () => keep(field.id, field.value));
}
