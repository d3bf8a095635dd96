export { newId } from "./api.js";
export type { BatchOptions, BatchResult } from "./batch.js";
export { type CallOptions, outputOf, type WaitOptions } from "./calls.js";
export { type CallFilter, Client } from "./client.js";
export type { ClientOptions } from "./config.js";
export { OutcomeUnknown, QilbeeError, Refused, ResultErased, ToolFailed } from "./errors.js";
export type { CallEvent } from "./events.js";
export { LocalFile } from "./files.js";
export { parse as parseJSON, stringify as stringifyJSON } from "./json.js";
export type {
  AnthropicResults,
  AnthropicTool,
  AnthropicTurn,
  ChatResult,
  ChatTool,
  ChatTurn,
  ResponsesResult,
  ResponsesTool,
  ResponsesTurn,
} from "./models.js";
export { Rejected, type ShipOptions } from "./ship.js";
export { agentCallId, Toolset, type TurnOptions } from "./toolset.js";
export type * from "./types.js";
