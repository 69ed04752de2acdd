// The front page only shows which backend this browser gets.

import { Demo } from "./shared/demo.js";

new Demo({ load: async (context) => context }).run(async () => "Ready");
