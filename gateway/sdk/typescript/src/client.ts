import { buffer } from "node:stream/consumers";
import { Api, path } from "./api.js";
import { type BatchOptions, type BatchResult, batch, type Inputs } from "./batch.js";
import * as calls from "./calls.js";
import type { ClientOptions } from "./config.js";
import { type CallEvent, events } from "./events.js";
import * as files from "./files.js";
import { only, timeOption } from "./options.js";
import type { Request } from "./retry.js";
import { type ShipOptions, ship } from "./ship.js";
import { Toolset } from "./toolset.js";
import type {
  Abortable,
  CallInput,
  CallSummary,
  FileObject,
  Found,
  Principal,
  Receipt,
  Release,
  Scope,
  Tool,
} from "./types.js";

export interface CallFilter extends Abortable {
  tool?: string;
  caller?: string;
  state?: Receipt["state"];
  since?: Date;
  until?: Date;
}

/** Calls a Qilbee server. It keeps its connections open, so make one and share it. */
export class Client {
  readonly #api: Api;

  /** Finds the server as the `qilbee` command does. It sends nothing yet. */
  constructor(options: ClientOptions = {}) {
    only(options, "url", "token", "scope", "caFile", "patienceMs", "agent");
    this.#api = new Api(options);
  }

  get url(): string {
    return this.#api.transport.url;
  }

  get scope(): string {
    return this.#api.scope;
  }

  /**
   * Runs a tool at most once for an ID, waits for as long as it runs, and returns its output.
   * Throws `ToolFailed`, `Refused`, `OutcomeUnknown` or `ResultErased`. `Output` is not checked.
   */
  async call<Output = unknown>(tool: string, input: object = {}, options: calls.CallOptions = {}): Promise<Output> {
    return calls.outputOf(await this.callReceipt(tool, input, options)) as Output;
  }

  /** Like `call`, but returns the receipt in any state. It throws only when it has no receipt to give. */
  async callReceipt(tool: string, input: object = {}, options: calls.CallOptions = {}): Promise<Receipt> {
    only(options, "id", "waitMs", "expectedRelease", "expectedArtifact", "signal");
    return calls.call(this.#api, tool, input, options);
  }

  /**
   * Calls a tool with each input, as many at once as the server takes, and yields the results in order. Running
   * it again repeats no call. After an error that every input would get, it yields what was started, and throws.
   */
  batch<Output = unknown>(tool: string, inputs: Inputs, options: BatchOptions): AsyncGenerator<BatchResult<Output>> {
    return batch(this.#api, tool, inputs, options) as AsyncGenerator<BatchResult<Output>>;
  }

  /** Fetches tools for a model, in one request: those with these names, or the best for a query. */
  async tools(wanted: readonly string[] | string, options: Abortable & { limit?: number } = {}): Promise<Toolset> {
    only(options, "limit", "signal");
    return Toolset.fetch(this.#api, wanted, options);
  }

  /** Evaluates a revision and releases it. Throws `Rejected` if it is not accepted. It is safe to repeat. */
  ship(tool: string, options: ShipOptions): Promise<Release> {
    return ship(this.#api, tool, options);
  }

  /** Reads a call's receipt. Only the code `not_found` means that the server has no such call. */
  async status(id: string, options: calls.WaitOptions = {}): Promise<Receipt> {
    only(options, "waitMs", "signal");
    return calls.status(this.#api, id, options);
  }

  /** Asks that a call stop. It has stopped only if the receipt is final. */
  async cancel(id: string, options: Abortable = {}): Promise<Receipt> {
    only(options, "signal");
    return calls.cancel(this.#api, id, options);
  }

  /** Reads what a call was given. */
  async input(id: string, options: Abortable = {}): Promise<CallInput> {
    only(options, "signal");
    const { signal } = options;
    const target = this.#api.scoped(["invocations", id, "input"]);
    const request: Request = { kind: "read", method: "GET", target, id, signal };
    return this.#api.send(request, (reply) => reply.id === id);
  }

  /** Yields a call's logs and progress as they come, and last its final state. It goes on after a cut. */
  events(id: string, options: Abortable = {}): AsyncGenerator<CallEvent> {
    only(options, "signal");
    return events(this.#api, id, options);
  }

  /** Stores a file, given as a path or a `LocalFile`, and returns the object that stands for it in an input. */
  async upload(source: string | files.LocalFile, options: Abortable = {}): Promise<FileObject> {
    only(options, "signal");
    const local = typeof source === "string" ? files.LocalFile.fromPath(source) : source;
    const file = await local.describe();
    await files.upload(this.#api, local, file, options);
    return file;
  }

  /** Returns a file's bytes, checked against its size and digest. */
  async download(file: FileObject, options: Abortable = {}): Promise<Buffer> {
    return buffer(this.stream(file, options));
  }

  /** Streams a file to a path, which is replaced only once the bytes have been checked. */
  async save(file: FileObject, to: string, options: Abortable = {}): Promise<void> {
    return files.save(this.stream(file, options), to);
  }

  /** Yields a file's bytes. They are checked at the end, so after an error, throw away what came. */
  stream(file: FileObject, options: Abortable = {}): AsyncGenerator<Uint8Array> {
    only(options, "signal");
    return files.stream(this.#api, file, options);
  }

  /** Finds released tools, best first. */
  async search(query: string, options: Abortable & { limit?: number } = {}): Promise<Found> {
    only(options, "limit", "signal");
    return this.#api.get<Found>(this.#api.scoped(["search"], { q: query, limit: options.limit }), "released", options);
  }

  /** Says whose key this is, and what it may do. */
  async me(options: Abortable = {}): Promise<Principal> {
    only(options, "signal");
    return this.#api.get<Principal>(path(["me"]), "subject", options);
  }

  async tool(name: string, options: Abortable = {}): Promise<Tool> {
    only(options, "signal");
    return this.#api.get<Tool>(this.#api.scoped(["tools", name]), "release", options);
  }

  /** Lists the tools by name: the active ones, unless `state` says otherwise. */
  listTools(options: Abortable & { state?: "active" | "draft" | "archived" } = {}): AsyncGenerator<Tool> {
    only(options, "state", "signal");
    return this.#api.list((page) => this.#api.scoped(["tools"], { ...page, state: options.state }), options);
  }

  /** Lists a tool's releases, newest first. */
  listReleases(tool: string, options: Abortable = {}): AsyncGenerator<Release> {
    only(options, "signal");
    return this.#api.list((page) => this.#api.scoped(["tools", tool, "releases"], page), options);
  }

  /** Lists the calls that have ended, newest first. */
  listCalls(filter: CallFilter = {}): AsyncGenerator<CallSummary> {
    const { tool, caller, state, since, until } = only(filter, "tool", "caller", "state", "since", "until", "signal");
    const query = { tool, caller, state, since: timeOption("since", since), until: timeOption("until", until) };
    return this.#api.list((page) => this.#api.scoped(["calls"], { ...page, ...query }), filter);
  }

  /** Lists the calls that have not ended, oldest first. */
  listOpenCalls(options: Abortable = {}): AsyncGenerator<Receipt> {
    only(options, "signal");
    return this.#api.list((page) => this.#api.scoped(["invocations"], page), options);
  }

  /** Lists the scopes that the key reaches. */
  listScopes(options: Abortable = {}): AsyncGenerator<Scope> {
    only(options, "signal");
    return this.#api.list((page) => path(["scopes"], page), options);
  }

  /** Closes the connections. Idle ones never keep a process alive, so this is optional. */
  close(): void {
    this.#api.transport.close();
  }
}
