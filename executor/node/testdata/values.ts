import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { call, CallError, invocationId, progress } from "qilbee";
import { check } from "./lib/check";

type Event = { kind: "note"; at: string } | { kind: "alarm"; at: Date };

/** Adds exactly. */
export function add(a: bigint, b: bigint = 1n): bigint {
  return a + b;
}

export function identity(n: number) {
  return n;
}

export function converted(input: { tags: Set<string>; sizes: Map<string, bigint>; link: URL; events: Event[] }) {
  const { tags, sizes, link, events } = input;
  return [tags.has("a"), typeof sizes.get("x"), link.host, events.map((event) => event.at instanceof Date)];
}

export function joined(separator: string, ...words: string[]) {
  return words.join(separator);
}

export function assorted() {
  function* count() {
    yield 1;
    yield undefined;
  }
  const shared = { a: undefined };
  setInterval(() => {}, 1000);
  const map = new Map<unknown, unknown>([[2 ** 60, new Set([2n ** 70n])], ["__proto__", new Date(0)]]);
  return [map, count(), { toJSON: () => "own" }, shared, shared, new Float32Array([0.5]), 2 ** 60];
}

export async function wrong(how: string): Promise<unknown> {
  const cycle = { inner: [] as unknown[] };
  cycle.inner.push(cycle);
  const kept: unknown[] = [];
  switch (how) {
    case "nan": return { rows: [{ "a b": NaN }] };
    case "cycle": return cycle;
    case "deep": return Array.from({ length: 200 }).reduce((inner) => [inner], []);
    case "endless": return (function* () { for (;;) yield "x".repeat(1000); })();
    case "throw": return check(-1);
    case "quote": throw new Error("bad\n    at input (values.ts:1:1)");
    case "reject": void Promise.reject(new RangeError("unheard")); return 1;
    case "exit": return process.exit(0);
    case "hang": return new Promise(() => {});
    case "write": return writeFileSync("/tool/out", "");
    case "data": return readFileSync(new URL("./t.txt", import.meta.url));
    case "alias": return import("@/k");
    case "required": return require("~/k");
    case "heap": for (;;) kept.push({ at: kept.length, list: new Array(100).fill(0) });
    case "array": for (;;) kept.push(0.5);
  }
}

export function garbage() {
  const kept = Array.from({ length: 40_000 }, () => new Array(100).fill(0));
  for (let i = 0; i < 300_000; i++) kept[i % kept.length] = new Array(100).fill(i);
  return kept.length;
}

export function chatty() {
  progress(1, 2, "half");
  for (let i = 0; i < 300; i++) console.log("x".repeat(999));
  process.on("exit", () => console.error("last"));
}

export async function surroundings() {
  const start = new Date();
  await Promise.all([sleep(20), new Promise((resolve) => setTimeout(resolve, 30))]);
  const child = execFileSync("node", ["-p", "process.version"], { encoding: "utf8" }).trim();
  return [start, Date.now() - +start, start.getHours(), process.env.TOKEN, invocationId(), child === process.version];
}

export async function files(stored: File, bytes: Uint8Array, inline: Buffer) {
  const data = readFileSync("data/rates.csv", "utf8") + readFileSync(new URL("data/rates.csv", import.meta.url));
  const text = `${stored.name} ${await stored.text()} ${bytes.length} ${inline} ${data}`;
  return { stored, bytes, "out.txt": Buffer.from(text), page: new Blob(["%PDF-1"]), "k.pem": Buffer.from("k") };
}

export async function parent() {
  const answers = await Promise.all(Array.from({ length: 300 }, (_, n) => call("echo", { n })));
  const { large, file } = await call("echo", { large: 2n ** 64n, file: new File(["abc"], "a.txt") });
  const failed = await call("broken").catch((error) => error instanceof CallError && [error.message, error.exception]);
  return [answers.every(({ n }, at) => n === at), large + 1n, file.size, failed];
}

export async function fetched(url: string) {
  const options = { headers: { authorization: `Bearer ${process.env.TOKEN}` } };
  const { get } = await import("node:https");
  const older = await new Promise<any>((resolve, reject) => get(url, options, resolve).on("error", reject));
  return `${await older.toArray()} ${await (await fetch(url, options)).text()}`;
}

console.log("a demo");
if (import.meta.url === `file://${process.argv[1]}`) throw new Error("run as a program");
