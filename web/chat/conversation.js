// The conversation: what has been said, how it is shown, and keeping it through a reload.

import { element, find } from "../shared/dom.js";
import { keep, kept } from "../shared/kept.js";

/** @typedef {{question: string, reply: number[], text: string, finished: boolean}} Exchange `text` spells `reply` */

const list = find("#turns", HTMLOListElement);

/** @type {Exchange[]} */
export const exchanges = JSON.parse(kept("conversation") ?? "[]");

/** Call it after each change to `exchanges`, which change only at their end. */
export function showConversation() {
  keep("conversation", JSON.stringify(exchanges));
  const following = list.scrollHeight - list.scrollTop - list.clientHeight < 8;
  while (list.children.length > 2 * exchanges.length) list.lastElementChild?.remove();
  for (const [index, { question, text, finished }] of exchanges.entries()) {
    showTurn(2 * index, "user", question);
    showTurn(2 * index + 1, finished ? "assistant" : "assistant unfinished", text);
  }
  if (following) scrollToEnd();
}

export function scrollToEnd() {
  list.scrollTop = list.scrollHeight;
}

/** @type {(index: number, className: string, text: string) => void} */
function showTurn(index, className, text) {
  const view = list.children[index] ?? list.appendChild(element("li"));
  view.className = className;
  if (view.textContent !== text) view.textContent = text; // Otherwise a selection in it would be lost.
}
