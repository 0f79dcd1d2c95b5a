/** Formats a duration with its two largest units, as in `3d4h` or `12m`. A negative duration is `0s`. */
export function age(ms: number): string {
  const seconds = Math.max(0, ms / 1000);
  const amounts = { d: seconds / 86_400, h: (seconds / 3600) % 24, m: (seconds / 60) % 60, s: seconds % 60 };
  const parts = Object.entries(amounts).map(([unit, amount]) => (amount >= 1 ? `${Math.floor(amount)}${unit}` : ""));
  const largest = parts.findIndex(Boolean);
  return largest < 0 ? "0s" : parts.slice(largest, largest + 2).join("");
}
