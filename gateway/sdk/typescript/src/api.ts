import { randomBytes } from "node:crypto";
import { type ClientOptions, discover } from "./config.js";
import { hasCode, Refused } from "./errors.js";
import { parseObject } from "./json.js";
import { Attempts, type Request } from "./retry.js";
import { Transport } from "./transport.js";
import type { Abortable } from "./types.js";

/** The most that one request asks a server to wait. */
export const longPollMs = 30_000;

export type Query = Record<string, string | number | boolean | undefined>;

/** Says whether a successful reply is Qilbee's answer to the request, by fields that every server version sets. */
export type Recognizer = (reply: Record<string, unknown>) => boolean;

/** Returns an ID for a call. Choose one before the first try, and keep it for every retry. */
export function newId(): string {
  return randomBytes(12).toString("hex");
}

export function checkDuration(name: string, ms: number | undefined): void {
  if (ms !== undefined && !(typeof ms === "number" && ms >= 0)) {
    throw new Refused("invalid_request", `${name} must be a number of milliseconds, 0 or more`);
  }
}

export function path(segments: string[], query: Query = {}): string {
  // An escaped dot keeps ".." from being a path, and "-" stands in for nothing.
  const escaped = segments.map((segment) => encodeURIComponent(segment || "-").replaceAll(".", "%2E"));
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = given.map(([name, value]) => `${new URLSearchParams({ [name]: String(value) })}`).join("&");
  return `/v1/${escaped.join("/")}${search && `?${search}`}`;
}

/** Makes requests in one scope, and repeats each while its failure is transient. */
export class Api {
  readonly transport: Transport;
  readonly scope: string;
  readonly patienceMs: number;

  constructor(options: ClientOptions) {
    checkDuration("patienceMs", options.patienceMs);
    const config = discover(options);
    this.transport = new Transport(config, options.agent);
    this.scope = config.scope;
    this.patienceMs = options.patienceMs ?? 10_000;
  }

  scoped(segments: string[], query?: Query): string {
    return path(["scopes", this.scope, ...segments], query);
  }

  async send<Reply>(request: Request, recognizes: Recognizer): Promise<Reply> {
    const attempts = new Attempts(request, this.patienceMs);
    for (;;) {
      try {
        const response = await this.transport.open(request);
        const reply = parseObject(await this.transport.text(response));
        if (!reply || !recognizes(reply)) throw this.transport.foreign(response);
        return reply as Reply;
      } catch (failure) {
        await attempts.failed(failure).catch((error: unknown) => {
          // The server does not say that it may be the scope that is mistyped.
          if (hasCode(error, "not_found") && /there is no (released )?tool /.test(error.message)) {
            throw new Refused("not_found", `${error.message.replace("not_found: ", "")} (in scope "${this.scope}")`);
          }
          throw error;
        });
      }
    }
  }

  /** Reads a reply that always has `member`. */
  get<Reply>(target: string, member: keyof Reply & string, { signal }: Abortable): Promise<Reply> {
    return this.send({ kind: "read", method: "GET", target, signal }, (reply) => member in reply);
  }

  async *list<Item>(target: (page: Query) => string, options: Abortable): AsyncGenerator<Item> {
    let cursor: string | undefined;
    do {
      const page = await this.get<{ items: Item[] | null; next?: string }>(target({ cursor }), "items", options);
      yield* page.items ?? [];
      cursor = page.next;
    } while (cursor);
  }
}
