// service-worker.mjs. It is auto.mjs for realms that forbid import(), so it imports Pyodide's scripts statically.

// The build leaves these two imports as they are, but for their folder: the files are its neighbours in the bundle.
// @ts-expect-error: it has no declarations
import * as emscripten from "pyodide/pyodide.asm.mjs";
// @ts-expect-error: nor has this, under this name
import * as pyodide from "pyodide/pyodide.mjs";
import { home } from "./home";
import { install } from "./index";
import { installation } from "./install";

export * from "./index";

installation(home).useModules({ "pyodide.mjs": pyodide, "pyodide.asm.mjs": emscripten });
install();
