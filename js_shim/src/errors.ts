// The errors that reach the page.

/** A refused argument, as opposed to an error from the page's own getter, which must pass through as it is. */
export class ConversionError extends Error {
  /** Returns the TypeError for the page, titled as Python titles its own. */
  blame(operation: string, given: unknown[]): TypeError {
    return new TypeError(`${labelOf(given.at(-1))}${operation}: ${this.message}`);
  }
}

/** Reads no getter: the page must not see its options read twice. */
function labelOf(options: unknown): string {
  const label: unknown = Object.getOwnPropertyDescriptor(Object(options), "label")?.value;
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`;
  return typeof label === "string" && label ? `[${label.replace(/[\p{Cc}\p{Bidi_Control}]/gu, escaped)}] ` : "";
}

export function errorFromPython(name: string, message: string): Error {
  return name === "TypeError" ? new TypeError(message) : new DOMException(message, name);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
