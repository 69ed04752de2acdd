// Runs the visitor's program: builds its graph, computes it and times its kernels.

import { arrayType, inputArray } from "./arrays.js";
import { survey } from "./survey.js";

/**
 * @typedef {{name: string, dataType: string, shape: readonly number[], values: import("./arrays.js").Values} &
 *   import("./survey.js").Survey} Output
 * @typedef {MLKernel & {seconds: number}} TimedKernel
 * @typedef {{outputs: Output[], kernels: TimedKernel[]}} Result
 */

const RUNS = 5;
const FILE = "your-code.js";

/**
 * Finds the line of the visitor's code from which an error came.
 * @param {unknown} error
 * @returns {number | undefined}
 */
export function lineOf(error) {
  if (!(error instanceof Error)) return undefined;
  const line = error.stack?.match(`${FILE}:(\\d+)`)?.[1];
  return lineOf(error.cause) ?? (line ? Number(line) : undefined);
}

/**
 * @param {MLContext} context which the caller destroys afterwards, with all that is made here
 * @param {string} code
 * @returns {Promise<Result>}
 */
export async function runProgram(context, code) {
  const { builder, declared } = recordingBuilder(context);
  // biome-ignore lint/security/noGlobalEval: unlike `new Function`, it leaves the code's line numbers as they are.
  const program = await globalThis.eval(`async (builder) => { "use strict"; ${code}\n}\n//# sourceURL=${FILE}`)(
    builder,
  );
  if (!program?.outputs) throw new TypeError("The code must end with `return { outputs, inputs }`.");
  /** @type {Record<string, MLOperand>} */
  const operands = program.outputs;
  const graph = await builder.build(operands);
  /** @type {Record<"inputs" | "outputs", Record<string, MLTensor>>} */
  const { inputs, outputs } = { inputs: {}, outputs: {} };
  const stray = Object.keys(program.inputs ?? {}).find((name) => !declared.has(name));
  if (stray) throw new TypeError(`inputs.${stray} is given, but the graph has no input of that name.`);
  for (const [name, operand] of declared) {
    const values = inputArray(name, operand, program.inputs?.[name]);
    inputs[name] = await createTensor(context, operand);
    context.writeTensor(inputs[name], values);
  }
  for (const [name, operand] of Object.entries(operands)) outputs[name] = await createTensor(context, operand);
  context.dispatch(graph, inputs, outputs);
  const results = Object.entries(outputs).map(async ([name, tensor]) => {
    const { dataType, shape } = tensor;
    const values = new (arrayType(name, dataType))(await context.readTensor(tensor));
    return { name, dataType, shape, values, ...survey(values, shape) };
  });
  return { outputs: await Promise.all(results), kernels: await timeKernels(context, graph, inputs, outputs) };
}

/**
 * Notes the inputs as they are declared, with those that no output turns out to need.
 * @param {MLContext} context
 */
function recordingBuilder(context) {
  const builder = new MLGraphBuilder(context);
  const input = builder.input.bind(builder);
  /** @type {Map<string, MLOperand>} */
  const declared = new Map();
  builder.input = (name, descriptor) => {
    const operand = input(name, descriptor);
    declared.set(name, operand);
    return operand;
  };
  return { builder, declared };
}

/** @type {(context: MLContext, operand: MLOperand) => Promise<MLTensor>} */
function createTensor(context, { dataType, shape }) {
  return context.createTensor({ dataType, shape, readable: true, writable: true });
}

/** @type {(context: MLContext, graph: MLGraph, inputs: MLNamedTensors, outputs: MLNamedTensors) => Promise<TimedKernel[]>} */
async function timeKernels(context, graph, inputs, outputs) {
  /** @type {(readonly number[])[]} */
  const runs = [];
  while (runs.length < RUNS) runs.push(await context.profile(graph, inputs, outputs));
  return graph.inspect().map((kernel, index) => {
    const times = Float64Array.from(runs, (run) => Number(run[index])).sort();
    return { ...kernel, seconds: Number(times[RUNS >> 1]) };
  });
}
