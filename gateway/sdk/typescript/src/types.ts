import type { components } from "./generated/openapi.js";

type Schemas = components["schemas"];

export type CallInput = Schemas["CallInput"];
export type CallRequest = Schemas["CallRequest"];
export type CallSummary = Schemas["CallSummary"];
export type Case = Schemas["Case"];
export type CaseReport = Schemas["CaseReport"];
export type Evaluation = Schemas["Evaluation"];
export type EvaluationRequest = Schemas["EvaluationRequest"];
export type FileObject = Schemas["File"];
export type Found = Schemas["Found"];
export type Hit = Schemas["Hit"];
export type Principal = Schemas["Principal"];
export type Problem = Schemas["Problem"];
export type PublishRequest = Schemas["PublishRequest"];
export type PushRequest = Schemas["PushRequest"];
export type Receipt = Schemas["Receipt"];
export type Release = Schemas["Release"];
export type Replay = Schemas["Replay"];
export type Scope = Schemas["Scope"];
export type Tool = Schemas["Tool"];

/** What every request takes. */
export interface Abortable {
  /** Stops the waiting. It does not cancel a call that was sent. */
  signal?: AbortSignal | undefined;
}
