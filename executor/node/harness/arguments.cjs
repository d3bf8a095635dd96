// Makes a function's arguments of a call's input.
"use strict";

const { job, JobError, ValueError } = require("./job.cjs");
const { parse } = require("./json.cjs");

/**
 * @param {string} text
 * @param {import("./types").Schema | null | undefined} conversions
 */
async function readInput(text, conversions) {
  const { value, hasLarge } = parse(text || "{}");
  if (!conversions && !hasLarge) return value;
  if (job.request.files) await require("./files.cjs").openStored();
  try {
    return require("./convert.cjs").convert(value, conversions ?? {}, conversions ?? {});
  } catch (error) {
    throw error instanceof ValueError ? new JobError("invalid_input", error.about("input")) : error;
  }
}

/**
 * @param {any} input
 * @param {import("./types").Signature} signature
 * @returns {unknown[]}
 */
function argumentsOf(input, { whole, parameters, rest }) {
  if (whole) return [input];
  const given = (parameters ?? []).map((name) => (Object.hasOwn(input, name) ? input[name] : undefined));
  const spread = rest ? [given.pop() ?? []].flat() : [];
  while (spread.length === 0 && given.length > 0 && given.at(-1) === undefined) given.pop();
  return [...given, ...spread];
}

module.exports = { argumentsOf, readInput };
