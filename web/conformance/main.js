// Shows the host's conformance report, or how to make one.

import "../shared/navigation.js";
import { find } from "../shared/dom.js";
import { siteFile, siteSettings } from "../shared/files.js";
import { damaged } from "../shared/problem.js";
import { run } from "../shared/tasks.js";

/** @param {Blob} file */
async function readReport(file) {
  const page = await file.text();
  if (!page.includes("<title>web-platform-tests") || !page.trimEnd().endsWith("</html>")) throw damaged("The report");
  return page;
}

run(async (signal) => {
  const { report } = await siteSettings(signal);
  find("#missing", HTMLElement).hidden = report;
  if (!report) return "No report";
  find("iframe", HTMLIFrameElement).srcdoc = await siteFile("report/report.html", signal, readReport);
  find("#report", HTMLElement).hidden = false;
  return "Showing this site's report";
});
