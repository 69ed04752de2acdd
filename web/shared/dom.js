// Finding and making elements. Text always goes in as text.

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function find(selector, type) {
  const found = document.querySelector(selector);
  if (!(found instanceof type)) throw new TypeError(`the page has no ${type.name} at ${selector}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
export function element(tag, properties = {}, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {CanvasRenderingContext2DSettings} [settings]
 */
export function painter(canvas, settings) {
  const context = canvas.getContext("2d", settings);
  if (!context) throw new Error("This browser gave the page no 2D canvas.");
  return context;
}

/**
 * Keeps a menu's choice in the page's address, so that a link or a reload restores it.
 * @param {HTMLSelectElement} menu
 */
export function keepInAddress(menu) {
  const saved = new URLSearchParams(location.search).get(menu.id);
  for (const option of menu.options) if (option.value === saved) option.selected = true;
  menu.addEventListener("change", () => {
    const address = new URL(location.href);
    address.searchParams.set(menu.id, menu.value);
    history.replaceState(null, "", address);
  });
}

/**
 * Calls back with each file that the user picks, or drops anywhere on the page.
 * @param {HTMLInputElement} picker
 * @param {(file: File) => void} receive
 */
export function onFile(picker, receive) {
  picker.addEventListener("change", () => {
    if (picker.files?.[0]) receive(picker.files[0]);
    picker.value = ""; // So that picking the same file again is a change.
  });
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    event.preventDefault();
    if (event.dataTransfer?.files[0]) receive(event.dataTransfer.files[0]);
  });
}

/**
 * Scrolls no further than it takes to show a result, which on a phone may be below the screen.
 * @param {Element} result
 */
export function reveal(result) {
  result.scrollIntoView({ block: "nearest" });
}
