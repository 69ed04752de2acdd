// Stands in for testharnessreport.js: gives the runner `outcomeWithin`, and a worker's page `runInWorker`.

setup({ output: false, explicit_timeout: true });

self.runInWorker = async (scope, script) => {
  const url = new URL(script, location).href;
  const probe = new BroadcastChannel(url);
  self.observe = () =>
    new Promise((resolve) => {
      probe.onmessage = ({ data }) => resolve(data);
      probe.postMessage("observe");
    });
  if (scope === "dedicatedworker") return fetch_tests_from_worker(new Worker(url));
  if (scope === "sharedworker") return fetch_tests_from_worker(new SharedWorker(url));
  const registration = await navigator.serviceWorker.register(url, { type: "module", scope: url });
  // Once it has no registration, the browser ends the worker, and its Python with it.
  self.finish = () => registration.unregister();
  fetch_tests_from_worker(registration.installing);
};

{
  const HARNESS = ["OK", "ERROR", "TIMEOUT", "PRECONDITION_FAILED"];
  const SUBTEST = ["PASS", "FAIL", "TIMEOUT", "NOTRUN", "PRECONDITION_FAILED"];
  const { timeout } = self;
  // A lone surrogate, as some tests put in their names, could not be written as UTF-8.
  const text = (value) => String(value ?? "").toWellFormed();

  const outcome = new Promise((resolve) => {
    add_completion_callback((tests, harness) => {
      const subtests = tests.map((test) => [text(test.name), SUBTEST[test.status], text(test.message)]);
      const result = { status: HARNESS[harness.status], message: text(harness.message), subtests };
      // A rejection in the last subtest is reported as unhandled only some tasks later.
      setTimeout(async () => {
        const observed = result.status === "OK" ? await self.observe() : {}; // or else its realm may not answer
        await self.finish?.();
        resolve(JSON.stringify({ contexts: [], dropped: [], idle: [], ...result, ...observed }));
      }, 20);
    });
  });

  self.outcomeWithin = (milliseconds) => {
    setTimeout(timeout, milliseconds);
    return outcome;
  };
}
