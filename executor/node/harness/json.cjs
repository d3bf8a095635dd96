// Reads JSON without rounding an integer.
"use strict";

/** Text without this has no number that needs care. */
const MAY_BE_LARGE = /(?<![\d.])\d{16}|\d[eE]\+?\d{3}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const INTEGER = /^(-?\d+)(?:\.0+)?$/;

/**
 * An integer beyond Number.MAX_SAFE_INTEGER becomes a bigint. hasLarge says whether the value has one of those,
 * or a number that has overflowed to Infinity.
 * @param {string} text
 * @returns {{ value: any, hasLarge: boolean }}
 */
function parse(text) {
  if (!MAY_BE_LARGE.test(text)) return { value: JSON.parse(text), hasLarge: false };
  // Node.js 20 does not show a reviver a number's digits, so they pass through as a marked string.
  const mark = require("node:crypto").randomUUID();
  let hasLarge = false;
  const marked = text.replace(STRING_OR_NUMBER, (token) => {
    if (token.startsWith('"') || Math.abs(Number(token)) <= Number.MAX_SAFE_INTEGER) return token;
    const digits = INTEGER.exec(token)?.[1];
    hasLarge ||= digits !== undefined || !Number.isFinite(Number(token));
    return digits === undefined ? token : `"${mark}${digits}"`;
  });
  /** @type {(key: string, value: unknown) => unknown} */
  const revive = (_key, value) =>
    typeof value === "string" && value.startsWith(mark) ? BigInt(value.slice(mark.length)) : value;
  return { value: hasLarge ? JSON.parse(marked, revive) : JSON.parse(text), hasLarge };
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Follows a reference within a schema.
 * @param {import("./types").Schema} root
 * @param {string} reference
 * @returns {import("./types").Schema}
 */
function resolve(root, reference) {
  const keys = reference.split("/").slice(1);
  return keys.reduce((schema, key) => schema?.[key.replaceAll("~1", "/").replaceAll("~0", "~")], root) ?? {};
}

module.exports = { isObject, parse, resolve };
