import { setMaxListeners } from "node:events";

/**
 * Returns a controller that also aborts when `parent` does. Unlike `AbortSignal.any` on Node 20, it leaks nothing on
 * the parent.
 */
export function childController(parent: AbortSignal): AbortController {
  const child = new AbortController();
  setMaxListeners(0, parent, child.signal);
  const abort = (): void => {
    child.abort();
  };
  if (parent.aborted) abort();
  else parent.addEventListener("abort", abort, { signal: child.signal });
  return child;
}
