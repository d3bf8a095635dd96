// Tells Qilbee's own refusals from those of a proxy or another product.
import type { IncomingMessage } from "node:http";
import { parseObject } from "./json.js";
import type { Problem } from "./types.js";

const codesByStatus: Record<number, string[]> = {
  400: ["invalid_request"],
  401: ["unauthenticated"],
  403: ["forbidden", "not_granted", "quota_exceeded", "call_declined"],
  404: ["not_found"],
  408: ["invalid_request"],
  409: [
    "idempotency_conflict",
    "release_mismatch",
    "reference_mismatch",
    "not_released",
    "artifact_revoked",
    "tool_archived",
    "decision_not_accepted",
    "decision_stale",
    "already_published",
    "already_decided",
    "breaking_change",
    "answers_changed",
    "no_rollback_target",
    "cases_changed",
    "still_open",
    "executor_in_use",
    "lease_lost",
    "revision_mismatch",
    "budget_exhausted",
  ],
  413: ["limit_exceeded"],
  421: ["misdirected"],
  422: [
    "invalid_request",
    "invalid_input",
    "invalid_source",
    "invalid_schema",
    "invalid_cases",
    "unknown_policy",
    "unknown_file",
  ],
  429: ["overloaded"],
  500: ["internal"],
  503: ["no_executor", "unavailable", "packages_unavailable", "restore_pending", "outcome_unknown"],
  507: ["disk_full"],
};

export function recognizeProblem(response: IncomingMessage, body: string): Problem | undefined {
  const problem = mediaTypeOf(response) === "application/problem+json" ? parseObject(body) : undefined;
  // Qilbee sends neither of the standard members type and instance.
  if (!problem?.title || problem.status !== response.statusCode || problem.type || problem.instance) return undefined;
  const known = codesByStatus[response.statusCode ?? 0]?.some((code) => code === problem.code);
  return known ? (problem as Problem) : undefined;
}

export function mediaTypeOf(response: IncomingMessage): string {
  return (response.headers["content-type"] ?? "").replace(/;.*/, "").trim().toLowerCase();
}

/** Reads Retry-After, as seconds or as a date. It is 0 if there is no wait. */
export function retryAfterMs(response: IncomingMessage): number {
  const value = response.headers["retry-after"] ?? "";
  return /^\d+$/.test(value) ? Number(value) * 1000 : Math.max(Date.parse(value) - Date.now(), 0) || 0;
}
