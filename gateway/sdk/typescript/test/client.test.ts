import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { before, test } from "node:test";
import { Client, type FileObject, LocalFile, Rejected, ToolFailed } from "qilbee";
import { collect, dev, folder, forward, relay, run, serve } from "./rig.js";

const client = new Client();

const work = `
import time
from qilbee import progress

def work(n: int, seconds: int = 0) -> int:
    """Negate a number."""
    print("began", flush=True)
    progress(1, 2)
    time.sleep(seconds)
    if n == 13:
        raise ValueError("unlucky")
    return -n
`;
const reverse = `
from pathlib import Path

def reverse(file: Path) -> Path:
    """Reverse a file."""
    Path("out.bin").write_bytes(file.read_bytes()[::-1])
    return Path("out.bin")
`;

before(async () => {
  await client.ship("work", { source: work, cases: [{ input: { n: 1 }, expected: -1 }] });
  const cases = [{ input: { file: LocalFile.fromBytes("ab", "a.txt") }, succeeds: true }];
  await client.ship("reverse", { source: reverse, cases });
});

test("the README's example runs, installed from a tarball and from a path", async () => {
  const example = /```js\n(.*?)```/s.exec(readFileSync("README.md", "utf8"))?.[1] ?? "";
  for (const cwd of [".", String(process.env.FROM_PATH)]) {
    writeFileSync(join(cwd, "example.mjs"), example);
    assert.equal((await run("node", ["example.mjs"], { cwd })).stdout, "42\n36893488147419103232n\n");
  }
});

test("a call gives its output, or the error of its kind", async () => {
  assert.equal(await client.call("work", { n: 10n ** 400n + 1n }, { id: "big" }), -(10n ** 400n + 1n));
  assert.deepEqual((await client.input("big")).input, { n: 10n ** 400n + 1n });
  await assert.rejects(client.call("work", { n: 2 }, { id: "big" }), { name: "Refused", code: "idempotency_conflict" });
  await assert.rejects(client.call("work", { n: "x" }), { name: "Refused", code: "invalid_input" });
  await assert.rejects(client.call("work", { n: 1 }, { expectedRelease: 9 }), { code: "release_mismatch" });
  await assert.rejects(client.call("work", { n: 13 }), { name: "ToolFailed", message: /unlucky/ });
  await assert.rejects(client.status("never"), { name: "Refused", code: "not_found" });
});

test("a running call is followed and cancelled", async () => {
  const input = { n: 1, seconds: 25 };
  await assert.rejects(client.call("work", input, { id: "slow", waitMs: 0 }), { name: "OutcomeUnknown", id: "slow" });
  assert.ok((await collect(client.listOpenCalls())).some(({ id }) => id === "slow"));
  const seen = [];
  for await (const event of client.events("slow")) {
    seen.push(event);
    if (event.progress) await client.cancel("slow");
  }
  assert.equal(seen.map((event) => event.logs ?? "").join(""), "began\n");
  assert.deepEqual(seen.at(-1), { state: "cancelled" });
  await assert.rejects(client.call("work", input, { id: "slow" }), ToolFailed);
});

test("files go both ways, and a download survives a cut", async (t) => {
  const [dir, bytes] = [folder(t), randomBytes(3 << 20)];
  writeFileSync(join(dir, "in.csv"), bytes);
  const out = await client.call<FileObject>(
    "reverse",
    { file: LocalFile.fromPath(join(dir, "in.csv")) },
    { id: "file" },
  );
  await run("qilbee", ["call", "reverse", "--file", "file=in.csv", "--id", "file"], { cwd: dir });
  let requests = 0;
  const url = await serve(t, async (request, to) => {
    const response = await forward(request);
    if (++requests > 1) return relay(response, to);
    to.writeHead(200, response.headers).write((await buffer(response)).subarray(0, 100_001), () => to.destroy());
  });
  await new Client({ url, token: dev.token }).save(out, join(dir, "out"));
  assert.equal(requests, 2);
  assert.ok(readFileSync(join(dir, "out")).equals(bytes.reverse()));
  assert.equal((await client.download(await client.upload(LocalFile.fromBytes("", "empty")))).length, 0);
});

test("a call that the command made with a small file is repeated", async (t) => {
  const cwd = folder(t);
  writeFileSync(join(cwd, "in.csv"), "abc");
  await run("qilbee", ["call", "reverse", "--file", "file=in.csv", "--id", "small"], { cwd });
  const repeat = (text: string) =>
    client.call<FileObject>("reverse", { file: LocalFile.fromBytes(text, "in.csv") }, { id: "small" });
  assert.equal(String(await client.download(await repeat("abc"))), "cba");
  await assert.rejects(repeat("abd"), { code: "idempotency_conflict" });
});

test("a download with the wrong bytes leaves no file", async (t) => {
  const url = await serve(t, (_, to) => to.writeHead(200, { "content-type": "application/octet-stream" }).end("abd"));
  const [dir, file] = [folder(t), await LocalFile.fromBytes("abc", "a").describe()];
  await assert.rejects(new Client({ url, token: "t" }).save(file, join(dir, "a")), /do not have the digest/);
  assert.deepEqual(readdirSync(dir), []);
});

test("a batch and the command finish each other's work", async (t) => {
  const inputs = Array.from({ length: 120 }, (_, index) => ({ n: index + 1 }));
  const path = join(folder(t), "inputs.jsonl");
  const each = (count: number): Promise<unknown> => {
    writeFileSync(
      path,
      inputs
        .slice(0, count)
        .map((input) => JSON.stringify(input))
        .join("\n"),
    );
    return run("qilbee", ["call", "work", "--each", path, "--id", "both"]);
  };
  await each(5);
  const results = await collect(client.batch("work", inputs, { id: "both" }));
  assert.deepEqual(
    results.map((result) => [result.id, result.ok ? result.output : result.error.name]),
    inputs.map(({ n }) => [`both-${n}`, n === 13 ? "ToolFailed" : -n]),
  );
  await assert.rejects(each(120), { stdout: /"id":"both-120","state":"succeeded"/ });
  const ran = await collect(client.listCalls({ tool: "work" }));
  assert.equal(ran.filter(({ id }) => id.startsWith("both-")).length, 120);
});

test("a batch stops at an error that every input would get", async () => {
  function* endless(): Generator<object> {
    for (;;) yield {};
  }
  await assert.rejects(collect(client.batch("absent", endless(), { id: "absent" })), { code: "not_found" });
});

test("ship explains a rejection and changed answers", async () => {
  const revision = (factor: string) => ({
    source: 'from factor import FACTOR\n\ndef scale(n: int) -> int:\n    """Scale."""\n    return FACTOR * n\n',
    modules: { "factor.py": `FACTOR = ${factor}\n` },
    files: { "unused.txt": LocalFile.fromBytes("x", "unused.txt") },
    cases: [{ input: { n: 0 }, expected: 0 }],
  });
  assert.equal((await client.ship("scale", revision("2"))).number, 1);
  await client.call("scale", { n: 5 });
  await assert.rejects(
    client.ship("scale", { ...revision("4"), cases: [{ input: { n: 1 }, expected: 2 }] }),
    (error) => {
      assert.ok(error instanceof Rejected);
      assert.match(error.message, /input {"n":1}, expected 2, got 4/);
      return true;
    },
  );
  await assert.rejects(client.ship("scale", revision("3")), { code: "answers_changed", message: /was 10, now 15/ });
  assert.equal((await client.ship("scale", { ...revision("3"), acceptChanges: true })).number, 2);
  assert.equal((await collect(client.listReleases("scale"))).length, 2);
});

test("tools are found and listed", async () => {
  assert.equal((await client.search("negate a number")).hits?.[0].tool, "work");
  assert.equal((await client.tool("work")).release?.number, 1);
  assert.ok((await collect(client.listTools())).some(({ name }) => name === "reverse"));
  assert.deepEqual(
    (await collect(client.listScopes())).map(({ name }) => name),
    ["default"],
  );
});
