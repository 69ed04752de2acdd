// Stands in for testharnessreport.js: gives the runner `outcomeWithin`, and a worker's page `runInWorker`.

setup({ output: false, explicit_timeout: true });

self.observed = { contexts: [], dropped: [] };

self.runInWorker = (url) => {
  const worker = new Worker(url);
  worker.addEventListener("message", ({ data }) => {
    if (data.type === "observed") self.observed = data.observed;
  });
  fetch_tests_from_worker(worker);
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
      setTimeout(() => resolve(JSON.stringify({ ...result, ...self.observed })), 20);
    });
  });

  self.outcomeWithin = (milliseconds) => {
    setTimeout(timeout, milliseconds);
    return outcome;
  };
}
