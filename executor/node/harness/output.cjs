// Writes what a tool returns as JSON. Unlike JSON.stringify, it refuses a value that it would have to change.
"use strict";

const { types } = require("node:util");
const { RESULT, writeAll } = require("./descriptors.cjs");
const { job, JobError, ValueError } = require("./job.cjs");

/** @typedef {{ content: import("./types").Content, key: string | number }} Attachment */

/** It has a message only if the limit is that on files. */
class TooLargeError extends Error {}

/** @param {object} value */
function kindOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** @param {number} value */
function numberText(value) {
  if (!Number.isFinite(value)) throw new ValueError(`is ${value}, which JSON cannot hold: return null or a string`);
  // String would end a large integer with zeros in place of its last digits.
  const size = Math.abs(value);
  return String(size > Number.MAX_SAFE_INTEGER && size < 1e21 ? BigInt(value) : value);
}

/** @param {string} value */
function stringText(value) {
  if (!value.isWellFormed()) throw new ValueError("has half of a surrogate pair: call toWellFormed() on it");
  return JSON.stringify(value);
}

/**
 * Returns null for a key that JSON cannot hold.
 * @param {unknown} key
 */
function keyText(key) {
  if (types.isDate(key)) return key.toJSON();
  if (typeof key === "number" && Number.isFinite(key)) return numberText(key);
  return Object(key) === key ? null : String(key);
}

/** @param {Map<unknown, unknown>} map */
function entriesOf(map) {
  /** @type {Map<string, unknown>} */
  const entries = new Map();
  for (const [key, member] of map) {
    const name = keyText(key);
    if (name === null) throw new ValueError("is a Map with an object as a key: return its entries as an array");
    if (entries.has(name)) throw new ValueError(`is a Map with two keys that are both ${JSON.stringify(name)} in JSON`);
    entries.set(name, member);
  }
  return entries;
}

class Encoder {
  /**
   * What has been written, up to the last file. The rest is in text.
   * @type {(string | Attachment)[]}
   */
  parts = [];
  text = "";
  /** @type {object[]} */
  ancestors = [];

  /**
   * @param {number} room counts UTF-16 units, each of which is at least a byte
   * @param {number} nesting
   */
  constructor(room, nesting) {
    this.room = room;
    this.nesting = nesting;
  }

  /** @param {string} text */
  add(text) {
    this.room -= text.length;
    if (this.room < 0) throw new TooLargeError();
    this.text += text;
  }

  /**
   * @param {any} value
   * @param {string | number} key
   */
  write(value, key, isConverted = false) {
    if (value === null || value === undefined) this.add("null");
    else if (typeof value === "string") this.add(stringText(value));
    else if (typeof value === "number") this.add(numberText(value));
    else if (typeof value === "boolean" || typeof value === "bigint") this.add(String(value));
    else if (typeof value === "object") this.writeObject(value, key, isConverted);
    else throw new ValueError(`is a ${typeof value}, which JSON cannot hold: leave it out`);
  }

  /**
   * @param {any} value
   * @param {string | number} key
   * @param {boolean} isConverted means that toJSON returned it
   */
  writeObject(value, key, isConverted) {
    const kind = kindOf(value);
    if (kind === "Uint8Array" || kind === "Blob" || kind === "File") this.attach(value, key);
    else if (kind === "ArrayBuffer") this.attach(new Uint8Array(value), key);
    else if (kind === "Date" && Number.isNaN(value.getTime())) throw new ValueError("is an invalid Date");
    else if (typeof value.toJSON === "function" && !isConverted) this.write(value.toJSON(String(key)), key, true);
    else if (kind === "Object") this.writeMembers(value, Object.entries(value));
    else if (kind === "Map") this.writeMembers(value, entriesOf(value));
    else if (types.isBoxedPrimitive(value)) this.write(value.valueOf(), key);
    else if (Symbol.iterator in value) this.writeItems(value);
    else if (kind === "Promise") throw new ValueError("is a Promise: await it");
    else if (kind === "Error") throw new ValueError("is an Error: throw it, or return its message");
    else throw new ValueError(`is of type ${kind}, which JSON cannot hold: convert it, or give it a toJSON method`);
  }

  /**
   * @param {import("./types").Content} content
   * @param {string | number} key
   */
  attach(content, key) {
    this.parts.push(this.text, { content, key });
    this.text = "";
  }

  /** @param {object} container */
  enter(container) {
    if (this.ancestors.includes(container)) throw new ValueError("contains itself, which JSON cannot show");
    if (this.ancestors.push(container) > this.nesting) {
      throw new ValueError(`is nested deeper than the limit of ${this.nesting} levels`);
    }
  }

  /**
   * @param {unknown} member
   * @param {string | number} key
   */
  writeMember(member, key) {
    try {
      if (typeof key === "string") this.add(`${stringText(key)}:`);
      this.write(member, key);
    } catch (error) {
      throw ValueError.within(error, key);
    }
  }

  /** @param {Iterable<unknown>} items */
  writeItems(items) {
    this.enter(items);
    this.add("[");
    let index = 0;
    for (const item of items) {
      if (index > 0) this.add(",");
      this.writeMember(item, index++);
    }
    this.add("]");
    this.ancestors.pop();
  }

  /**
   * @param {object} container
   * @param {Iterable<[string, unknown]>} entries
   */
  writeMembers(container, entries) {
    this.enter(container);
    this.add("{");
    let count = 0;
    for (const [key, member] of entries) {
      if (member === undefined) continue;
      if (count++ > 0) this.add(",");
      this.writeMember(member, key);
    }
    this.add("}");
    this.ancestors.pop();
  }
}

/**
 * Returns a value's JSON in parts, with an attachment in place of each file.
 * @param {unknown} value
 * @param {number} limit
 * @param {number} nesting
 */
function encode(value, limit, nesting) {
  const encoder = new Encoder(limit, nesting);
  encoder.write(value, "");
  return [...encoder.parts, encoder.text];
}

/**
 * Sends the files among some parts, and returns the whole JSON.
 * @param {(string | Attachment)[]} parts
 * @param {(data: string | Uint8Array) => unknown} write may return a promise
 */
async function send(parts, write) {
  let outbox;
  let text = "";
  for (const part of parts) {
    if (typeof part === "string") {
      text += part;
    } else {
      outbox ??= new (require("./outbox.cjs").Outbox)(write);
      text += JSON.stringify(await outbox.add(part.content, part.key));
    }
  }
  return text;
}

/**
 * Sends the files of a job's result, and returns its output.
 * @param {unknown} value
 */
async function result(value) {
  try {
    return await send(encode(value, job.request.output_bytes, job.request.nesting), (data) => writeAll(RESULT, data));
  } catch (error) {
    if (error instanceof ValueError) throw new JobError("invalid_output", `the tool ran, but ${error.about("output")}`);
    if (!(error instanceof TooLargeError)) throw error;
    throw new JobError("output_limit", error.message && `the tool ran, but its output ${error.message}`);
  }
}

module.exports = { TooLargeError, encode, result, send };
