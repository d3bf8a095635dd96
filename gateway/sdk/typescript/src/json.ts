// JSON whose integers stay exact. Node 20's JSON cannot read or write a number's own digits,
// so large ones pass through it as strings, behind a random mark that no other text has.
import { randomUUID } from "node:crypto";
import { messageOf, Refused } from "./errors.js";

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Like `JSON.parse`, but an integer that a number cannot hold exactly becomes a `bigint`. */
export function parse(text: string): unknown {
  if (!/(?:^|[\s:,[])-?\d{16}/.test(text)) return JSON.parse(text);
  const mark = randomUUID();
  let inString = false;
  const marked = text.replace(/\\.|"|-?\d[\d.eE+-]*/g, (token) => {
    if (token === '"') inString = !inString;
    const large = !inString && /^-?[1-9]\d{15,}$/.test(token) && !Number.isSafeInteger(Number(token));
    return large ? `"${mark}${token}"` : token;
  });
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value,
  );
}

/** Returns undefined for what is not a JSON object. */
export function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value = parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Like `JSON.stringify`, but it writes a `bigint` as an integer, and refuses values that JSON would lose. */
export function stringify(value: unknown, replace: (value: unknown) => unknown = (same) => same): string {
  let mark = "";
  function replacer(this: Record<string, unknown>, key: string, given: unknown): unknown {
    // A Buffer has already been through its toJSON.
    if (ArrayBuffer.isView(this[key])) throw new TypeError(`"${key}" holds bytes: use LocalFile.fromBytes`);
    const member = replace(given);
    if (typeof member === "number" && !Number.isFinite(member)) throw new TypeError(`"${key}" is ${member}`);
    if (member instanceof Map || member instanceof Set || member instanceof Promise) {
      throw new TypeError(`"${key}" is a ${member.constructor.name}`);
    }
    if (typeof member !== "bigint") return member;
    mark ||= randomUUID();
    return `${mark}${member}`;
  }
  try {
    const text = JSON.stringify(value, replacer) ?? "null";
    return mark ? text.replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1") : text;
  } catch (error) {
    throw new Refused("invalid_request", `the value cannot be written as JSON: ${messageOf(error)}`);
  }
}

/** JavaScript writes 2 ** 60 as 1152921504606847000, which an integer parameter would take as it is written. */
export function exactly(value: unknown): unknown {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? BigInt(value as number) : value;
}
