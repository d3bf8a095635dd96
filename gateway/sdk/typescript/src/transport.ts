// One exchange with a server. It uses node:http, since fetch does not say whether a failed request had
// a connection, takes no certificate authority, and costs more for each request.
import { readFileSync } from "node:fs";
import http, { type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import type { Readable } from "node:stream";
import { urlToHttpOptions } from "node:url";
import type { Config } from "./config.js";
import { messageOf, Refused } from "./errors.js";
import { mediaTypeOf, recognizeProblem, retryAfterMs } from "./problem.js";
import type { Abortable, Replay } from "./types.js";

/** The longest silence. It is above any wait that the client asks of a server. */
const silenceMs = 120_000;
const maxReplyBytes = 128 << 20;

export interface Exchange extends Abortable {
  method: "GET" | "PUT" | "POST";
  target: string;
  headers?: OutgoingHttpHeaders;
  /** JSON text, or what opens a stream anew for each attempt. */
  body?: string | (() => Readable);
  silenceMs?: number;
}

/** How one attempt failed. */
export class Failure {
  /** Whether the attempt is known not to have left this process. */
  unsent = false;
  /** Whether it got further than any before it, which renews the client's patience. */
  progressed = false;

  constructor(
    readonly code: string,
    readonly message: string,
    readonly retryAfterMs = 0,
    readonly replay?: Replay,
  ) {}
}

export class Transport {
  readonly url: string;
  readonly #authorization: string;
  readonly #address: http.RequestOptions;
  readonly #prefix: string;
  readonly #secure: boolean;
  readonly #agent: http.Agent;
  readonly #ownsAgent: boolean;

  constructor(config: Config, agent?: http.Agent) {
    const url = new URL(config.url);
    const { protocol, hostname, port } = urlToHttpOptions(url);
    this.url = config.url;
    this.#authorization = `Bearer ${config.token}`;
    this.#address = { protocol, hostname, port };
    this.#prefix = url.pathname.replace(/\/$/, "");
    this.#secure = protocol === "https:";
    this.#ownsAgent = !agent;
    const pool = { keepAlive: true, timeout: 60_000 };
    this.#agent =
      agent ?? (this.#secure ? new https.Agent({ ...pool, ...trust(config.caFile) }) : new http.Agent(pool));
  }

  close(): void {
    if (this.#ownsAgent) this.#agent.destroy();
  }

  /**
   * Sends a request once, follows no redirect, and returns a successful response. It fails with Qilbee's own
   * refusal, with `unavailable` if there was never a connection, and otherwise with `outcome_unknown`.
   */
  async open(exchange: Exchange): Promise<IncomingMessage> {
    const response = await this.#send(exchange);
    if (response.statusCode === 200 || response.statusCode === 202) return response;
    const problem = recognizeProblem(response, await this.text(response));
    if (!problem) throw this.foreign(response);
    throw new Failure(problem.code, problem.detail, retryAfterMs(response), problem.replay);
  }

  /** Opens a response of any length, which must have the media type `accept`. */
  async receive(exchange: Exchange, accept: string): Promise<IncomingMessage> {
    const response = await this.open({ ...exchange, headers: { ...exchange.headers, accept } });
    if (mediaTypeOf(response) === accept) return response;
    response.destroy();
    throw this.foreign(response);
  }

  /** Yields a body's pieces. Only the time in a read counts as silence, since the caller may be slow too. */
  async *pieces(response: IncomingMessage): AsyncGenerator<Buffer> {
    try {
      for await (const piece of response) {
        if (!response.complete) response.socket?.setTimeout(0);
        yield piece;
        if (!response.complete) response.socket?.setTimeout(silenceMs);
      }
    } catch (error) {
      throw this.cut(error);
    }
  }

  text(response: IncomingMessage): Promise<string> {
    return new Promise((resolve, reject) => {
      const pieces: Buffer[] = [];
      let size = 0;
      response.on("data", (piece: Buffer) => {
        pieces.push(piece);
        size += piece.length;
        if (size > maxReplyBytes) response.destroy(new Error("the reply is over the limit of 128 MiB"));
      });
      response.on("end", () => resolve(Buffer.concat(pieces).toString()));
      response.on("error", (error) => reject(this.cut(error)));
    });
  }

  /** Leaves the outcome unknown, since whatever made the response may have forwarded the request first. */
  foreign(response: IncomingMessage): Failure {
    const message = `${this.url} answered ${response.statusCode}, and not as a Qilbee server would`;
    return new Failure("outcome_unknown", message, retryAfterMs(response));
  }

  cut(error: unknown): Failure {
    return new Failure("outcome_unknown", `no complete answer from ${this.url}: ${messageOf(error)}`);
  }

  #unreachable(error: NodeJS.ErrnoException): Failure {
    const untrusted = /SELF_SIGNED|UNABLE_TO_(VERIFY|GET_ISSUER)/.test(error.code ?? "");
    const hint = untrusted ? "; name a private authority's certificate in QILBEE_CA_FILE" : "";
    const failure = new Failure("unavailable", `cannot reach ${this.url}: ${messageOf(error)}${hint}`);
    failure.unsent = true;
    return failure;
  }

  #send({ method, target, headers, body, signal, silenceMs: timeout = silenceMs }: Exchange): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      if (signal?.aborted) return reject(this.#unreachable(new Error("the request was aborted")));
      const request = (this.#secure ? https : http).request({
        ...this.#address,
        method,
        path: this.#prefix + target,
        headers: { "content-type": "application/json", ...headers, authorization: this.#authorization },
        agent: this.#agent,
        timeout,
        signal,
      });
      // Only the standard agent is known to say when it has connected.
      let connected = !this.#ownsAgent;
      request.on("socket", (socket) => {
        if (!socket.connecting) connected = true;
        else socket.once(this.#secure ? "secureConnect" : "connect", () => (connected = true));
      });
      request.on("timeout", () => request.destroy(new Error(`nothing moved for ${timeout / 1000} s`)));
      request.on("error", (error) => reject(connected ? this.cut(error) : this.#unreachable(error)));
      request.on("upgrade", (response, socket) => {
        socket.destroy();
        reject(this.foreign(response));
      });
      request.on("response", resolve);
      if (typeof body !== "function") return void request.end(body);
      const content = body();
      content.on("error", (error) => {
        reject(error);
        request.destroy();
      });
      // A refusal may come before the body has been read.
      request.on("response", (response) => response.on("end", () => request.writableFinished || request.destroy()));
      request.on("close", () => content.destroy());
      content.pipe(request);
    });
  }
}

function trust(caFile: string): https.AgentOptions {
  if (!caFile) return {};
  const ca = readFileSync(caFile, "utf8");
  if (!ca.includes("BEGIN CERTIFICATE")) throw new Refused("invalid_request", `${caFile} holds no PEM certificate`);
  return { ca };
}
