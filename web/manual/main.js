// The manual: the project's README and docs/, which the site has in text/. `?page=browser` shows docs/browser.md.

import "../shared/navigation.js";
import { find } from "../shared/dom.js";
import { importLibrary, readText, siteFile, siteUrl } from "../shared/files.js";
import { Problem } from "../shared/problem.js";
import { run } from "../shared/tasks.js";

const article = find("article", HTMLElement);
const page = new URLSearchParams(location.search).get("page");
const path = page ? `text/docs/${page}.md` : "text/README.md";

/**
 * Makes a link between Markdown files lead to this page. One into the source code becomes plain text.
 * @param {HTMLAnchorElement} link
 */
function redirect(link) {
  const target = new URL(link.getAttribute("href") ?? "", siteUrl(path));
  if (target.origin !== location.origin) return;
  const name = target.pathname.match(/\/text\/docs\/([\w-]+)\.md$/)?.[1];
  if (name) link.href = `?page=${name}${target.hash}`;
  else if (target.pathname.endsWith("/text/README.md")) link.href = `./${target.hash}`;
  else link.replaceWith(...link.childNodes);
}

/** @param {string} heading becomes the anchor that GitHub gives it */
function anchorOf(heading) {
  return heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");
}

run(async (signal) => {
  if (page && !/^[\w-]+$/.test(page)) throw new Problem(`The manual has no page named ${page}.`, { retry: false });
  const { marked } = await importLibrary("marked.esm.js", signal);
  const markdown = await siteFile(path, signal, readText);
  // Pictures in a parsed document are not fetched until their addresses are right.
  const { body } = new DOMParser().parseFromString(marked.parse(markdown), "text/html");
  for (const picture of body.querySelectorAll("img")) {
    picture.src = new URL(picture.getAttribute("src") ?? "", siteUrl(path)).href;
  }
  for (const link of body.querySelectorAll("a")) redirect(link);
  for (const heading of body.querySelectorAll("h1, h2, h3, h4")) heading.id = anchorOf(heading.textContent);
  article.replaceChildren(...body.childNodes);
  document.title = `${article.querySelector("h1")?.textContent} · Manual`;
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
  return "Ready";
});
