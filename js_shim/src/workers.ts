// Installs the polyfill in the workers that a page starts, ahead of their own scripts.

/** Wraps the Worker constructor. `options` gives what to pass to each worker's `install`, as JSON allows. */
export function wrapWorkers(options: () => { assets: URL }): void {
  if (typeof Worker === "undefined") return;
  globalThis.Worker = new Proxy(Worker, {
    construct(target, [url, settings], newTarget) {
      const quote = JSON.stringify;
      const own = quote(new URL(url, typeof document === "undefined" ? location.href : document.baseURI));
      const asset = (name: string) => quote(new URL(name, options().assets));
      const install = `install(${quote(options())});`;
      // Static imports run in order and before any message arrives, which `import()` would not.
      const source =
        settings?.type === "module"
          ? `import ${quote(scriptUrl(`import { install } from ${asset("webnn.mjs")}; ${install}`))}; import ${own};`
          : `importScripts(${asset("webnn.js")}); webnnPy.${install} importScripts(${own});`;
      return Reflect.construct(target, [scriptUrl(source), settings], newTarget);
    },
  });
}

function scriptUrl(source: string): string {
  return URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
}
