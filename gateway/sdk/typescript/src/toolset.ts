import { createHash } from "node:crypto";
import type { Api, Query } from "./api.js";
import { call, inputRefusals, outputOf, status } from "./calls.js";
import { hasCode, Refused, ResultErased, ToolFailed } from "./errors.js";
import { isObject, stringify } from "./json.js";
import type * as models from "./models.js";
import { readTurn } from "./models.js";
import { only } from "./options.js";
import type { Abortable, Found, Hit } from "./types.js";

const maxResultBytes = 32 << 10;

export interface TurnOptions extends Abortable {
  /** Names the conversation, among all in the scope. It must stay the same when the program resumes. */
  conversation: string;
  /** The number of the model's turn in that conversation, such as the count of messages before it. */
  turn: number;
}

type Definition = Hit & { input_schema: models.ObjectSchema; renamed?: Record<string, string> };

/** The ID under which a `Toolset` runs a turn's call at a position, counted from 0. */
export function agentCallId(conversation: string, turn: number, position: number): string {
  return `agent-${createHash("sha256").update(`${turn}:${position}:${conversation}`).digest("hex").slice(0, 32)}`;
}

/** Tools to offer to a model. Get one from `Client.tools`. */
export class Toolset {
  readonly #api: Api;
  readonly #tools: Map<string, Definition>;

  private constructor(api: Api, tools: Definition[]) {
    this.#api = api;
    this.#tools = new Map(tools.map((hit) => [hit.tool, hit]));
  }

  /** @internal */
  static async fetch(
    api: Api,
    wanted: string | readonly string[],
    options: Abortable & { limit?: number },
  ): Promise<Toolset> {
    const search = async (query: Query): Promise<Definition[]> => {
      const { hits } = await api.get<Found>(api.scoped(["search"], { ...query, schemas: true }), "released", options);
      if (hits?.some((hit) => !("input_schema" in hit))) {
        throw new Refused("invalid_request", `${api.transport.url} gives no tool definitions: upgrade the server`);
      }
      return (hits ?? []) as Definition[];
    };
    if (typeof wanted === "string") return new Toolset(api, await search({ q: wanted, limit: options.limit }));
    const names = [...new Set(wanted)];
    const hits = names.length > 0 ? await search({ tool: names.join(",") }) : [];
    const tools = names.map((name) => {
      const hit = hits.find(({ tool }) => tool === name);
      if (!hit) throw new Refused("not_found", `scope ${api.scope} has no released tool ${stringify(name)}`);
      return hit;
    });
    return new Toolset(api, tools);
  }

  get names(): string[] {
    return [...this.#tools.keys()];
  }

  /** The `tools` of Anthropic's Messages API. */
  anthropic(): models.AnthropicTool[] {
    return Array.from(this.#tools.values(), ({ tool, description, input_schema }) => ({
      name: tool,
      description,
      // A model library cannot write a bigint, which a schema may have as a bound or a default.
      input_schema: JSON.parse(stringify(input_schema)),
    }));
  }

  /** The `tools` of OpenAI's Chat Completions API. */
  openai(): models.ChatTool[] {
    return this.anthropic().map(({ input_schema, ...rest }) => ({
      type: "function",
      function: { ...rest, parameters: input_schema },
    }));
  }

  /** The `tools` of OpenAI's Responses API. */
  openaiResponses(): models.ResponsesTool[] {
    return this.openai().map((tool) => ({ type: "function", ...tool.function, strict: false }));
  }

  /**
   * Runs a turn's tool calls in order, and returns the messages to add: none if it has no calls.
   * Save the turn first. Running it again then repeats no effect, and gives the same results.
   */
  run(message: models.AnthropicTurn | models.AnthropicBlocks, options: TurnOptions): Promise<models.AnthropicResults[]>;
  run(message: models.ChatTurn | models.ChatCompletion, options: TurnOptions): Promise<models.ChatResult[]>;
  run(response: models.ResponsesTurn, options: TurnOptions): Promise<models.ResponsesResult[]>;
  async run(message: models.Turn, options: TurnOptions): Promise<models.ResultMessage[]> {
    const { conversation, turn, signal } = only(options, "conversation", "turn", "signal");
    if (typeof conversation !== "string" || !conversation || !Number.isSafeInteger(turn) || turn < 0) {
      throw new Refused("invalid_request", "give the conversation's name, and the turn's number, 0 or more");
    }
    const { calls, reply } = readTurn(message);
    const place = `turn ${turn} of conversation ${stringify(conversation)}`;
    const answers: models.Answer[] = [];
    for (const [position, asked] of calls.entries()) {
      const { text, failed } = await this.#answer(asked, agentCallId(conversation, turn, position), place, signal);
      answers.push({ id: asked.id, text: cut(text), failed });
    }
    return reply(answers);
  }

  async #answer(
    { name, input }: models.ModelCall,
    id: string,
    place: string,
    signal?: AbortSignal,
  ): Promise<Omit<models.Answer, "id">> {
    try {
      const output = outputOf(await call(this.#api, name, this.#input(name, input), { id, signal, fromJSON: true }));
      return { failed: false, text: typeof output === "string" && output ? output : stringify(output) };
    } catch (error) {
      if (error instanceof ResultErased)
        return { failed: false, text: "The call succeeded, but its result has been erased. Do not repeat it." };
      // A model answers an error with a new call, which is safe only if this one's outcome is known.
      if (!(error instanceof ToolFailed || error instanceof Refused)) throw error;
      if (!error.receipt) {
        if (error.code === "idempotency_conflict") {
          // The server's advice to choose a new ID could repeat an effect here.
          throw conflict(place, id, error.message.replace(/^idempotency_conflict: |\W*choose a new ID.*/g, ""));
        }
        if (!inputRefusals.includes(error.code)) throw error;
        await this.#checkUnused(id, place, error, signal);
      }
      return { failed: true, text: inKnownNames(error, this.#tools.get(name)?.renamed ?? {}) };
    }
  }

  #input(name: string, given: unknown): object {
    const refusal = (message: string): Refused => new Refused("invalid_request", message);
    const tool = this.#tools.get(name);
    if (!tool) throw refusal(`there is no tool ${stringify(name)}; use one of: ${this.names.join(", ")}`);
    if (!isObject(given)) throw refusal("the arguments must be one JSON object");
    if (hasRounded(given)) throw refusal("an integer has too many digits for this program to pass on exactly");
    const renamed = new Map(Object.entries(tool.renamed ?? {}));
    const own = Object.fromEntries(Object.entries(given).map(([key, value]) => [renamed.get(key) ?? key, value]));
    if (Object.keys(own).length < Object.keys(given).length) throw refusal("an argument is given under two names");
    return own;
  }

  /** A refusal says nothing of an earlier call under the ID (I12). */
  async #checkUnused(id: string, place: string, cause: Error, signal?: AbortSignal): Promise<void> {
    const earlier = await status(this.#api, id, { signal }).catch((error: unknown) => {
      if (!hasCode(error, "not_found")) throw error;
    });
    if (earlier) throw conflict(place, id, `it called ${earlier.tool}, and now: ${cause.message}`);
  }
}

function conflict(place: string, id: string, cause: string): Refused {
  const advice =
    "Run the saved turn unchanged, with the same tools. Under another conversation or turn it would run again.";
  return new Refused("idempotency_conflict", `${place} does not repeat its earlier call ${id} (${cause}). ${advice}`);
}

/** Replaces a tool's own names where a schema's complaint has them, and explains any that other words have. */
function inKnownNames({ code, message }: Refused | ToolFailed, renamed: Record<string, string>): string {
  const known = new Map(Object.entries(renamed).map(([given, own]) => [own, given]));
  if (known.size === 0) return message;
  const longestFirst = [...known.keys()].sort((a, b) => b.length - a.length);
  const names = longestFirst.map((own) => own.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  const inComplaint = new RegExp(`(?<=at /|['"])(?:${names})(?=['"/:])`, "gu");
  const text = code === "invalid_input" ? message.replace(inComplaint, (own) => known.get(own) ?? own) : message;
  const left = new Set(text.match(new RegExp(`(?<![\\p{L}\\p{N}_])(?:${names})(?![\\p{L}\\p{N}_])`, "gu")));
  return Array.from(left, (own) => `(${own} is your argument ${known.get(own)}) `).join("") + text;
}

/** Anthropic's library parses arguments itself, and rounds large integers. A short number, as 1e20, lost no digit. */
function hasRounded(value: unknown): boolean {
  if (typeof value !== "number") return typeof value === "object" && Object.values(value ?? {}).some(hasRounded);
  return Math.abs(value) > Number.MAX_SAFE_INTEGER && Number(value.toPrecision(15)) !== value;
}

function cut(text: string): string {
  const size = Buffer.byteLength(text);
  if (size <= maxResultBytes) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(maxResultBytes));
  return `${text.slice(0, read)}\n[cut: the result has ${size} bytes, and these are the first ${maxResultBytes}]`;
}
