// Evaluates WPT's conformance files without running them, to read their graph cases and tolerances.
//
// Standard input: a JSON list of { scripts, built }, where the last script is the test file. Standard
// output: for each, a list of { name, graph } or, given every case's { graph, shapes }, of tolerances.

import { readFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import vm from "node:vm";

function evaluate(scripts) {
  const cases = [];
  const ignore = () => {};
  const harness = { test: ignore, promise_test: ignore, promise_setup: ignore, URLSearchParams };
  const realm = vm.createContext({ ...harness, navigator: { ml: {} }, location: { search: "?cpu" } });
  for (const filename of scripts.slice(0, -1)) vm.runInContext(read(filename), realm, { filename });

  // The helper took (run, tolerance, case) at first, and now takes (cases, run, tolerance).
  const register = (first, second, third) => {
    const [tests, tolerance] = Array.isArray(first) ? [first, third] : [[third], second];
    // `flat` drops the hole that a stray comma leaves, as the helper's own `forEach` does.
    cases.push(...tests.flat().map(({ name, graph }) => ({ name, graph, tolerance })));
  };
  // As a parameter, the name hides the helper even where that is a constant.
  const options = { filename: scripts.at(-1), parsingContext: realm };
  vm.compileFunction(read(options.filename), ["webnn_conformance_test"], options)(register);
  return cases;
}

function read(filename) {
  return readFileSync(filename, "utf8");
}

function spellOut(_, value) {
  if (typeof value === "bigint") return `${value}n`;
  if (Object.is(value, -0)) return "-0";
  if (ArrayBuffer.isView(value)) return [...value];
  return typeof value === "number" && !Number.isFinite(value) ? String(value) : value;
}

/** A graph that did not build has no shapes to compute a tolerance from, and fails whatever that is. */
function toleranceOf({ tolerance }, { graph, shapes }) {
  return shapes && (Object.keys(shapes).length ? tolerance(graph, shapes) : { metricType: "ULP", value: 0 });
}

const answers = (await json(process.stdin)).map(({ scripts, built }) =>
  evaluate(scripts).map((test, index) => (built ? toleranceOf(test, built[index]) : test)),
);
process.stdout.write(JSON.stringify(answers, spellOut));
