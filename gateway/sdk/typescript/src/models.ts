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

export type Turn = AnthropicTurn | ChatTurn | ResponsesTurn;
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

/** Returns a turn's calls in order, and what turns their answers into messages of the same API. */
export function readTurn(turn: Turn): { calls: ModelCall[]; reply: (answers: Answer[]) => ResultMessage[] } {
  const message: Record<string, unknown> = isObject(turn) ? turn : { output: turn };
  if (Array.isArray(message.output)) {
    const calls = objects(message.output).filter((item) => item.type === "function_call");
    return {
      calls: calls.map((item) => functionCall(item.call_id, item)),
      reply: (answers) => answers.map((it) => ({ type: "function_call_output", call_id: it.id, output: marked(it) })),
    };
  }
  if (Array.isArray(message.tool_calls)) {
    return {
      calls: objects(message.tool_calls).flatMap((item) =>
        isObject(item.function) ? [functionCall(item.id, item.function)] : [],
      ),
      reply: (answers) => answers.map((it) => ({ role: "tool", tool_call_id: it.id, content: marked(it) })),
    };
  }
  // A whole chat completion would otherwise pass for a turn with no calls, and end the loop.
  if (!("content" in message || "role" in message)) {
    throw new Refused(
      "invalid_request",
      "give an Anthropic message, a chat completion's message, or an OpenAI response",
    );
  }
  const blocks = objects(message.content).filter((block) => block.type === "tool_use");
  return {
    calls: blocks.map((block) => ({ id: String(block.id), name: String(block.name), input: block.input })),
    reply: (answers) => [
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
  };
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
