// A mistake is refused in words that say how to mend it, and never changes what runs.
import assert from "node:assert/strict";
import { before, test } from "node:test";
import { Client } from "qilbee";
import { collect } from "./rig.js";

const client = new Client({ scope: "mistakes" });
const source = `
def measure(höhe: int, scale: float = 1.0) -> str:
    """Measures.

    >>> measure(1)
    '1 1.0'
    """
    if höhe < 0:
        raise ValueError("höhe is negative")
    return f"{höhe} {float(scale)}"
`;
const turn = (input: object) => ({
  role: "assistant",
  content: [{ type: "tool_use" as const, id: "a", name: "measure", input }],
});

before(() => client.ship("measure", { source, cases: [] }));

test("every method refuses options that it would drop", async () => {
  const tools = await client.tools(["measure"]);
  const file = await client.upload("package.json");
  const methods: ((options: never) => unknown)[] = [
    (it) => new Client(it),
    (it) => client.call("measure", { höhe: 1 }, it),
    (it) => client.callReceipt("measure", { höhe: 1 }, it),
    (it) => collect(client.batch("measure", [], it)),
    (it) => client.ship("measure", it),
    (it) => client.download(file, it),
    (it) => client.save(file, "unwritten", it),
    (it) => tools.run(turn({}), it),
    ...(["tools", "status", "cancel", "input", "events", "upload", "search", "tool", "listReleases"] as const).map(
      (name) => (it: never) => client[name]("a", it),
    ),
    ...(["me", "listTools", "listCalls", "listOpenCalls", "listScopes"] as const).map(
      (name) => (it: never) => client[name](it),
    ),
  ];
  for (const method of methods) {
    for (const options of ["order-9", { invocationId: "order-9" }, AbortSignal.abort()]) {
      await assert.rejects(async () => method(options as never), /must be an object|no option "invocationId"/);
    }
  }
  await assert.rejects(client.ship("measure", { source, options: { descripton: "x" } as never }), /descripton/);
  await assert.rejects(client.ship("measure", { source, cases: "cases.jsonl" as never }), /must be an array/);
  await assert.rejects(collect(client.batch("measure", [], undefined as never)), /needs the prefix/);
  assert.throws(() => client.listCalls({ since: "1h" as never }), /must be a Date/);
});

test("a large number keeps its value", async () => {
  for (const n of [2 ** 60, 2 ** 73]) {
    assert.equal(await client.call("measure", { höhe: n, scale: 1e300 }), `${BigInt(n)} 1e+300`);
  }
});

test("only one whole turn is run", async () => {
  const [tools, asked] = [await client.tools(["measure"]), turn({ hohe: 1 })];
  const place = { conversation: "shapes", turn: 0 };
  const user = { role: "user", content: "measure" };
  for (const wrong of [[user, asked], [asked, asked], [user], user, ["text"], "text", asked.content[0]]) {
    await assert.rejects(tools.run(wrong as never, place), /one turn/);
  }
  const call = { name: "measure", arguments: "{}" };
  for (const cut of [
    { ...turn({ hohe: 2 }), stop_reason: "max_tokens" },
    {
      choices: [{ message: { role: "assistant", tool_calls: [{ id: "a", function: call }] }, finish_reason: "length" }],
    },
    { status: "incomplete", output: [{ type: "function_call", call_id: "a", ...call }] },
  ]) {
    await assert.rejects(tools.run(cut as never, place), /cut off/);
  }
  const results = await tools.run(asked.content, place);
  assert.equal(results[0].content[0].content, "1 1.0");
  assert.deepEqual(await tools.run([asked], place), results);
  await assert.rejects(
    tools.run(turn({ hohe: 2 }), place),
    /^(?!.*new ID).*turn 0 of conversation "shapes".*unchanged/,
  );
});

test("a model is told the names that it knows", async () => {
  const tools = await client.tools(["measure"]);
  const told = async (input: object, n: number) =>
    (await tools.run(turn(input), { conversation: "names", turn: n }))[0].content[0].content;
  assert.match(await told({ hohe: "x" }, 0), /^(?!.*höhe).*\/hohe/);
  assert.match(await told({}, 1), /^(?!.*höhe).*hohe/);
  assert.match(await told({ hohe: -1 }, 2), /höhe is your argument hohe/);
});

test("a missing tool names the scope", async () => {
  const other = new Client({ scope: "mistyped" });
  await assert.rejects(other.call("measure"), /in scope "mistyped"/);
  await assert.rejects(other.tools(["measure"]), /in scope "mistyped"/);
});
