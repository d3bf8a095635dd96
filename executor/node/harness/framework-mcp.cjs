// Calls the tools of a server that was written for the MCP SDK. Requests go straight to the server's handlers, so
// it does not matter whether the file has connected a transport.
"use strict";

const { JobError } = require("./job.cjs");
const { isObject } = require("./json.cjs");
const { outputOf, textOf } = require("./mcp-results.cjs");
const { progress } = require("./progress.cjs");

/** @typedef {Record<string, any>} Server the SDK's low-level Server */

const INVALID_PARAMS = -32602;

/** @param {{ method: string, params?: any }} notification */
async function notify({ method, params }) {
  if (method === "notifications/progress") progress(params.progress, params.total, params.message);
  if (method === "notifications/message") console.error(`${params.level}:`, params.data);
}

/** @param {{ method: string }} request */
async function refuseRequest({ method }) {
  throw new Error(`${method} is not available, since Qilbee calls the tool with no model or user behind it`);
}

/**
 * @param {Server} server
 * @param {string} method
 * @param {object} params
 */
function ask(server, method, params) {
  const _meta = { progressToken: 1 };
  const { signal } = new AbortController();
  const extra = { signal, requestId: 1, _meta, sendNotification: notify, sendRequest: refuseRequest };
  return server._requestHandlers.get(method)({ method, params: { ...params, _meta } }, extra);
}

/**
 * An McpServer makes the same kind of result of a refused input, an exception and a wrong output.
 * What its tool's callback did tells them apart.
 * @param {Record<string, any> | undefined} registered
 */
function watch(registered) {
  /** @type {{ isRefused: boolean, thrown?: { error: unknown }, result?: any }} */
  const seen = { isRefused: false };
  const key = ["handler", "callback"].find((key) => typeof registered?.[key] === "function");
  if (!registered || !key) return seen;
  const callback = registered[key];
  seen.isRefused = true;
  registered[key] = async (/** @type {unknown[]} */ ...given) => {
    seen.isRefused = false;
    try {
      seen.result = await callback(...given);
      return seen.result;
    } catch (error) {
      seen.thrown = { error };
      throw error;
    }
  };
  return seen;
}

/**
 * @param {Server} server
 * @param {Record<string, any> | undefined} registered
 * @param {string} name
 * @param {unknown} input
 */
async function call(server, registered, name, input) {
  Object.assign(server, { notification: notify, request: refuseRequest });
  const seen = watch(registered);
  let problem;
  try {
    const result = await ask(server, "tools/call", { name, arguments: input });
    if (!result.isError) return outputOf(result);
    problem = textOf(result);
  } catch (error) {
    if (!isObject(error) || error.code !== INVALID_PARAMS) throw error;
    problem = error.message;
    seen.isRefused ||= !registered;
  }
  if (seen.thrown) throw seen.thrown.error;
  const reason = problem.replace(/^MCP error -?\d+: /, "");
  if (seen.isRefused) throw new JobError("invalid_input", reason);
  if (registered && !seen.result?.isError) throw new JobError("invalid_output", `the tool ran, but: ${reason}`);
  throw new Error(problem);
}

/**
 * @param {Server} server
 * @returns {Promise<Record<string, any>[]>}
 */
async function listTools(server) {
  const tools = [];
  let cursor;
  do {
    const page = await ask(server, "tools/list", { cursor });
    tools.push(...page.tools);
    cursor = page.nextCursor;
  } while (cursor);
  return tools;
}

/**
 * @param {import("./types").Values} values
 * @returns {Promise<import("./types").MarkedTool[]>}
 */
async function toolsIn(values) {
  /** @type {Map<Server, Record<string, any> | undefined>} */
  const servers = new Map();
  for (const value of [...values.values()].filter(isObject)) {
    // An McpServer keeps its Server there, as may a class of the author's.
    const server = [value, value.server].find((server) => server?._requestHandlers?.has?.("tools/list"));
    if (server) servers.set(server, servers.get(server) ?? value._registeredTools);
  }
  const tools = [];
  for (const [server, registered] of servers) {
    for (const { name, description, inputSchema, outputSchema } of await listTools(server)) {
      tools.push({
        framework: "mcp",
        name,
        describe: async () => ({ description, input: inputSchema, output: outputSchema }),
        call: (/** @type {unknown} */ input) => call(server, registered?.[name], name, input),
      });
    }
  }
  return tools;
}

module.exports = { toolsIn };
