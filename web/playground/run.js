// Runs the user's program: builds its graph, computes it and times its kernels.

import { arrayType, inputArray } from "./arrays.js";

/**
 * @typedef {{name: string, dataType: string, shape: readonly number[], values: import("./arrays.js").Values}} Output
 * @typedef {MLKernel & {seconds: number}} TimedKernel
 */

const RUNS = 5;

/**
 * @param {MLContext} context
 * @param {string} code
 * @returns {Promise<{outputs: Output[], kernels: TimedKernel[]}>}
 */
export async function runProgram(context, code) {
  const { builder, declared } = recordingBuilder(context);
  const program = new Function("builder", `"use strict";\n${code}`)(builder);
  if (!program?.outputs) throw new TypeError("The code must end with `return { outputs, inputs }`.");
  /** @type {Record<string, MLOperand>} */
  const operands = program.outputs;
  const graph = await builder.build(operands);
  /** @type {Record<"inputs" | "outputs", Record<string, MLTensor>>} */
  const { inputs, outputs } = { inputs: {}, outputs: {} };
  try {
    for (const [name, operand] of declared) {
      const tensor = await createTensor(context, operand);
      inputs[name] = tensor;
      context.writeTensor(tensor, inputArray(name, operand, program.inputs?.[name]));
    }
    for (const [name, operand] of Object.entries(operands)) outputs[name] = await createTensor(context, operand);
    context.dispatch(graph, inputs, outputs);
    const results = Object.entries(outputs).map(async ([name, tensor]) => {
      const { dataType, shape } = tensor;
      return { name, dataType, shape, values: new (arrayType(name, dataType))(await context.readTensor(tensor)) };
    });
    return { outputs: await Promise.all(results), kernels: await timeKernels(context, graph, inputs, outputs) };
  } finally {
    for (const held of [graph, ...Object.values(inputs), ...Object.values(outputs)]) held.destroy();
  }
}

/**
 * A graph does not list its inputs, so this builder notes them as they are declared.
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
