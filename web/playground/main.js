// The playground. Only the site's own examples run unasked: a draft or a link waits for Run.

import "../shared/navigation.js";
import { backendMenu } from "../shared/backend.js";
import { find, reveal } from "../shared/dom.js";
import * as tasks from "../shared/tasks.js";
import { loadEditor } from "./editor.js";
import { linkTo, Programs } from "./programs.js";
import { Mistake, runInWorker } from "./runner.js";
import { kernelViews, outputView } from "./views.js";

const CHANGED = { outdated: "The code has changed: press Run" };

const menu = find("#program", HTMLSelectElement);
const deleteButton = find("#delete", HTMLButtonElement);
const link = find("#link", HTMLInputElement);
const outputList = find("#outputs", HTMLElement);
const kernelList = find("#kernels", HTMLElement);
const programs = new Programs(menu);

/** @type {Awaited<ReturnType<typeof loadEditor>> | undefined} */
let editor;

/**
 * @param {string | undefined} code what may be run, if it is still in the editor when its turn comes
 * @param {{asked: boolean}} options
 */
function run(code, { asked }) {
  tasks.run(async (signal) => {
    if (!editor) {
      editor = await loadEditor(find("#code", HTMLElement), { onEdit: keepDraft, onRun: runAsAsked }, signal);
      editor.open(programs.code);
    }
    outputList.replaceChildren();
    kernelList.replaceChildren();
    if (code !== programs.code) {
      await runInWorker(undefined, signal);
      return { outdated: "Press Run to run this code" };
    }
    try {
      editor.checkSyntax(code);
      const { outputs, kernels } = await runInWorker(code, signal);
      outputList.append(...outputs.map(outputView));
      kernelList.append(...kernelViews(kernels));
      if (code !== programs.code) return CHANGED;
      if (asked) reveal(outputList);
      return `Ran ${kernels.length} ${kernels.length === 1 ? "kernel" : "kernels"}`;
    } catch (error) {
      if (error instanceof Mistake && code === programs.code) editor.mark(error);
      throw error;
    }
  });
}

function runAsAsked() {
  run(programs.code, { asked: true });
}

function open() {
  editor?.open(programs.code);
  showControls();
  run(programs.isExample ? programs.code : undefined, { asked: false });
}

function keepDraft() {
  if (editor) find("#unsaved", HTMLElement).hidden = programs.save(editor.code());
  tasks.outdate(CHANGED);
  showControls();
}

function showControls() {
  deleteButton.hidden = !programs.isDraft;
  link.hidden = true;
}

menu.addEventListener("change", open);
addEventListener("hashchange", () => programs.takeLink() && open());
backendMenu.addEventListener("change", tasks.repeat);
find("#run", HTMLElement).addEventListener("click", runAsAsked);
deleteButton.addEventListener("click", () => {
  if (!confirm(`Delete "${menu.value}"?`)) return;
  programs.deleteDraft();
  menu.focus(); // The button is about to be hidden.
  open();
});
find("#share", HTMLElement).addEventListener("click", () => {
  Object.assign(link, { value: linkTo(programs.code), hidden: false });
  link.select();
});
open();
