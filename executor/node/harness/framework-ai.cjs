// Calls tools that were written for the Vercel AI SDK.
"use strict";

const { job, JobError } = require("./job.cjs");
const { isObject } = require("./json.cjs");
const { hasPackage, loadLikeTool } = require("./load.cjs");

/** @typedef {Record<string, any>} Definition what tool() is given, and returns as it is */

/**
 * @param {unknown} value
 * @returns {value is Definition}
 */
function isTool(value) {
  return isObject(value) && typeof value.execute === "function" && Boolean(value.inputSchema ?? value.parameters);
}

/**
 * The SDK's own form of the tool's schema, which has its JSON Schema and its validator.
 * @param {Definition} tool
 */
async function schemaOf(tool) {
  const given = tool.inputSchema ?? tool.parameters;
  const sdk = await loadLikeTool(hasPackage("ai") ? "ai" : "@ai-sdk/provider-utils");
  if (sdk.asSchema) return sdk.asSchema(given);
  return "jsonSchema" in given ? given : sdk.zodSchema(given); // version 4
}

/** @param {any} error is a ZodError, or what another validator gave */
function refusal(error) {
  /** @type {{ path?: PropertyKey[], message: string }[] | undefined} */
  const issues = error?.issues;
  const complaints = issues?.map(({ path = [], message }) => `${["input", ...path.map(String)].join(".")}: ${message}`);
  return new JobError("invalid_input", complaints?.join("; ") ?? String(error?.message ?? error), { cause: error });
}

/**
 * @param {Definition} tool
 * @param {unknown} input
 */
async function call(tool, input) {
  const checked = (await (await schemaOf(tool)).validate?.(input)) ?? { success: true, value: input };
  if (!checked.success) throw refusal(checked.error);
  const options = { toolCallId: process.env.QILBEE_INVOCATION_ID ?? job.request.tool, messages: [] };
  const { needsApproval } = tool;
  if (typeof needsApproval === "function" ? await needsApproval(checked.value, options) : needsApproval) {
    throw new JobError("exception", "the tool needs approval for this call, and there is no user to ask");
  }
  const result = tool.execute(checked.value, options);
  if (!result?.[Symbol.asyncIterator]) return result;
  // All that it yields before its last value is preliminary.
  let last;
  for await (const value of result) last = value;
  return last;
}

/**
 * A tool is named by its key in a set of tools, as a model would see it, or else by its variable.
 * @param {import("./types").Values} values
 * @returns {import("./types").MarkedTool[]}
 */
function toolsIn(values) {
  const sets = [...values.values()].filter((value) => isObject(value) && !isTool(value));
  // Reading the descriptors runs no getter.
  const members = sets.flatMap((set) => Object.entries(Object.getOwnPropertyDescriptors(set)));
  /** @type {Map<Definition, string>} */
  const names = new Map();
  for (const [name, value] of [...members.map(([key, member]) => [key, member.value]), ...values]) {
    if (isTool(value) && (names.get(value) ?? "default") === "default") names.set(value, name);
  }
  return [...names].map(([tool, name]) => ({
    framework: "ai",
    name,
    describe: async () => ({ description: tool.description, input: await (await schemaOf(tool)).jsonSchema }),
    call: (input) => call(tool, input),
  }));
}

module.exports = { toolsIn };
