// Runs an export with relaxed SIMD, if the engine has it, and without. Prints the answer that harness/engines.py waits for.

import { load } from "./export/index.mjs";

async function run() {
  const given = await (await fetch("inputs.json")).json();
  const inputs = Object.fromEntries(Object.entries(given).map(([name, values]) => [name, Int32Array.from(values)]));
  const graph = await load({ deviceType: "cpu" });
  const outputs = Object.entries(await graph.run(inputs)).map(([name, values]) => [name, Array.from(values)]);
  graph.destroy();
  return { adapter: graph.backendInfo.adapter, outputs: Object.fromEntries(outputs) };
}

async function bothWays() {
  const first = await run();
  const { validate } = WebAssembly;
  WebAssembly.validate = (bytes) => !bytes.includes(0x81) && validate(bytes); // the opcode that stands for relaxed SIMD
  return [first, await run()];
}

const line = `answer ${JSON.stringify(await bothWays().catch((error) => `${error}\n${error.stack}`))}`;
if (globalThis.dump) globalThis.dump(`${line}\n`);
else console.log(line);
