// A request that uses the common parts of the compiler.
"use strict";

const source = `
import { join } from "node:path";
import { half } from "./half";
enum Unit { Metre = "m", Foot = "ft" }
interface Box<T> { /** What it holds. */ items: T[]; made?: Date; labels: Record<string, number> }
class Counter { private count = 0; constructor(readonly step: number) {} add(): void { this.count += this.step; } }
/**
 * Measures a box.
 * @param unit How to measure.
 */
export async function measure(box: Partial<Box<string>>, unit: Unit | null, most = 10): Promise<{ size: number }> {
  for (const item of box.items ?? []) if (item.length > most) throw new Error(\`\${join(item)} is long\` as string);
  for (let i = 0; i < most; i++) try { await [i].map((n) => ({ n, ...box })); } catch { break; }
  return { size: unit ? half(most) : new Counter(-1).step };
}
export default ({ pair }: { pair: [string, bigint] }): boolean => /a/.test(pair[0]);
`;
const half = "/** @param {number} [n] */\nexports.half = function (n) { return n / 2; };";

module.exports = { main: "sample.ts", sources: { "sample.ts": source, "half.js": half } };
