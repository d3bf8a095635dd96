// An agent's whole loop, through the official TypeScript client. Usage: agent.mjs http|stdio
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { QILBEE_URL, QILBEE_TOKEN, QILBEE_SCOPE } = process.env;
const cases = [{ input: { text: "two  words" }, expected: 2 }];
const wrong = 'def run(text: str) -> int:\n    """Count the words in a text."""\n    return len(text.split(" "))\n';
const right = wrong.replace('split(" ")', "split()");

const client = new Client({ name: "interop", version: "1" });
await client.connect(
  process.argv[2] === "stdio"
    ? new StdioClientTransport({ command: "qilbee", args: ["mcp", "--author"], env: process.env })
    : new StreamableHTTPClientTransport(new URL(`${QILBEE_URL}/v1/scopes/${QILBEE_SCOPE}/mcp`), {
        requestInit: { headers: { Authorization: `Bearer ${QILBEE_TOKEN}` } },
      }),
);

/** @param {string} name @param {Record<string, unknown>} args @param {boolean} error */
async function use(name, args, error = false) {
  const result = await client.callTool({ name, arguments: args });
  assert.equal(Boolean(result.isError), error, JSON.stringify(result));
  return result.structuredContent;
}

assert.deepEqual((await use("search_tools", { query: "counting words" })).hits, []);
assert.equal((await use("propose_tool", { name: "words", source: wrong, cases }, true)).failures[0].output, 3);
assert.equal((await use("propose_tool", { name: "words", source: right, cases })).stage, "released");
assert.equal((await use("search_tools", { query: "counting words" })).hits[0].tool, "words");
assert.equal((await use("call_tool", { name: "words", input: { text: "a b c" }, invocation_id: "1" })).output, 3);
assert.equal((await use("get_receipt", { invocation_id: "1" })).output, 3);
assert.ok((await client.listTools()).tools.some((tool) => tool.name === "words"));
assert.equal((await use("words", { text: "a" })).output, 1);
await client.close();
