// Converts JSON values to the types that a function declares, as compiler.Function.Conversions marks them.
"use strict";

const { ValueError } = require("./job.cjs");
const { isObject, resolve } = require("./json.cjs");

/** @typedef {import("./types").Schema} Schema */

const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?$/i;

/** @param {unknown} value */
function toBigInt(value) {
  const isExact = typeof value === "bigint" || Number.isSafeInteger(value);
  if (isExact || (typeof value === "string" && /^-?\d+$/.test(value))) return BigInt(/** @type {string} */ (value));
  throw new ValueError("is not a bigint: give an integer, with all of its digits");
}

/** @param {any} value */
function toDate(value) {
  const day = ISO_DATE.exec(value)?.[1];
  const date = new Date(value);
  // Date would take 30 February for a day in March.
  if (day && !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day)) return date;
  throw new ValueError('is not a Date: give one in ISO 8601, such as "2026-01-31T09:30:00Z"');
}

/** @param {any} value */
function toURL(value) {
  if (URL.canParse(value)) return new URL(value);
  throw new ValueError('is not a URL: give a whole one, such as "https://example.com/page"');
}

/**
 * Those whose members are not converted.
 * @type {Record<string, (value: any) => unknown>}
 */
const SCALARS = {
  bigint: toBigInt,
  Date: toDate,
  URL: toURL,
  Buffer: (value) => require("./files.cjs").bytesOf(value),
  Uint8Array: (value) => new Uint8Array(require("./files.cjs").arrayBufferOf(value)),
  ArrayBuffer: (value) => require("./files.cjs").arrayBufferOf(value),
  Blob: (value) => require("./files.cjs").fileOf(value),
  File: (value) => require("./files.cjs").fileOf(value),
};

/** @param {unknown} value */
function typesOf(value) {
  if (typeof value === "bigint" || Number.isInteger(value)) return ["integer", "number"];
  return [value === null ? "null" : Array.isArray(value) ? "array" : typeof value];
}

/**
 * @param {Schema} schema
 * @param {string | number} key
 * @returns {Schema}
 */
function memberSchema(schema, key) {
  if (typeof key === "number") return schema.prefixItems?.[key] ?? schema.items ?? {};
  if (Object.hasOwn(schema.properties ?? {}, key)) return schema.properties[key];
  return schema.additionalProperties ?? {};
}

/**
 * @param {any} value
 * @returns {[string | number, unknown][]}
 */
function membersOf(value) {
  return Array.isArray(value) ? [...value.entries()] : isObject(value) ? Object.entries(value) : [];
}

/**
 * Whether a value is meant for one choice of a union. The server has checked it against the union as a whole.
 * @param {unknown} value
 * @param {Schema | false} schema
 * @param {Schema} root
 * @returns {boolean}
 */
function fits(value, schema, root) {
  if (schema === false) return false;
  if (schema.$ref) return fits(value, resolve(root, schema.$ref), root);
  /** @type {{ anyOf?: Schema[], required?: string[], enum?: unknown[] }} */
  const { anyOf, required = [], enum: allowed = schema.const === undefined ? undefined : [schema.const] } = schema;
  return (
    (!schema.type || typesOf(value).some((type) => [schema.type].flat().includes(type))) &&
    (!allowed || allowed.includes(value)) &&
    (!anyOf || anyOf.some((choice) => fits(value, choice, root))) &&
    (!isObject(value) || required.every((key) => Object.hasOwn(value, key))) &&
    membersOf(value).every(([key, member]) => fits(member, memberSchema(schema, key), root))
  );
}

/**
 * Takes the first choice that the value fits and can be converted to.
 * @param {unknown} value
 * @param {Schema[]} choices
 * @param {Schema} root
 */
function convertUnion(value, choices, root) {
  let refusal;
  for (const choice of choices.filter((choice) => fits(value, choice, root))) {
    try {
      return convert(value, choice, root);
    } catch (error) {
      refusal ??= error;
    }
  }
  if (refusal) throw refusal;
  return convert(value, {}, root);
}

/**
 * @param {any} value
 * @param {Schema} schema
 * @param {Schema} root
 * @returns {unknown}
 */
function convert(value, schema, root) {
  const type = schema.javascript;
  if (value === null) return value;
  if (SCALARS[type]) return SCALARS[type](value);
  if (schema.$ref) return convert(value, resolve(root, schema.$ref), root);
  if (schema.anyOf) return convertUnion(value, schema.anyOf, root);
  if (typeof value === "bigint") {
    const limit = `a number holds integers only up to ${Number.MAX_SAFE_INTEGER}`;
    throw new ValueError(`would be rounded, since ${limit}: the tool must declare it as a bigint`);
  }
  if (value === Infinity || value === -Infinity) throw new ValueError("is too large for a number");
  if (typeof value !== "object") return value;

  /** @type {[string | number, any][]} */
  const members = membersOf(value).map(([key, member]) => {
    try {
      return [key, convert(member, memberSchema(schema, key), root)];
    } catch (error) {
      throw ValueError.within(error, key);
    }
  });
  if (!Array.isArray(value)) return type === "Map" ? new Map(members) : Object.fromEntries(members);
  const items = members.map(([, item]) => item);
  return type === "Set" ? new Set(items) : type === "Map" ? new Map(items) : items;
}

module.exports = { convert };
