// Shows the host's conformance report, or how to make one.

import { Demo } from "../shared/demo.js";
import { find } from "../shared/dom.js";
import { siteSettings, siteUrl } from "../shared/files.js";

const { report } = await siteSettings();
if (report) find("iframe", HTMLIFrameElement).src = siteUrl("report/report.html");
find(report ? "#report" : "#missing", HTMLElement).hidden = false;

new Demo({ load: async (context) => context }).run(async () => "Ready");
