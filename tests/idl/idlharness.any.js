// META: global=window,dedicatedworker
// META: script=/resources/WebIDLParser.js
// META: script=/resources/idlharness.js
// META: timeout=long

idl_test(["webnn"], ["html", "webidl", "webgpu"], async (idl) => {
  const descriptor = { dataType: "float32", shape: [2] };
  self.context = await navigator.ml.createContext({ deviceType: "gpu" });
  self.tensor = await context.createTensor(descriptor);
  self.builder = new MLGraphBuilder(context);
  self.operand = builder.relu(builder.input("x", descriptor));
  self.graph = await builder.build({ operand });
  idl.add_objects({
    [GLOBAL.isWindow() ? "Navigator" : "WorkerNavigator"]: ["navigator"],
    ML: ["navigator.ml"],
    MLContext: ["context"],
    MLGraph: ["graph"],
    MLGraphBuilder: ["builder"],
    MLOperand: ["operand"],
    MLTensor: ["tensor"],
  });
});
