// When a request is repeated, and what is then known of it (guarantee I12).
import { setTimeout } from "node:timers/promises";
import { OutcomeUnknown, type QilbeeError, Refused } from "./errors.js";
import { type Exchange, Failure } from "./transport.js";

const firstPauseMs = 50;
const longestPauseMs = 1000;

/** Waits after `overloaded`, and says whether to repeat the request. */
export type BackOff = (retryAfterMs: number) => Promise<boolean>;

export interface Request extends Exchange {
  /** A poll reads something that a server has accepted. A transfer moves a file, and is harmless to repeat. */
  kind: "read" | "poll" | "transfer" | "call" | "write";
  /** The ID under which the request is safe to repeat, or that it asks after. */
  id?: string;
  /** Whether no earlier request can have had that ID. */
  generatedId?: boolean;
  backOff?: BackOff | undefined;
}

/** Returns false if the signal ended the pause. */
export function pause(ms: number, signal?: AbortSignal): Promise<boolean> {
  return setTimeout(Math.min(ms, 2 ** 31 - 1), true, { signal }).catch(() => false);
}

/** The attempts at one request. */
export class Attempts {
  #deadline: number | undefined;
  #pauseMs = firstPauseMs;
  /** The latest failure that left an attempt's fate unknown. */
  #doubt: Failure | undefined;

  constructor(
    private readonly request: Request,
    private readonly patienceMs: number,
  ) {}

  /** Returns when it is time for another attempt, or else throws the caller's error. */
  async failed(last: unknown): Promise<void> {
    if (!(last instanceof Failure)) throw last;
    if (last.code === "outcome_unknown" || last.code === "internal") this.#doubt = last;
    if (!(await this.#wait(last))) throw conclude(this.request, last, this.#doubt);
  }

  async #wait(last: Failure): Promise<boolean> {
    const { backOff, kind, signal } = this.request;
    if (last.code === "overloaded" && backOff) {
      this.#deadline = undefined;
      return backOff(last.retryAfterMs);
    }
    if (this.#deadline === undefined || last.progressed) this.#deadline = performance.now() + this.patienceMs;
    // A server that cannot be reached is waited for only if it may hold the request.
    const awaited = last.code === "unavailable" && (this.#doubt !== undefined || kind === "poll");
    const transient = last === this.#doubt || last.retryAfterMs > 0 || awaited;
    const pauseMs = Math.max(this.#pauseMs, last.retryAfterMs);
    this.#pauseMs = Math.min(2 * this.#pauseMs, longestPauseMs);
    return transient && this.#deadline - performance.now() > pauseMs && pause(pauseMs, signal);
  }
}

function conclude(request: Request, last: Failure, doubt: Failure | undefined): QilbeeError {
  const { kind, id, generatedId } = request;
  const unknown = (reason: string): OutcomeUnknown => new OutcomeUnknown(id ?? "the request", reason);
  const writes = kind === "call" || kind === "write";
  if (kind === "poll") return unknown(`it was accepted, but its state cannot be read: ${last.message}`);
  if (writes && doubt === last) return unknown(last.message);
  if (writes && doubt) return unknown(`${doubt.message}; a later attempt failed with ${last.code}: ${last.message}`);
  const code = last.code === "outcome_unknown" ? "unavailable" : last.code;
  if (id !== undefined && !generatedId && precedesLookup(code, kind)) {
    const fate = last.unsent ? "was not sent" : `failed with ${code}`;
    return unknown(`this request ${fate}, but an earlier one with its ID may have taken effect: ${last.message}`);
  }
  return new Refused(code, last.message, last);
}

/** Whether a code is a transient failure that can come before any ID is looked up. */
function precedesLookup(code: string, kind: Request["kind"]): boolean {
  if (["unavailable", "overloaded", "restore_pending", "misdirected", "internal"].includes(code)) return true;
  // A call gets these only once its ID has been found unused.
  return kind !== "call" && ["no_executor", "disk_full", "packages_unavailable"].includes(code);
}
