// Loads a source, finds its tool, and gives that tool's signature.
"use strict";

const { Source, refusal } = require("./choice.cjs");
const { markedTools } = require("./frameworks.cjs");
const { job } = require("./job.cjs");
const { load } = require("./load.cjs");
const { portable } = require("./schema.cjs");

/** @param {string | undefined} text */
function description(text) {
  return String(text ?? "")
    .trim()
    .slice(0, 4000)
    .toWellFormed();
}

/** @param {import("./types").MarkedTool} tool */
async function describeMarked(tool) {
  const described = await tool.describe();
  return {
    function: tool.name,
    framework: tool.framework,
    description: description(described.description),
    input_schema: { type: "object", ...portable(described.input) },
    output_schema: portable(described.output ?? {}),
  };
}

/** @param {import("./types").Binding} binding */
function describePlain({ name, description: text, function: signature }) {
  if (signature?.problem) throw refusal(`${name} cannot be a tool: ${signature.problem}`);
  // The executor has its schemas, with each number as it was written.
  return { function: name, description: description(text) };
}

async function describe() {
  const { request } = job;
  const values = await load();
  const source = new Source(request.bindings ?? [], values, await markedTools(values));
  if (request.list_tools) return { tools: source.tools().map(({ name }) => ({ name, function: name })) };
  const tool = request.function ? source.find(request.function) : source.choose(request.tool);
  // What a push now refuses must not stop a released function from moving.
  if (request.load_only && request.function) return {};
  return "framework" in tool ? describeMarked(tool) : describePlain(tool);
}

module.exports = { describe };
