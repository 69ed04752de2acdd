// Shows the host's conformance report, or how to make one.

import "../shared/navigation.js";
import { find } from "../shared/dom.js";
import { siteFile, siteSettings } from "../shared/files.js";
import { damaged } from "../shared/problem.js";
import { run } from "../shared/tasks.js";

run(async (signal) => {
  const { report } = await siteSettings(signal);
  find("#missing", HTMLElement).hidden = report;
  if (!report) return "No report";
  const page = await (await siteFile("report/report.html", signal)).text();
  if (!page.includes("<title>web-platform-tests") || !page.trimEnd().endsWith("</html>")) throw damaged("The report");
  find("iframe", HTMLIFrameElement).srcdoc = page;
  find("#report", HTMLElement).hidden = false;
  return "Showing this site's report";
});
