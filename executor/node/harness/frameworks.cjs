// Finds the tools that agent frameworks have made.
"use strict";

const { JobError } = require("./job.cjs");
const { hasPackage } = require("./load.cjs");

/** @param {import("./types").Values} values */
async function markedTools(values) {
  const tools = [
    ...(hasPackage("@modelcontextprotocol/sdk") ? await require("./framework-mcp.cjs").toolsIn(values) : []),
    ...(hasPackage("@ai-sdk/provider-utils") ? require("./framework-ai.cjs").toolsIn(values) : []),
  ];
  const twice = tools.find((tool, at) => tools.findIndex(({ name }) => name === tool.name) !== at);
  if (twice) throw new JobError("invalid_source", `two tools are named ${JSON.stringify(twice.name)}; rename one`);
  return tools;
}

module.exports = { markedTools };
