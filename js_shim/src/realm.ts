// What kind of place this is.

type Process = { versions?: { node?: string }; browser?: boolean };
type Policy = { features(): string[]; allowsFeature(name: string): boolean };

/** Node's `process`, if there is one. An Electron renderer may have it too. */
export function nodeProcess(): Process | undefined {
  const { process } = globalThis as { process?: Process };
  return process?.versions?.node ? process : undefined;
}

/** Node, Deno or Bun. Only a browser's realms have `isSecureContext`, and jsdom's do not. */
export function outsideBrowser(): boolean {
  return Boolean(nodeProcess()) && !("isSecureContext" in globalThis);
}

export function inServiceWorker(): boolean {
  return "ServiceWorkerGlobalScope" in globalThis;
}

/** A browser shows the policy only for a feature that it knows, and only to a document. */
export function checkPermission(): void {
  const { permissionsPolicy, featurePolicy } = (globalThis.document ?? {}) as unknown as Record<string, Policy>;
  const policy = permissionsPolicy ?? featurePolicy;
  if (policy?.features().includes("webnn") && !policy.allowsFeature("webnn")) {
    throw new DOMException('the permissions policy does not allow "webnn" in this document', "SecurityError");
  }
}
