// The playground. It evaluates only what is in its editor, never anything from the page's address.

import { Demo } from "../shared/demo.js";
import { find } from "../shared/dom.js";
import { announce } from "../shared/status.js";
import { EXAMPLES } from "./examples.js";
import { runProgram } from "./run.js";
import { kernelViews, outputView } from "./views.js";

const form = find("#editor", HTMLFormElement);
const editor = find("#code", HTMLTextAreaElement);
const examples = find("#example", HTMLSelectElement);
const outputList = find("#outputs", HTMLElement);
const kernelList = find("#kernels", HTMLElement);
const demo = new Demo({ load: async (context) => context });

function run() {
  demo.run(async (context) => {
    outputList.replaceChildren();
    kernelList.replaceChildren();
    await announce("Compiling and running");
    const { outputs, kernels } = await runProgram(context, editor.value);
    outputList.append(...outputs.map(outputView));
    kernelList.append(...kernelViews(kernels));
    return `Ran ${kernels.length} ${kernels.length === 1 ? "kernel" : "kernels"}`;
  });
}

function openExample() {
  editor.value = EXAMPLES[examples.value] ?? "";
  run();
}

examples.append(...Object.keys(EXAMPLES).map((title) => new Option(title)));
examples.addEventListener("change", openExample);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  run();
});
editor.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});
openExample();
