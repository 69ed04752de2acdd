// Speaks up when a page's own modules do not load, since then nothing else can.
// It is a classic script with no imports, so it has its own copy of status.js's markup for a failure.

{
  const STALL_SECONDS = 30;

  const notice = Object.assign(document.createElement("div"), { id: "trouble" });
  notice.innerHTML = `<div>
    <p id="failure" role="alert">This page did not load. Check your connection, then retry.</p>
    <small id="detail"></small>
  </div>
  <button id="retry" type="button">Retry</button>`;

  /** @param {string} cause is shown unless the modules have run, and so filled the status strip */
  const check = (cause) => {
    const strip = document.getElementById("status");
    if (!strip || strip.hasChildNodes()) return notice.remove();
    strip.dataset.state = "failed";
    notice.querySelector("#detail")?.replaceChildren(cause);
    strip.after(notice);
  };

  // Only a new page tries a failed import again, and it would take a damaged script from the HTTP cache.
  notice.querySelector("#retry")?.addEventListener("click", async () => {
    const scripts = performance.getEntriesByType("resource").filter(({ name }) => name.endsWith(".js"));
    const signal = AbortSignal.timeout(1000 * STALL_SECONDS);
    notice.querySelector("#detail")?.replaceChildren("Trying again.");
    await Promise.allSettled(scripts.map(async ({ name }) => (await fetch(name, { cache: "reload", signal })).blob()));
    location.reload();
  });

  const timer = setTimeout(
    () => check(`Its scripts have not all arrived after ${STALL_SECONDS} seconds.`),
    1000 * STALL_SECONDS,
  );
  // This comes once the modules have run or failed.
  addEventListener("DOMContentLoaded", () => {
    clearTimeout(timer);
    check("One of its scripts is missing or damaged. The browser's console may name it.");
  });
}
