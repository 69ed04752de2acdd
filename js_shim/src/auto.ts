// auto.mjs. Importing it installs the polyfill.

import { install } from "./index";

export * from "./index";

install();
