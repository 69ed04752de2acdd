// Importing this puts the site's header on the page.

import { element } from "./dom.js";

const PAGES = {
  chat: "Chat",
  video: "Live video",
  classify: "Classify",
  search: "Search",
  playground: "Playground",
  conformance: "Conformance",
  manual: "Manual",
};

const home = new URL("..", import.meta.url).href;
const links = Object.entries(PAGES).map(([folder, title]) => {
  const href = `${home}${folder}/`;
  return element("a", { href, ariaCurrent: location.href.startsWith(href) ? "page" : null }, title);
});
document.body.prepend(
  element("header", {}, element("a", { href: home, className: "brand" }, "webnn-py"), element("nav", {}, ...links)),
);
