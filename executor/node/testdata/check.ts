interface Unused {
  lines: "that the compiler removes";
}

class NegativeError extends RangeError {}

export function check(n: number): number {
  if (n < 0) throw new NegativeError("below zero", { cause: "a test" });
  return n;
}
