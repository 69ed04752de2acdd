// The menu of programs: the examples, one from a link, and the visitor's drafts.
// An edit to an example or a link starts a new draft, so nothing that the visitor wrote is ever overwritten.

import { element } from "../shared/dom.js";
import { remember, remembered } from "../shared/storage.js";
import { EXAMPLES } from "./examples.js";

const LINKED = "From a link";
const DRAFT = /^Draft (\d+)/;
const CHOICE = "program";

export class Programs {
  #menu;
  #codes = new Map(Object.entries(EXAMPLES));

  /** @param {HTMLSelectElement} menu */
  constructor(menu) {
    this.#menu = menu;
    const stored = remembered();
    const drafts = [...stored].filter(([title]) => DRAFT.test(title)).sort(([a], [b]) => numberOf(a) - numberOf(b));
    for (const [title, code] of drafts) this.#codes.set(title, code);
    this.#list(stored.get(CHOICE));
    this.takeLink();
    menu.addEventListener("change", () => remember(CHOICE, menu.value));
  }

  get code() {
    return this.#codes.get(this.#menu.value) ?? "";
  }

  get isExample() {
    return Object.hasOwn(EXAMPLES, this.#menu.value);
  }

  get isDraft() {
    return DRAFT.test(this.#menu.value);
  }

  /** Chooses the program in the page's address, and returns whether there was one. */
  takeLink() {
    const code = new URLSearchParams(location.hash.slice(1)).get("code");
    if (code === null) return false;
    this.#codes.set(LINKED, code);
    this.#list(LINKED);
    return true;
  }

  /**
   * Returns whether the browser stored it.
   * @param {string} code
   */
  save(code) {
    if (!this.isDraft) {
      const taken = [...this.#codes.keys(), ...remembered().keys()].map(numberOf); // Another tab may have drafts too.
      const title = `Draft ${Math.max(...taken) + 1}: ${this.#menu.value}`;
      this.#codes.set(title, code);
      this.#list(title);
      history.replaceState(null, "", location.pathname + location.search); // A reload now opens the draft.
    }
    this.#codes.set(this.#menu.value, code);
    return remember(this.#menu.value, code) && remember(CHOICE, this.#menu.value);
  }

  deleteDraft() {
    remember(this.#menu.value);
    this.#codes.delete(this.#menu.value);
    this.#list();
  }

  /** @param {string} [chosen] */
  #list(chosen) {
    const options = [...this.#codes.keys()].map((title) => element("option", { selected: title === chosen }, title));
    this.#menu.replaceChildren(...options);
  }
}

/** @param {string} code goes after the "#", which a browser sends to no server */
export function linkTo(code) {
  return new URL(`#${new URLSearchParams({ code })}`, location.origin + location.pathname).href;
}

/** @param {string} title */
const numberOf = (title) => Number(title.match(DRAFT)?.[1] ?? 0);
