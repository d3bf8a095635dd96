// What conformance/clients does not cover for every client.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { createServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { inspect } from "node:util";
import { Client, LocalFile, parseJSON, stringifyJSON } from "qilbee";
import { answer, collect, dev, folder, refuse, run, serve } from "./rig.js";

type Step = (to: ServerResponse, id: string) => void;

const receipt =
  (state: string, rest = {}): Step =>
  (to, id) =>
    answer(to, { id, state, output: 1, ...rest });
const problem =
  (status: number, code: string): Step =>
  (to) =>
    refuse(to, status, code);
const drop: Step = (to) => to.destroy();

/** Returns a client of a server that takes the steps in turn, and repeats the last. */
async function scripted(t: TestContext, ...steps: Step[]): Promise<Client> {
  const url = await serve(t, (request, to) => {
    const step = steps.length > 1 ? steps.shift() : steps[0];
    step?.(to, decodeURIComponent(/invocations\/([^/?]*)/.exec(request.url ?? "")?.[1] ?? ""));
  });
  return new Client({ url, token: "t", patienceMs: 300 });
}

const verdicts: [string, Step[], string | undefined, string][] = [
  ["a refusal after a lost reply", [drop, problem(403, "forbidden")], undefined, "OutcomeUnknown"],
  ["a refused poll", [receipt("running"), problem(404, "not_found")], undefined, "OutcomeUnknown"],
  ["a code under the wrong status", [problem(404, "forbidden")], undefined, "OutcomeUnknown"],
  ["another call's receipt", [receipt("succeeded", { id: "other" })], undefined, "OutcomeUnknown"],
  ["a redirect", [(to) => to.writeHead(307, { location: dev.url }).end()], undefined, "OutcomeUnknown"],
  ["overload, with a new ID", [problem(429, "overloaded")], undefined, "Refused"],
  ["overload, with the caller's ID", [problem(429, "overloaded")], "mine", "OutcomeUnknown"],
  ["no executor, with the caller's ID", [problem(503, "no_executor")], "mine", "Refused"],
  ["a call that stays unknown", [receipt("pending_or_unknown")], "mine", "OutcomeUnknown"],
  ["an abandoned call", [receipt("abandoned")], "mine", "OutcomeUnknown"],
  ["a call that did not start", [receipt("not_started")], "mine", "Refused"],
  ["an erased result", [receipt("succeeded", { payload_erased: true })], "mine", "ResultErased"],
];
for (const [name, steps, id, verdict] of verdicts) {
  test(`${name} is ${verdict}`, async (t) => {
    await assert.rejects((await scripted(t, ...steps)).call("tool", {}, { id }), { name: verdict });
  });
}

test("an abort after sending leaves the outcome unknown", async (t) => {
  const abort = new AbortController();
  const client = await scripted(t, () => abort.abort());
  await assert.rejects(client.call("tool", {}, { signal: abort.signal }), { name: "OutcomeUnknown" });
  await assert.rejects(client.call("tool", {}, { signal: abort.signal }), { name: "Refused" });
});

test("an upload that is refused early ends", async (t) => {
  const client = await scripted(t, problem(413, "limit_exceeded"));
  await assert.rejects(client.upload(LocalFile.fromBytes(Buffer.alloc(32 << 20), "a")), { code: "limit_exceeded" });
});

test("a batch follows the command's chain of IDs past a call that did not start", async (t) => {
  const client = await scripted(t, receipt("not_started"), problem(404, "not_found"), receipt("succeeded"));
  const results = await collect(client.batch("tool", [{}], { id: "b" }));
  assert.deepEqual(results, [{ number: 1, id: "b-1.try2", ok: true, output: 1 }]);
});

test("events go on from the last ID after a cut", async (t) => {
  const url = await serve(t, (request, to) => {
    to.writeHead(200, { "content-type": "text/event-stream" });
    if (request.headers["last-event-id"] === "1") to.end('event: new\n\nevent: end\ndata: {"state":"failed"}\n\n');
    else to.end('event: logs\nid: 1\ndata: {"logs":"a"}\n\nevent: logs\nid: 2\ndata: {"lo');
  });
  assert.deepEqual(await collect(new Client({ url, token: "t" }).events("a")), [{ logs: "a" }, { state: "failed" }]);
});

test("a private authority is trusted only if it is named, and until then nothing is sent", async (t) => {
  const [key, caFile] = ["key.pem", "ca.pem"].map((name) => join(folder(t), name));
  const flags = "req -x509 -nodes -newkey ed25519 -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split(" ");
  await run("openssl", [...flags, "-keyout", key, "-out", caFile]);
  const identity = { key: readFileSync(key), cert: readFileSync(caFile) };
  const server = createServer(identity, (_, to) => receipt("succeeded")(to, "a")).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const untrusting = new Client({ url, token: "t" });
  await assert.rejects(untrusting.call("tool"), { name: "Refused", code: "unavailable", message: /QILBEE_CA_FILE/ });
  await assert.rejects(untrusting.call("tool", {}, { id: "a" }), { name: "OutcomeUnknown", id: "a" });
  assert.equal(await new Client({ url, token: "t", caFile }).call("tool", {}, { id: "a" }), 1);
});

test("a saved key goes only to its own server, and is never shown", async (t) => {
  const url = await serve(t, (_, to) => to.end());
  assert.throws(() => new Client({ url }), { code: "unauthenticated" });
  const client = new Client({ url: `${dev.url}/` });
  assert.ok((await client.me()).subject);
  assert.ok(!inspect(client, { depth: null, showHidden: true }).includes(dev.token));
});

test("the client knows every refusal that the server has", async (t) => {
  const manual = readFileSync(join(String(process.env.CHECKOUT), "docs/reference/api.md"), "utf8");
  const rows = [...manual.matchAll(/^\| (4\d\d|50[37]) \| ((?:`\w+`(?:, )?)+)/gm)];
  assert.ok(rows.length > 8);
  for (const [, status, codes] of rows) {
    for (const code of codes.match(/\w+/g) ?? []) {
      await assert.rejects((await scripted(t, problem(Number(status), code))).call("tool"), { name: "Refused", code });
    }
  }
});

test("JSON keeps integers exact, and text as text", () => {
  const digits = " 12345678901234567890";
  const value = [2 ** 53 - 1, 2n ** 53n, -(10n ** 5000n), 0.12345678901234568, 1e300, { [digits]: `\\"${digits}\\` }];
  assert.deepEqual(parseJSON(stringifyJSON(value)), value);
  assert.equal(parseJSON("9007199254740993"), 9007199254740993n);
  assert.equal(parseJSON("12345678901234567890.5"), 12345678901234567000);
  for (const lossy of [NaN, Infinity, new Map(), Buffer.from("a")]) {
    assert.throws(() => stringifyJSON({ lossy }), { code: "invalid_request", message: /"lossy"/ });
  }
});
