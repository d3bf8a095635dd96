// The parts of the model APIs' formats that an agent loop needs. They are structural, so
// they fit the types of @anthropic-ai/sdk and openai, and this package depends on neither.
import { Refused } from "./errors.js";
import { isObject, parseObject } from "./json.js";

export interface ObjectSchema {
  type: "object";
  [keyword: string]: unknown;
}

export interface AnthropicTool {
  name: string;
  description: string;
  input_schema: ObjectSchema;
}

export interface AnthropicTurn {
  content: string | readonly { type: string }[];
  tool_calls?: never;
}

export interface AnthropicResults {
  role: "user";
  content: { type: "tool_result"; tool_use_id: string; content: string; is_error: boolean }[];
}

export interface ChatTool {
  type: "function";
  function: { name: string; description: string; parameters: ObjectSchema };
}

export interface ChatTurn {
  role: "assistant";
  tool_calls?: readonly { id: string }[] | null | undefined;
}

export interface ChatResult {
  role: "tool";
  tool_call_id: string;
  content: string;
}

export interface ResponsesTool {
  type: "function";
  name: string;
  description: string;
  parameters: ObjectSchema;
  strict: false;
}

/** A response, or its output items. */
export type ResponsesTurn = { output: readonly object[] } | readonly object[];

export interface ResponsesResult {
  type: "function_call_output";
  call_id: string;
  output: string;
}

/** The `content` of an Anthropic message. */
export type AnthropicBlocks = readonly { type: "text" | "thinking" | "tool_use" }[];

export interface ChatCompletion {
  choices: readonly { message: ChatTurn }[];
}

export type Turn = AnthropicTurn | AnthropicBlocks | ChatTurn | ChatCompletion | ResponsesTurn;
export type ResultMessage = AnthropicResults | ChatResult | ResponsesResult;

/** A call that a model asks for. Its input is whatever the model wrote. */
export interface ModelCall {
  id: string;
  name: string;
  input: unknown;
}

export interface Answer {
  id: string;
  text: string;
  failed: boolean;
}

type Item = Record<string, unknown>;
type Reply = (answers: Answer[]) => ResultMessage[];

/** By the kind of call, which tells the APIs apart. */
const replies = {
  tool_use: (answers) => [
    {
      role: "user",
      content: answers.map((it) => ({
        type: "tool_result",
        tool_use_id: it.id,
        content: it.text,
        is_error: it.failed,
      })),
    },
  ],
  function: (answers) => answers.map((it) => ({ role: "tool", tool_call_id: it.id, content: marked(it) })),
  function_call: (answers) =>
    answers.map((it) => ({ type: "function_call_output", call_id: it.id, output: marked(it) })),
} satisfies Record<string, Reply>;

const cutOff: unknown[] = ["max_tokens", "model_context_window_exceeded", "length", "incomplete"];

/** Returns a turn's calls in order, and what turns their answers into messages of the same API. */
export function readTurn(turn: unknown): { calls: ModelCall[]; reply: Reply } {
  const choices = isObject(turn) ? objects(turn.choices) : [];
  if (choices.length > 1)
    throw new Refused("invalid_request", "the completion has several choices: give the message of one");
  const items = itemsOf(choices.length > 0 ? choices[0]?.message : turn);
  const calls = items.flatMap((item) => callOf(item) ?? []);
  const kind = calls[0]?.kind;
  if (!kind) return { calls, reply: () => [] };
  if (calls.some((call) => call.kind !== kind)) throw notATurn();
  // Its last call may lack arguments, and still fit the schema.
  const parts = objects([turn, choices, items].flat());
  if (parts.some((part) => [part.stop_reason, part.finish_reason, part.status].some((it) => cutOff.includes(it)))) {
    const advice = "discard it, and ask the model again with room for more tokens";
    throw new Refused("invalid_request", `the model's turn was cut off, so it was not run: ${advice}`);
  }
  return { calls, reply: replies[kind] };
}

function notATurn(): Refused {
  const forms = "its message, its response, or their list of items";
  return new Refused("invalid_request", `give one turn of a model, and not a history: ${forms}`);
}

/** What is not one turn must not pass for a turn with no calls, which ends the loop. */
function itemsOf(turn: unknown): Item[] {
  let message = isObject(turn) ? (turn.output ?? turn) : turn;
  if (Array.isArray(message)) {
    if (message.every(isItem)) return message;
    if (message.length > 1) throw notATurn();
    message = message[0];
  }
  if (!isObject(message) || message.function_call) throw notATurn();
  const isModels = message.role === undefined ? "content" in message && !message.type : message.role === "assistant";
  const items = partsOf(message);
  if (!isModels || !items.every(isItem)) throw notATurn();
  return items;
}

function partsOf(message: Item): Item[] {
  const calls = objects(message.tool_calls);
  return calls.length > 0 ? calls : objects(message.content);
}

/** Whether it can be a part of one turn. A Responses API message can, since it holds no calls. */
function isItem(item: unknown): boolean {
  if (!isObject(item)) return false;
  if (item.role) return item.type === "message" && item.role === "assistant" && !partsOf(item).some(callOf);
  if (!item.type) return callOf(item) !== undefined;
  return !["tool_result", "function_call_output", "tool_call"].includes(String(item.type));
}

function callOf(item: Item): (ModelCall & { kind: keyof typeof replies }) | undefined {
  if (item.type === "tool_use")
    return { kind: item.type, id: String(item.id), name: String(item.name), input: item.input };
  if (item.type === "function_call") return { kind: item.type, ...functionCall(item.call_id, item) };
  return isObject(item.function) ? { kind: "function", ...functionCall(item.id, item.function) } : undefined;
}

function objects(list: unknown): Record<string, unknown>[] {
  return Array.isArray(list) ? list.filter(isObject) : [];
}

function functionCall(id: unknown, { name, arguments: given }: Record<string, unknown>): ModelCall {
  const input = typeof given === "string" ? parseObject(given.trim() || "{}") : given;
  return { id: String(id), name: String(name), input };
}

/** OpenAI's APIs have no flag for an error. */
function marked({ text, failed }: Answer): string {
  return failed ? `Error: ${text}` : text;
}
