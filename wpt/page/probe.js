// Runs in the test's own realm, and observes what the harness does not report: which backend each context
// got, and which cases today's WebNN helpers skipped as unsupported.

{
  const contexts = new Set();

  // A proxy keeps the name and length that idlharness checks.
  ML.prototype.createContext = new Proxy(ML.prototype.createContext, {
    apply: (createContext, ml, given) =>
      Reflect.apply(createContext, ml, given).then((context) => {
        const [options] = given;
        const explicit = options instanceof GPUDevice ? "GPUDevice" : options?.deviceType;
        const asked = options?.accelerated === false ? "cpu" : (explicit ?? "default");
        contexts.add(`${asked} ${context.backendInfo?.backend}`);
        return context;
      }),
  });

  add_result_callback(() => {
    const dropped = typeof testsToSkip === "undefined" ? [] : testsToSkip.map((test) => test.name);
    const observed = { contexts: [...contexts], dropped };
    if (GLOBAL.isWindow()) self.observed = observed;
    else postMessage({ type: "observed", observed });
  });
}
