// Rewrites a framework's schema, which is usually of draft 7, as one that the server's validator takes.
// The framework still checks whatever this leaves out.
"use strict";

const { isObject, resolve } = require("./json.cjs");

/** @typedef {import("./types").Schema} Schema */

const SUBSCHEMA = ["items", "additionalProperties", "propertyNames", "contains"];
const SUBSCHEMA_LISTS = ["anyOf", "allOf", "prefixItems"];
/** Titles only repeat names, and the others refer to what inlining removes. */
const DROPPED = ["$schema", "$id", "$defs", "$ref", "definitions", "discriminator", "title"];

/**
 * Has the keywords of draft 2020-12, at its own level.
 * @param {Schema} given
 */
function modernised(given) {
  const { oneOf, additionalItems, pattern, patternProperties, ...schema } = given;
  for (const keyword of DROPPED) delete schema[keyword];
  // Once a choice is loosened, a value may fit two.
  if (oneOf) schema.anyOf = oneOf;
  if (Array.isArray(schema.items)) Object.assign(schema, { prefixItems: schema.items, items: additionalItems });
  // A pattern has lost its flags, and the server does not read JavaScript's syntax. A model can still use it.
  if (pattern && !schema.format) schema.description = `${schema.description ?? ""}\nPattern: ${pattern}`.trim();
  if (patternProperties) delete schema.additionalProperties;
  return schema;
}

/**
 * @param {any} given
 * @param {Schema} root
 * @param {unknown[]} ancestors
 * @returns {any}
 */
function inline(given, root, ancestors) {
  if (!isObject(given)) return given;
  if (ancestors.includes(given)) return {}; // the nested levels of a recursive type
  const inner = (/** @type {unknown} */ member) => inline(member, root, [...ancestors, given]);
  const schema = modernised(given);
  for (const [keyword, value] of Object.entries(schema)) {
    if (SUBSCHEMA.includes(keyword)) schema[keyword] = inner(value);
    if (SUBSCHEMA_LISTS.includes(keyword)) schema[keyword] = value.map(inner);
    if (keyword === "properties") {
      schema[keyword] = Object.fromEntries(Object.entries(value).map(([name, member]) => [name, inner(member)]));
    }
  }
  return typeof given.$ref === "string" ? { ...inner(resolve(root, given.$ref)), ...schema } : schema;
}

/**
 * @param {Schema} schema
 * @returns {Schema}
 */
function portable(schema) {
  return inline(schema, schema, []);
}

module.exports = { portable };
