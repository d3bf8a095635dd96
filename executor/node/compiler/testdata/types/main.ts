// /// script
// dependencies = []
// ///
import { Buffer } from "node:buffer";
import type { Readable } from "node:stream";
import { Address, Unit } from "./shared";

interface Page<T> {
  /** What is on it. */
  items: T[];
  next?: string; // Where to go on.
}
type Tree = { name: string; children: Tree[] };
type Dated = { at: Date; earlier?: Dated };
type Shape = { kind: "circle"; radius: number } | { kind: "square"; side: number };
class Point {
  constructor(public x: number) {}
  toJSON() { return [this.x]; }
}
const LIMIT = 20;

/**
 * Takes plain values.
 * @param text - What to say.
 */
export function plain(text: string, n: number | null, flag = true, mode: "a" | "b" = "a", most = LIMIT, any?): void {}
export const lists = (xs: readonly number[], row: [string, number?], by: Record<string, boolean>, ...more: string[]) => 1;
export function converted(id: bigint, at: Date, url: URL, s: Set<Date>, m: Map<string, bigint>, p: Map<number, string>) {}
export function file(data: Buffer): Promise<Uint8Array> { return Promise.resolve(data); }
export async function whole({ city, unit = Unit.Metre }: Pick<Address, "city"> & { unit?: Unit }): Promise<Page<number>> {
  return { items: [] };
}
export function generic<T extends string>(page: Partial<Page<T>>): { a: unknown; b?: Date; c: string | undefined } {}
export function tree(root: Tree, id: string & { brand: "id" }): Point {}
export function union(shape: Shape): boolean {}
export function opaque(point: Point, stream: Readable, done?: () => void) {}
export function callback(f: (n: number) => void) {}
export function dated(d: Dated) {}

const keep = <A extends unknown[], R>(f: (...args: A) => R) => (...args: A) => f(...args);
// Doubles
// a number.
export const wrapped = keep((n: number): number => helper(n));
function helper(n: number): number { return n * 2; }
const contextual: (word: string) => string = (word) => word;
const doubled = [1].map((n) => n * 2);
export { contextual as renamed };
export default function (javascript: string = "javascript") {}
