// Builds JSON Schemas. It knows nothing of TypeScript.
"use strict";

/** @typedef {Record<string, any>} Schema */

/** The value of the keyword "javascript". Its class tells it from an author's data under the same key. */
class Conversion {
  /** @param {string} name */
  constructor(name) {
    this.name = name;
  }

  toJSON() {
    return this.name;
  }
}

/**
 * @param {string} name
 * @param {Schema} schema
 */
const converted = (name, schema) => ({ ...schema, javascript: new Conversion(name) });

/**
 * @param {Schema} schema
 * @returns {Schema}
 */
function withoutConversions(schema) {
  const text = JSON.stringify(schema, function (key, value) {
    return this[key] instanceof Conversion ? undefined : value;
  });
  return JSON.parse(text);
}

/** @param {Schema} schema */
const hasConversions = (schema) => JSON.stringify(schema) !== JSON.stringify(withoutConversions(schema));

/** @param {Schema} schema */
const acceptsAnything = (schema) => Object.keys(schema).every((key) => key === "description" || key === "default");

/**
 * @param {Schema[]} choices
 * @returns {Schema}
 */
function anyOf(choices) {
  const flat = choices.flatMap((choice) => (Object.keys(choice).join() === "anyOf" ? choice.anyOf : [choice]));
  const open = flat.find(acceptsAnything);
  if (open) return open;
  const isEnum = (/** @type {Schema} */ choice) => Object.keys(choice).join() === "enum";
  const values = [...new Set(flat.filter(isEnum).flatMap((choice) => choice.enum))];
  const isBoolean = values.includes(true) && values.includes(false);
  const listed = values.filter((value) => !isBoolean || typeof value !== "boolean");
  const merged = [
    ...(listed.length ? [{ enum: listed }] : []),
    ...(isBoolean ? [{ type: "boolean" }] : []),
    ...flat.filter((choice) => !isEnum(choice)),
  ];
  const distinct = [...new Map(merged.map((choice) => [JSON.stringify(choice), choice])).values()];
  const others = distinct.filter((choice) => choice.type !== "null");
  if (distinct.length < 2) return distinct[0] ?? {};
  const nulls = distinct.length > others.length ? [{ type: "null" }] : [];
  if (others.length > 1) return { anyOf: [...others, ...nulls] };
  // What describes the T of `T | null` describes the whole, and that is where clients look.
  const { description, ...only } = others[0];
  return { anyOf: [only, ...nulls], ...(description && { description }) };
}

/**
 * Adds an author's description, before any that Qilbee wrote, and a default.
 * @param {Schema} schema
 * @param {string} description
 * @param {unknown} value
 */
function annotated(schema, description, value) {
  const result = { ...(value === null ? anyOf([schema, { type: "null" }]) : schema) };
  if (description && result.description) {
    result.description = `${description}${/[.!?]$/.test(description) ? "" : "."} ${result.description}`;
  } else if (description) result.description = description;
  return value === undefined ? result : { ...result, default: value };
}

/**
 * @typedef {object} Member
 * @property {string} name
 * @property {Schema} schema
 * @property {boolean} required
 */

/**
 * @param {Member[]} members
 * @param {Schema | false} [others] What any other member must be.
 * @returns {Schema}
 */
function object(members, others) {
  return {
    type: "object",
    properties: Object.fromEntries(members.map(({ name, schema }) => [name, schema])),
    required: members.filter(({ required }) => required).map(({ name }) => name),
    ...(others !== undefined && { additionalProperties: others }),
  };
}

/** @param {Schema} items */
const array = (items) => (Object.keys(items).length ? { type: "array", items } : { type: "array" });

/** @param {Schema} values */
const dictionary = (values) =>
  Object.keys(values).length ? { type: "object", additionalProperties: values } : { type: "object" };

/**
 * @param {string} name
 * @param {string} type
 */
const member = (name, type = "string", required = true) => ({ name, schema: { type }, required });

const STORED_FILE = object([member("name"), member("media_type"), member("size", "integer"), member("digest")], false);

const FILE = {
  anyOf: [
    { type: "string" },
    ...["base64", "text"].map((encoding) => object([member("name", "string", false), member(encoding)], false)),
    STORED_FILE,
  ],
  description:
    'A file: {"name", "text"}, {"name", "base64"}, or the unchanged object from an upload or an earlier result.',
};

module.exports = {
  annotated,
  anyOf,
  array,
  converted,
  dictionary,
  hasConversions,
  object,
  withoutConversions,
  FILE,
  STORED_FILE,
};
