// The folder that this module was loaded from.

import { folderUrl } from "./download.js";

// Not `new URL(".", import.meta.url)`, which bundlers take for a file to copy. Some leave import.meta empty.
export const home = () => folderUrl(import.meta.url?.replace(/[^/]*([?#].*)?$/, "") ?? ".");
