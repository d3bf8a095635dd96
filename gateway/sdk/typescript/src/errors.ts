import type { Receipt, Replay } from "./types.js";

/** The base of this package's errors. */
export class QilbeeError extends Error {
  override name = "QilbeeError";
  /** The stable name of the cause. */
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** This request ran nothing and changed nothing. */
export class Refused extends QilbeeError {
  override name = "Refused";
  /** With `not_started`, which uses up the call's ID. */
  readonly receipt: Receipt | undefined;
  /** With `answers_changed`. */
  readonly replay: Replay | undefined;
  /** How long the server asked the caller to wait, or 0. */
  readonly retryAfterMs: number;

  constructor(
    code: string,
    message: string,
    details: Partial<Pick<Refused, "receipt" | "replay" | "retryAfterMs">> = {},
  ) {
    super(code, `${code}: ${message}`);
    this.receipt = details.receipt;
    this.replay = details.replay;
    this.retryAfterMs = details.retryAfterMs ?? 0;
  }
}

/** The tool ran, and failed or was cancelled. It may have had effects first. */
export class ToolFailed extends QilbeeError {
  override name = "ToolFailed";
  readonly receipt: Receipt;

  constructor(receipt: Receipt) {
    const cause = receipt.error ? `: ${receipt.error.code}: ${receipt.error.message}` : "";
    const ending = receipt.state === "cancelled" ? "was cancelled" : "failed";
    super(receipt.error?.code ?? receipt.state, `call ${receipt.id} of ${receipt.tool} ${ending}${cause}`);
    this.receipt = receipt;
  }
}

/** The request may have taken effect. Repeat it under the same `id`, and never under a new one. */
export class OutcomeUnknown extends QilbeeError {
  override name = "OutcomeUnknown";
  readonly id: string;
  /** The call's receipt, if that is what leaves the outcome unknown. */
  readonly receipt: Receipt | undefined;

  constructor(id: string, reason: string, receipt?: Receipt) {
    super("outcome_unknown", `the outcome of ${id} is unknown: ${reason}`);
    this.id = id;
    this.receipt = receipt;
  }
}

/** The call succeeded, and its output has since been erased. */
export class ResultErased extends QilbeeError {
  override name = "ResultErased";
  readonly receipt: Receipt;

  constructor(receipt: Receipt) {
    super("payload_erased", `call ${receipt.id} of ${receipt.tool} succeeded, but its output has been erased`);
    this.receipt = receipt;
  }
}

export function hasCode(error: unknown, code: string): error is QilbeeError {
  return error instanceof QilbeeError && error.code === code;
}

export function messageOf(error: unknown): string {
  // A connection that failed at each of a host's addresses has no message of its own.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}
