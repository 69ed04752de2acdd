// The manual: docsify shows the README and docs/, which the site has in text/, with their contents and a search.

import "../shared/navigation.js";
import { importLibrary, readText, siteFile, siteUrl } from "../shared/files.js";
import { Problem } from "../shared/problem.js";
import { run, unlessAborted } from "../shared/tasks.js";

const PAGE = /^\/(README|docs\/[\w-]+)?(\?|$)/;

/**
 * Fetches a page for docsify, as the site fetches everything: with progress, Stop and Retry.
 * @type {(route: string, match: unknown, show: (markdown: string) => void) => void}
 */
function fetchPage(route, _, show) {
  run(async (signal) => {
    if (!PAGE.test(route)) throw new Problem(`The manual has no page named ${route.slice(1)}.`, { retry: false });
    show(await siteFile(`text${route === "/" ? "/README" : route}.md`, signal, readText));
    return "Ready";
  });
}

/** The site has no source code, so a link into that becomes plain text. */
function unlinkSources() {
  for (const link of document.querySelectorAll("article a[href^='#/']")) {
    if (!PAGE.test(link.getAttribute("href")?.slice(1) ?? "")) link.replaceWith(...link.childNodes);
  }
}

Reflect.set(globalThis, "$docsify", {
  basePath: siteUrl("text/"),
  relativePath: true,
  routes: { ".*": fetchPage },
  loadSidebar: "pages.md",
  alias: { "/.*/pages.md": "/pages.md" },
  subMaxLevel: 3,
  auto2top: true,
  noEmoji: true,
  externalLinkTarget: "_self",
  // The index is kept in the browser, so a new version of the manual is searched after this many milliseconds.
  search: { placeholder: "Search the manual", noData: "Nothing found", depth: 3, resultSource: "page", maxAge: 60_000 },
  plugins: [(/** @type {{doneEach(action: () => void): void}} */ hook) => hook.doneEach(unlinkSources)],
});

run(async (signal) => {
  await importLibrary("docsify.js", signal);
  return unlessAborted(new Promise(() => {}), signal); // Docsify now asks for a page, and that task takes over.
});
