// Calls a tool.
"use strict";

const { argumentsOf, readInput } = require("./arguments.cjs");
const { job, JobError } = require("./job.cjs");
const { load } = require("./load.cjs");

/**
 * Gathers what an async generator yields. Each item takes at least two bytes of the output.
 * @param {any} value
 */
async function gather(value) {
  if (value?.[Symbol.toStringTag] !== "AsyncGenerator") return value;
  const items = [];
  for await (const item of value) {
    if (2 * items.push(item) > job.request.output_bytes) throw new JobError("output_limit", "");
  }
  return items;
}

/** @param {string} text is the input */
async function call(text) {
  const { function: name, framework, signature } = job.request;
  const input = await readInput(text, signature?.conversions);
  const values = await load();
  // A revision that was released as a plain function stays one, even if a framework marks it.
  if (framework) {
    const tools = await require("./frameworks.cjs").markedTools(values);
    const tool = tools.find((tool) => tool.name === name && tool.framework === framework);
    if (!tool) throw new JobError("exception", `the file no longer marks ${name} as a tool`);
    return tool.call(input);
  }
  const tool = values.get(name);
  if (!signature || typeof tool !== "function") throw new JobError("exception", `the file has no function ${name}`);
  return gather(await tool(...argumentsOf(input, signature)));
}

module.exports = { call };
