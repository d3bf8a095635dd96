import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { json } from "node:stream/consumers";
import { before, test } from "node:test";
import { agentCallId, Client } from "qilbee";
import { answer, dev, folder, forward, relay, run, serve } from "./rig.js";

const client = new Client();

// Each run gives another answer, so a second effect would show.
const pay = `
import uuid

def pay(payée: str, size: int = 0) -> str:
    """Pay someone."""
    if payée == "nobody":
        raise ValueError("no such payee")
    return "é" * size or f"paid:{uuid.uuid4()}"
`;

before(() => client.ship("pay", { source: pay, cases: [{ input: { payée: "a" }, succeeds: true }] }));

/** Each API's reply that asks for calls with these IDs, or with none, ends the conversation. */
const replies: Record<string, (ids: string[], input: object) => object> = {
  anthropic: (ids, input) => ({
    role: "assistant",
    content: [{ type: "text", text: "done" }, ...ids.map((id) => ({ type: "tool_use", id, name: "pay", input }))],
  }),
  "openai-chat": (ids, input) => {
    const call = { name: "pay", arguments: JSON.stringify(input) };
    const tool_calls = ids.length > 0 ? ids.map((id) => ({ id, type: "function", function: call })) : undefined;
    return { choices: [{ message: { role: "assistant", content: "done", tool_calls } }] };
  },
  "openai-responses": (ids, input) => ({
    id: randomUUID(),
    object: "response",
    output: [
      { type: "message", role: "assistant", content: [{ type: "output_text", text: "done" }] },
      ...ids.map((call_id) => ({ type: "function_call", call_id, name: "pay", arguments: JSON.stringify(input) })),
    ],
  }),
};
const callIds = { random: randomUUID, repeated: () => "call_0" };

for (const [example, reply] of Object.entries(replies)) {
  for (const [kind, callId] of Object.entries(callIds)) {
    test(`${example} with ${kind} call IDs is killed after an effect, and resumes with no second one`, async (t) => {
      const conversation = `${example}-${kind}`;
      const asked: string[] = [];
      const model = await serve(t, async (request, to) => {
        asked.push(JSON.stringify(await json(request)));
        const parameter = /"required":\["(.*?)"/.exec(asked[0])?.[1] ?? "";
        const ids = [[callId(), callId()], [callId()]][asked.length - 1] ?? [];
        answer(to, reply(ids, { [parameter]: conversation }));
      });
      const sent: string[] = [];
      const proxy = await serve(t, async (request, to) => {
        const response = await forward(request);
        if (request.method !== "PUT" || sent.push(request.url ?? "") > 1) return relay(response, to);
        // The first call has had its effect, and the agent never hears of it.
        first.child.kill("SIGKILL");
        response.destroy();
      });
      const env = {
        PATH: process.env.PATH,
        QILBEE_URL: proxy,
        QILBEE_TOKEN: dev.token,
        ANTHROPIC_BASE_URL: model,
        ANTHROPIC_API_KEY: "none",
        OPENAI_BASE_URL: model,
        OPENAI_API_KEY: "none",
      };
      const [command, cwd] = [[resolve(`examples/${example}.js`), "scripted", "pay", conversation, "Pay."], folder(t)];
      const first = run("node", command, { env, cwd });
      await assert.rejects(first, { signal: "SIGKILL" });
      const effect = await client.status(sent[0].replace(/.*\//, ""));
      assert.equal(effect.state, "succeeded");

      assert.match((await run("node", command, { env, cwd })).stdout, /done/);
      assert.equal(asked.length, 3);
      assert.ok(asked[1].includes(String(effect.output)));
      assert.deepEqual([sent.length, new Set(sent).size], [4, 3]);
      assert.equal(new Set(asked.join().match(/paid:[\w-]+/g)).size, 3);
    });
  }
}

test("a model hears of what it can mend, and the program of the rest", async () => {
  const tools = await client.tools("pay someone", { limit: 1 });
  const [payee] = tools.anthropic()[0].input_schema.required as string[];
  const turn = (...calls: [string, string][]) => ({
    role: "assistant" as const,
    tool_calls: calls.map(([name, text]) => ({ id: "same", function: { name, arguments: text } })),
  });
  const place = { conversation: "errors", turn: 0 };
  const results = await tools.run(
    turn(
      ["pay", `{"${payee}":"nobody"}`],
      ["pay", "{}"],
      ["pay", "{"],
      ["other", "{}"],
      ["pay", `{"${payee}":"a","size":40000}`],
    ),
    place,
  );
  const wanted = [
    /^Error: .*no such payee/,
    /^Error: invalid_input/,
    /one JSON object/,
    /no tool "other"/,
    /^é{16384}\n\[cut/,
  ];
  for (const [index, pattern] of wanted.entries()) assert.match(results[index].content, pattern);
  await assert.rejects(tools.run(turn(["pay", `{"${payee}":"b"}`]), place), { code: "idempotency_conflict" });
  await assert.rejects(tools.run(turn(["pay", "{}"]), { ...place, signal: AbortSignal.abort() }), {
    name: "OutcomeUnknown",
  });
  await assert.rejects(client.tools(["pay", "absent"]), { code: "not_found" });
});

const use = (input: object) => ({ content: [{ type: "tool_use", id: "a", name: "pay", input }] });

test("a call that ran is never answered as unmade", async () => {
  const place = { conversation: "fewer tools", turn: 0 };
  await (await client.tools(["pay"])).run(use({ payée: "a" }), place);
  await assert.rejects((await client.tools([])).run(use({ payée: "a" }), place), { code: "idempotency_conflict" });
});

test("an integer that a model's library has rounded is not sent", async () => {
  const input = JSON.parse('{"payée": "nobody", "size": 1234567890123456789}');
  const [{ content }] = await (await client.tools(["pay"])).run(use(input), { conversation: "rounded", turn: 0 });
  assert.match(content[0].content, /too many digits/);
});

test("the guide's loop is the example's", () => {
  const guide = readFileSync(`${process.env.CHECKOUT}/docs/guides/run-tools-in-an-agent-loop.md`, "utf8");
  const loop = /```ts\n(.*?)```/s.exec(guide)?.[1];
  assert.ok(loop && readFileSync("examples/anthropic.ts", "utf8").includes(loop));
});

test("a call's ID is the one that the Python client derives", () => {
  assert.equal(agentCallId("chat é", 3, 1), "agent-9181b8811a1e596b9e1ad30e55ef1e97");
});
