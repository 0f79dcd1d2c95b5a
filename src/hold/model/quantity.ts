/** Kubernetes' resource quantities, such as `3900m`, `1.5Gi` and `1e3`. */
// eslint-disable-next-line no-restricted-imports -- This module imports nothing, so the rest of the library stays unloaded.
import { findSuffix, quantityToScalar } from "@kubernetes/client-node/dist/util.js";

/** The quantity times `scale`. NaN if the text is no quantity, so that every comparison with it is false. */
export function amountOf(quantity: string, scale = 1): number {
  try {
    // The library refuses a fraction before most suffixes, as in 1.5Gi, so it is asked only for the suffix's value.
    const suffix = findSuffix(quantity);
    const digits = quantity.slice(0, quantity.length - suffix.length) || NaN;
    const amount = Number(digits) * Number(quantityToScalar(`1${suffix}`)) * scale;
    // Rounding keeps 3900m equal to 3.9, and 1.1 cores equal to 1100 millicores, which floating point alone would not.
    return Number.isInteger(amount) ? amount : Number(amount.toPrecision(15));
  } catch {
    return NaN;
  }
}
