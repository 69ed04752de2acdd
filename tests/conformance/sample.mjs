// Runs the cases of cases.mjs on a CPU context, and prints the answer that harness/engines.py waits for.

import "./webnn/auto.mjs";
import { runCase } from "./case.mjs";
import requests from "./cases.mjs";

async function run() {
  const context = await navigator.ml.createContext({ deviceType: "cpu" });
  const outputs = [];
  for (const request of requests) outputs.push(await runCase(context, request).catch((error) => [String(error)]));
  return { ...context.backendInfo, suspends: "Suspending" in WebAssembly, outputs };
}

const line = `answer ${JSON.stringify(await run().catch((error) => ({ error: `${error}\n${error.stack}` })))}`;
if (globalThis.dump) globalThis.dump(`${line}\n`);
else console.log(line);
