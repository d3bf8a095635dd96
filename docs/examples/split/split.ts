/**
 * Splits an amount into shares that differ by at most a cent.
 * @param cents The amount.
 * @param people How many share it.
 */
export function split(cents: number, people: number): number[] {
  if (people < 1) throw new RangeError("nobody shares it");
  const share = Math.floor(cents / people);
  return Array.from({ length: people }, (_, at) => share + (at < cents % people ? 1 : 0));
}
