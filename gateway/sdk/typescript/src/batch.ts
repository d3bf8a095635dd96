import { setMaxListeners } from "node:events";
import { Readable } from "node:stream";
import type { Api } from "./api.js";
import { type CallOptions, call, checkId, inputRefusals, outputOf, status } from "./calls.js";
import { OutcomeUnknown, QilbeeError, Refused } from "./errors.js";
import { stringify } from "./json.js";
import { only } from "./options.js";
import { pause } from "./retry.js";
import type { Receipt } from "./types.js";
import { Window } from "./window.js";

/** Leaves room in an ID for an input's number and its attempt. */
const maxPrefixLength = 100;
/** How many new IDs one run gives an input that does not start. */
const restarts = 2;
const restartPauseMs = 500;
/** These bound the results that wait for an earlier one, or for the caller. */
const backlogResults = 4096;
const backlogLength = 64 << 20;
/** The reasons for `not_started` in which the input has no part. */
const sharedFailures = ["sandbox_unavailable", "packages_unavailable", "artifact_mismatch", "profile_mismatch"];

export interface BatchOptions extends Omit<CallOptions, "id" | "waitMs"> {
  /** The prefix of the calls' IDs. Input N, counted from 1, has the ID `PREFIX-N`. */
  id: string;
}

/** What became of one input: its output, or the error that `call` would have thrown. */
export type BatchResult<Output = unknown> = { number: number; id: string } & (
  | { ok: true; output: Output; error?: undefined }
  | { ok: false; output?: undefined; error: QilbeeError }
);

export type Inputs = Iterable<object> | AsyncIterable<object>;

/** There is a second attempt only if the first is not_started. Every run follows that chain, so at most one runs. */
function batchId(prefix: string, number: number, attempt: number): string {
  return attempt > 1 ? `${prefix}-${number}.try${attempt}` : `${prefix}-${number}`;
}

/** Whether every input would get the error that one got. */
function concernsAll(error: QilbeeError): boolean {
  if (error instanceof OutcomeUnknown) return !error.receipt;
  if (!(error instanceof Refused)) return false;
  if (error.receipt) return sharedFailures.includes(error.receipt.error?.code ?? "");
  return error.code !== "idempotency_conflict" && !inputRefusals.includes(error.code);
}

export async function* batch(
  api: Api,
  tool: string,
  inputs: Inputs,
  options: BatchOptions,
): AsyncGenerator<BatchResult> {
  only(options ?? ({} as BatchOptions), "id", "expectedRelease", "expectedArtifact", "signal");
  if (options?.id === undefined) {
    throw new Refused("invalid_request", 'a batch needs the prefix of its calls\' IDs, as in { id: "import-7" }');
  }
  checkId(options.id);
  if (options.id.length > maxPrefixLength) {
    throw new Refused("invalid_request", `a batch's ID is a prefix of at most ${maxPrefixLength} characters`);
  }
  yield* new Batch(api, tool, options).run(inputs);
}

interface Started {
  /** Resolves to nothing if an error that is not Qilbee's stopped the batch. */
  done: Promise<{ result: BatchResult; length: number } | undefined>;
}

class Batch {
  /** Ends, with the reason, when no more is to be sent. The calls in flight are still waited for. */
  readonly #starting = new AbortController();
  /** Ends when the calls in flight are no longer waited for. */
  readonly #waiting = new AbortController();
  readonly #window = new Window(this.#starting.signal);
  #backlog = 0;
  #drained = (): void => {};

  constructor(
    private readonly api: Api,
    private readonly tool: string,
    private readonly options: BatchOptions,
  ) {
    setMaxListeners(0, this.#starting.signal, this.#waiting.signal);
  }

  async *run(inputs: Inputs): AsyncGenerator<BatchResult> {
    const { signal } = this.options;
    const hangUp = (): void => {
      this.#starting.abort(signal?.reason);
      this.#waiting.abort();
      this.#drained();
    };
    signal?.addEventListener("abort", hangUp);
    try {
      signal?.throwIfAborted();
      // The stream reads ahead, which is what starts calls while an earlier one is awaited.
      const started: AsyncIterable<Started> = Readable.from(this.#start(inputs), { highWaterMark: backlogResults });
      for await (const { done } of started) {
        const ended = await done;
        if (!ended) continue;
        this.#backlog -= ended.length;
        this.#drained();
        yield ended.result;
      }
      this.#starting.signal.throwIfAborted();
    } finally {
      signal?.removeEventListener("abort", hangUp);
      hangUp();
    }
  }

  async *#start(inputs: Inputs): AsyncGenerator<Started> {
    let number = 0;
    try {
      for await (const input of inputs) {
        while (this.#backlog > backlogLength && !this.#starting.signal.aborted) {
          await new Promise<void>((resolve) => (this.#drained = resolve));
        }
        if (!(await this.#window.acquire(++number))) return;
        yield { done: this.#finish(number, input) };
      }
    } catch (error) {
      this.#starting.abort(error);
    }
  }

  async #finish(number: number, input: object): Started["done"] {
    try {
      const result = await this.#callUntilStarted(number, input);
      if (result.error && concernsAll(result.error)) this.#starting.abort(result.error);
      const length = stringify(result.output ?? result.error).length;
      this.#backlog += length;
      return { result, length };
    } catch (error) {
      this.#starting.abort(error);
      return undefined;
    } finally {
      this.#window.release();
    }
  }

  async #callUntilStarted(number: number, input: object): Promise<BatchResult> {
    const { api, tool, options } = this;
    const signal = this.#waiting.signal;
    const backOff = (retryAfterMs: number): Promise<boolean> => this.#window.backOff(number, retryAfterMs);
    let left = restarts;
    const mayRestart = async (receipt: Receipt, nextId: string): Promise<boolean> => {
      // An attempt that an earlier run made is not counted, or else no later run would get past it.
      if (await status(api, nextId, { signal }).catch(() => false)) return true;
      if (receipt.error?.code === "executor_busy") return backOff(0);
      return left-- > 0 && pause(restartPauseMs, this.#starting.signal);
    };
    for (let attempt = 1; ; attempt++) {
      const id = batchId(options.id, number, attempt);
      try {
        const receipt = await call(api, tool, input, { ...options, id, signal }, backOff);
        const nextId = batchId(options.id, number, attempt + 1);
        if (receipt.state === "not_started" && (await mayRestart(receipt, nextId))) continue;
        return { number, id, ok: true, output: outputOf(receipt) };
      } catch (error) {
        if (error instanceof QilbeeError) return { number, id, ok: false, error };
        throw error;
      }
    }
  }
}
