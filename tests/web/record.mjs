// Writes down the builder calls of a playground program, as the graph of a conformance case.

export function record(program) {
  const [inputs, operators] = [{}, []];
  const leaf = (name, descriptor, data) => {
    inputs[name] = { descriptor, data, constant: data !== undefined };
    return name;
  };
  const constant = (type, value) => {
    const name = `constant ${Object.keys(inputs).length}`;
    return typeof type === "string" ? leaf(name, { dataType: type, shape: [] }, value) : leaf(name, type, [...value]);
  };
  const operator = (name, given) => {
    const outputs = `result ${operators.length}`;
    const labelled = given.map((value) => (value.constructor === Object ? { options: value } : { value }));
    operators.push({ name, arguments: labelled, outputs });
    return outputs;
  };
  const builder = new Proxy(
    { input: leaf, constant },
    { get: (own, name) => own[name] ?? ((...given) => operator(name, given)) },
  );

  const { outputs, inputs: feeds } = new Function("builder", program)(builder);
  for (const [name, values] of Object.entries(feeds)) {
    const length = inputs[name].descriptor.shape.reduce((count, size) => count * size, 1);
    inputs[name].data = typeof values === "function" ? Array.from({ length }, (_, index) => values(index)) : values;
  }
  const float32 = { descriptor: { dataType: "float32" } };
  const expectedOutputs = Object.fromEntries(Object.values(outputs).map((name) => [name, float32]));
  return { inputs, operators, expectedOutputs };
}
