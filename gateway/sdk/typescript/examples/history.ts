// Keeps a conversation in a file. A real program would use its database.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";

export function load<History>(conversation: string, first: History): History {
  return existsSync(`${conversation}.json`) ? JSON.parse(readFileSync(`${conversation}.json`, "utf8")) : first;
}

export function save(conversation: string, history: unknown): void {
  writeFileSync(`${conversation}.new`, JSON.stringify(history), { flush: true });
  renameSync(`${conversation}.new`, `${conversation}.json`);
}
