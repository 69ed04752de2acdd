// The folder that this module was loaded from.

// Not `new URL(".", import.meta.url)`, which bundlers take for a file to copy.
export const home = () => new URL(import.meta.url.replace(/[^/]*([?#].*)?$/, ""));
