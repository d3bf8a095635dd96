import { readFileSync } from "node:fs";
import type { Agent } from "node:http";
import { homedir } from "node:os";
import { join } from "node:path";
import { Refused } from "./errors.js";
import { parseObject } from "./json.js";

/** What is left out comes from `QILBEE_*` variables, else from `qilbee login`, else from a `qilbeed dev`. */
export interface ClientOptions {
  url?: string | undefined;
  token?: string | undefined;
  scope?: string | undefined;
  /** A PEM file that holds the only certificate authorities to trust. */
  caFile?: string | undefined;
  /** How long a failing request is repeated: 10 seconds unless set. */
  patienceMs?: number | undefined;
  /** Replaces the client's own connections, as for a proxy. It overrides `caFile`. */
  agent?: Agent | undefined;
}

export interface Config {
  url: string;
  token: string;
  scope: string;
  caFile: string;
}

export function discover(options: ClientOptions): Config {
  const given: Config = {
    url: (options.url || process.env.QILBEE_URL || "").replace(/\/$/, ""),
    token: options.token || process.env.QILBEE_TOKEN || "",
    scope: options.scope || process.env.QILBEE_SCOPE || "",
    caFile: options.caFile || process.env.QILBEE_CA_FILE || "",
  };
  if (given.url) checkURL(given.url);
  if (given.url && given.token) return checked(given);
  for (const folder of [".qilbee", ".qilbee/dev"]) {
    const saved = readConfig(join(homedir(), folder, "client.json"));
    // A saved key goes only to the server that it was saved for.
    if (!saved || (given.url && given.url !== saved.url)) continue;
    return checked({
      url: saved.url,
      token: given.token || saved.token,
      scope: given.scope || saved.scope,
      caFile: given.caFile || saved.caFile,
    });
  }
  if (given.url) {
    throw new Refused("unauthenticated", `there is no key for ${given.url}: set QILBEE_TOKEN, or run qilbee login`);
  }
  throw new Refused(
    "unavailable",
    "no server is configured: start one with qilbeed dev, run qilbee login, or set QILBEE_URL and QILBEE_TOKEN",
  );
}

function readConfig(path: string): Config | undefined {
  let saved: Record<string, unknown> | undefined;
  try {
    saved = parseObject(readFileSync(path, "utf8"));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
  // The parser's own message would quote the file, which holds a token.
  if (!saved) throw new Refused("invalid_request", `${path} is not a JSON object: run qilbee login again`);
  const text = (value: unknown): string => (typeof value === "string" ? value : "");
  return { url: text(saved.url), token: text(saved.token), scope: text(saved.scope), caFile: text(saved.ca_file) };
}

function checkURL(url: string): void {
  if (!/^https?:\/\/[^/@?#]+(\/[^?#]*)?$/i.test(url) || !URL.canParse(url)) {
    throw new Refused("invalid_request", "the server's URL must look like https://HOST:PORT");
  }
}

function checked(config: Config): Config {
  checkURL(config.url);
  const [token, scope] = [config.token.trim(), config.scope || "default"];
  if (!/^[ -~]*$/.test(token)) throw new Refused("invalid_request", "the token must be printable ASCII");
  if (!/^[A-Za-z][\w-]{0,63}$/.test(scope)) {
    throw new Refused(
      "invalid_request",
      "a scope's name must be 1 to 64 letters, digits, _ or -, starting with a letter",
    );
  }
  return { ...config, token, scope };
}
