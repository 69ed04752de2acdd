// The menu of programs: the examples, one from a link, and the visitor's drafts.
// An edit to an example, a link, or a draft that another tab has changed starts a new draft, so nothing is overwritten.

import { element } from "../shared/dom.js";
import { lasting, thisTab } from "../shared/storage.js";
import { EXAMPLES } from "./examples.js";

const LINKED = "From a link";
const DRAFT = /^Draft (\d+): /;
const CHOICE = "program";

export class Programs {
  #menu;
  #codes = new Map(Object.entries(EXAMPLES));
  /** What the browser had stored when this tab last read or wrote it. */
  #stored = lasting.all();

  /** @param {HTMLSelectElement} menu */
  constructor(menu) {
    this.#menu = menu;
    const drafts = [...this.#stored].filter(([title]) => DRAFT.test(title));
    drafts.sort(([a], [b]) => numberOf(a) - numberOf(b));
    for (const [title, code] of drafts) this.#codes.set(title, code);
    this.#list(thisTab.get(CHOICE) ?? lasting.get(CHOICE));
    thisTab.set(CHOICE, menu.value);
    this.takeLink();
    menu.addEventListener("change", () => this.#keepChoice());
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
    if (!this.isDraft || this.#changedElsewhere()) {
      const taken = [...this.#codes.keys(), ...lasting.all().keys()].map(numberOf); // Another tab may have drafts too.
      const title = `Draft ${Math.max(...taken) + 1}: ${this.#menu.value.replace(DRAFT, "")}`;
      this.#codes.set(title, code);
      this.#list(title);
    }
    const title = this.#menu.value;
    this.#codes.set(title, code);
    this.#keepChoice();
    const saved = lasting.set(title, code);
    if (saved) this.#stored.set(title, code);
    return saved;
  }

  deleteDraft() {
    if (!this.#changedElsewhere()) lasting.set(this.#menu.value);
    this.#codes.delete(this.#menu.value);
    this.#list();
    this.#keepChoice();
  }

  #changedElsewhere() {
    return lasting.get(this.#menu.value) !== this.#stored.get(this.#menu.value);
  }

  /** Sees that a reload opens this program, and that a new tab does too unless it is a link's. */
  #keepChoice() {
    const title = this.#menu.value;
    for (const store of [thisTab, lasting]) store.set(CHOICE, title);
    const hash = title === LINKED ? hashOf(this.code) : "";
    if (hash !== location.hash) history.replaceState(null, "", location.pathname + location.search + hash);
  }

  /** @param {string} [chosen] */
  #list(chosen) {
    const options = [...this.#codes.keys()].map((title) => element("option", { selected: title === chosen }, title));
    this.#menu.replaceChildren(...options);
  }
}

/** @param {string} code */
export const linkTo = (code) => location.origin + location.pathname + hashOf(code);

/** @param {string} code goes after the "#", which a browser sends to no server */
const hashOf = (code) => `#${new URLSearchParams({ code })}`;

/** @param {string} title */
const numberOf = (title) => Number(title.match(DRAFT)?.[1] ?? 0);
