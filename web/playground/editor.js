// The editor, which is Ace. Acorn finds the line of a syntax error, since browsers do not tell it.

import { importLibrary } from "../shared/files.js";
import { Mistake } from "./runner.js";

const AS_A_BODY = {
  ecmaVersion: "latest",
  allowReturnOutsideFunction: true,
  allowAwaitOutsideFunction: true,
  strict: true,
};

/**
 * @param {HTMLElement} place
 * @param {{onEdit: () => void, onRun: () => void}} listeners
 * @param {AbortSignal} signal
 */
export async function loadEditor(place, { onEdit, onRun }, signal) {
  const { parse } = await importLibrary("acorn.mjs", signal);
  await importLibrary("ace.js", signal);
  const ace = Reflect.get(globalThis, "ace").edit(place, {
    mode: "ace/mode/javascript",
    theme: "ace/theme/tomorrow_night_eighties",
    useWorker: false,
    tabSize: 2,
    fontSize: 13,
    minLines: 16,
    maxLines: 32,
    wrap: true,
    showPrintMargin: false,
    showFoldWidgets: false,
    enableKeyboardAccessibility: true, // Escape leaves the editor, so that Tab is no trap.
    textInputAriaLabel: "Code",
  });
  ace.renderer.setScrollMargin(8, 8);
  ace.commands.removeCommands(["showSettingsMenu", "modeSelect"]); // The site has one theme and one mode.
  ace.commands.addCommand({
    name: "run",
    bindKey: { win: "Ctrl-Enter", mac: "Command-Enter|Ctrl-Enter" },
    exec: onRun,
  });
  let opening = false;
  ace.on("change", () => {
    ace.session.clearAnnotations();
    if (!opening) onEdit();
  });

  return {
    /** @returns {string} */
    code: () => ace.getValue(),

    /** @param {string} code */
    open(code) {
      opening = true;
      ace.session.setValue(code);
      opening = false;
    },

    /** @param {string} code */
    checkSyntax(code) {
      try {
        parse(code, AS_A_BODY);
      } catch (error) {
        const { message, loc } = /** @type {SyntaxError & {loc: {line: number}}} */ (error);
        throw new Mistake({ message: message.replace(/ \(\d+:\d+\)$/, ""), line: loc.line });
      }
    },

    /** @param {Mistake} mistake */
    mark({ line, message }) {
      if (!line) return;
      ace.session.setAnnotations([{ row: line - 1, text: message, type: "error" }]);
      ace.scrollToLine(line - 1, true);
    },
  };
}
