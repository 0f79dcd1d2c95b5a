/** Kubernetes' resource quantities, such as `3900m`, `1.5Gi` and `1e3`. */
const QUANTITY = /^([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?:([KMGTPE])i|([numkMGTPE]))?$/;
const BINARY_PREFIXES = " KMGTPE";
const DECIMAL_PREFIXES = "num kMGTPE";

/** NaN if the text is no quantity, so that every comparison with it is false. */
export function amountOf(quantity: string): number {
  const [, digits, binary = " ", decimal = " "] = QUANTITY.exec(quantity) ?? [];
  const amount = Number(digits) * 1024 ** BINARY_PREFIXES.indexOf(binary);
  const power = DECIMAL_PREFIXES.indexOf(decimal) - DECIMAL_PREFIXES.indexOf(" ");
  // Dividing keeps 3900m equal to 3.9, which multiplying by 0.001 would not.
  return power < 0 ? amount / 1000 ** -power : amount * 1000 ** power;
}
