// Times a call through the client against a bare keep-alive request, in turns.
import { Agent, request } from "node:http";
import { Client, newId } from "qilbee";
import { dev } from "./rig.js";

const [warmUp, rounds, targetMs] = [200, 1000, 1];
const client = new Client();
const agent = new Agent({ keepAlive: true });
const headers = { authorization: `Bearer ${dev.token}`, "content-type": "application/json" };

function bare(): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const url = `${dev.url}/v1/scopes/default/invocations/${newId()}`;
    request(url, { method: "PUT", agent, headers }, (response) => {
      let text = "";
      response.on("data", (piece) => (text += piece)).on("end", () => resolve(JSON.parse(text).output));
    })
      .on("error", reject)
      .end(JSON.stringify({ tool: "same", input: { n: 1 }, generated_id: true }));
  });
}

const source = 'def same(n: int) -> int:\n    """Return a number."""\n    return n\n';
await client.ship("same", { source, cases: [{ input: { n: 1 }, expected: 1 }] });

const ways = [bare, () => client.call("same", { n: 1 })].map((call) => ({ call, times: [] as number[] }));
for (let round = 0; round < warmUp + rounds; round++) {
  for (const { call, times } of round % 2 ? ways : ways.toReversed()) {
    const began = performance.now();
    if ((await call()) !== 1) throw new Error("a call failed");
    if (round >= warmUp) times.push(performance.now() - began);
  }
}
const [bareMs, clientMs] = ways.map(({ times }) => times.sort((a, b) => a - b)[rounds / 2]);
console.log(`median of ${rounds} calls: bare ${bareMs.toFixed(2)} ms, client ${clientMs.toFixed(2)} ms`);
console.log(`the client adds ${(clientMs - bareMs).toFixed(2)} ms, and the target is ${targetMs} ms`);
process.exitCode = clientMs - bareMs > targetMs ? 1 : 0;
