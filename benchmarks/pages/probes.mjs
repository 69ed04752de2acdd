// What the benchmarks ask of a page.

export async function describeAdapter() {
  const { vendor, architecture, description } = (await navigator.gpu.requestAdapter()).info;
  return description || `${vendor} ${architecture}`;
}

/** Resolves to the longest time, in milliseconds, for which no timer could fire while `work` ran. */
export async function longestStall(work) {
  let last = performance.now();
  let longest = 0;
  const tick = () => {
    const now = performance.now();
    longest = Math.max(longest, now - last);
    last = now;
  };
  const timer = setInterval(tick);
  await work();
  tick();
  clearInterval(timer);
  return longest;
}
