// .scripts/sdk-typescript runs these tests from outside the checkout, with a qilbeed dev of their own.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer, type IncomingMessage, type RequestListener, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { promisify } from "node:util";

export const run = promisify(execFile);
export const dev: { url: string; token: string } = JSON.parse(
  readFileSync(join(homedir(), ".qilbee/dev/client.json"), "utf8"),
);

export function folder(t: TestContext): string {
  const path = mkdtempSync(join(tmpdir(), "qilbee-"));
  t.after(() => rmSync(path, { recursive: true }));
  return path;
}

/** Serves on loopback until the test ends, and returns the URL. */
export async function serve(t: TestContext, listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Passes a request to the real server, and returns its response. */
export async function forward(incoming: IncomingMessage): Promise<IncomingMessage> {
  const outgoing = request(dev.url + incoming.url, { method: incoming.method, headers: incoming.headers });
  return (await once(incoming.pipe(outgoing), "response"))[0];
}

export function relay(response: IncomingMessage, to: ServerResponse): void {
  response.pipe(to.writeHead(response.statusCode ?? 500, response.headers));
}

export function answer(to: ServerResponse, body: object): void {
  to.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
}

export function refuse(to: ServerResponse, status: number, code: string): void {
  to.writeHead(status, { "content-type": "application/problem+json" });
  to.end(JSON.stringify({ title: "Refused", status, code, detail: "no" }));
}

export async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}
