// Runs in the test's own realm, and observes what the harness does not report: which backend each context
// got, which cases today's WebNN helpers skipped as unsupported, and which interop tests gave up without a word.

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

  let exported = false;
  MLContext.prototype.exportToGPU = new Proxy(MLContext.prototype.exportToGPU, {
    apply(...call) {
      exported = true;
      return Reflect.apply(...call);
    },
  });

  const idle = [];
  add_result_callback(({ name }) => {
    if (name.startsWith("interop") && contexts.has("gpu wgsl") && !exported) idle.push(name);
    exported = false;
  });

  // The harness misses a rejection in its last subtest, and the runner hears only of a Window's and its own workers'.
  let uncaught;
  addEventListener("unhandledrejection", ({ reason }) => {
    uncaught ??= String(reason);
  });

  self.observe = () => {
    const dropped = typeof testsToSkip === "undefined" ? [] : testsToSkip.map((test) => test.name);
    return { contexts: [...contexts], dropped, idle, uncaught };
  };
  if (!GLOBAL.isWindow()) {
    const page = new BroadcastChannel(location.href);
    page.onmessage = () => page.postMessage(observe());
  }
}
