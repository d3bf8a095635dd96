// An agent's whole loop, through the official TypeScript client. Usage: agent.mjs http|stdio
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const { QILBEE_URL, QILBEE_TOKEN, QILBEE_SCOPE } = process.env;
const cases = [{ input: { text: "two  words" }, expected: 2 }];
const wrong = 'def run(text: str) -> int:\n    """Count the words in a text."""\n    return len(text.split(" "))\n';
const right = wrong.replace('split(" ")', "split()");
const draw = `import time
from pathlib import Path
from qilbee import progress
def run(höhe: int, seconds: float = 0):
    progress(1, 2, "half")
    time.sleep(seconds)
    Path("a.gif").write_bytes(b"GIF89a")
    return {"image": Path("a.gif"), "text": "x" * höhe}
`;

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
const again = { name: "words", input: '{"text": "a b c"}', invocation_id: "1" };
assert.equal((await use("call_tool", again)).repeat, true);
assert.deepEqual((await use("describe_tool", { name: "words" })).examples, cases);
assert.equal((await use("add_case", { name: "words", invocation_id: "1" })).added, true);

// A renamed argument as a string gives a long result, with an image.
await use("propose_tool", { name: "draw", source: draw, cases: [{ input: { höhe: 1 }, succeeds: true }] });
assert.ok((await client.listTools()).tools.find((tool) => tool.name === "draw").inputSchema.properties.hohe);
const { content } = await client.callTool({ name: "draw", arguments: { hohe: "40000", seconds: null } });
const [head, piece, link, image] = content;
const { invocation_id, cut } = JSON.parse(head.text);
const rest = await client.callTool({ name: "get_receipt", arguments: { invocation_id, offset: cut.next_offset } });
assert.equal(JSON.parse(piece.text + rest.content[1].text).output.text, "x".repeat(40000));
assert.equal(atob(image.data), "GIF89a");
assert.equal((await client.readResource({ uri: link.uri })).contents[0].blob, image.data);

// A request is cancelled once its tool has reported progress.
const interrupt = new AbortController();
await assert.rejects(
  client.callTool(
    { name: "call_tool", arguments: { name: "draw", input: { höhe: 1, seconds: 3 }, invocation_id: "2" } },
    { signal: interrupt.signal, onprogress: ({ message }) => message === "half" && interrupt.abort() },
  ),
);
const bridged = process.argv[2] === "stdio";
assert.equal((await use("get_receipt", { invocation_id: "2" }, bridged)).state, bridged ? "cancelled" : "succeeded");
await client.close();
