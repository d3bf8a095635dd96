import { type Api, checkDuration, longPollMs, newId, type Recognizer } from "./api.js";
import { OutcomeUnknown, Refused, ResultErased, ToolFailed } from "./errors.js";
import { sendWithFiles } from "./files.js";
import { exactly } from "./json.js";
import type { BackOff, Request } from "./retry.js";
import type { Abortable, CallRequest, Receipt } from "./types.js";

export interface WaitOptions extends Abortable {
  /** The longest wait for the call to end. */
  waitMs?: number | undefined;
}

export interface CallOptions extends WaitOptions {
  /** The tool runs at most once under this ID. Without one, each call is new. */
  id?: string | undefined;
  /** Refuses the call unless this release is current. */
  expectedRelease?: number | undefined;
  /** Refuses the call unless the revision with this digest is current. */
  expectedArtifact?: string | undefined;
}

/** The refusals that are about a call's input, which another input may not get. */
export const inputRefusals = ["invalid_input", "invalid_request", "limit_exceeded", "unknown_file"];

const openStates: unknown[] = ["running", "pending_or_unknown"];
const finalStates: unknown[] = ["succeeded", "failed", "cancelled", "not_started", "abandoned"];

function isReceiptOf(id: string): Recognizer {
  return (reply) => reply.id === id && (openStates.includes(reply.state) || finalStates.includes(reply.state));
}

function pollMs(deadline: number): number {
  return Math.ceil(Math.min(Math.max(deadline - performance.now(), 0), longPollMs));
}

export function checkId(id: string): void {
  if (typeof id !== "string") throw new Refused("invalid_request", `an ID must be a string, not ${typeof id}`);
  if (!/^[A-Za-z0-9][\w.:-]{0,127}$/.test(id)) {
    throw new Refused(
      "invalid_request",
      "an ID must be 1 to 128 of A-Z a-z 0-9 _ . : -, starting with a letter or digit",
    );
  }
}

export async function call(
  api: Api,
  tool: string,
  input: object,
  // An input that was read from JSON has numbers that stand for their short decimal forms.
  options: CallOptions & { fromJSON?: boolean },
  backOff?: BackOff,
): Promise<Receipt> {
  const { id = newId(), waitMs, signal } = options;
  checkId(id);
  checkDuration("waitMs", waitMs);
  const generatedId = options.id === undefined;
  const deadline = waitMs === undefined ? undefined : performance.now() + waitMs;
  const message: CallRequest = {
    tool,
    input,
    wait_ms: pollMs(deadline ?? Infinity),
    generated_id: generatedId || undefined,
    expected_release: options.expectedRelease,
    expected_artifact: options.expectedArtifact,
  };
  const target = api.scoped(["invocations", id]);
  const request: Request = { kind: "call", method: "PUT", target, id, generatedId, signal, backOff };
  const send = (body: string): Promise<Receipt> => api.send({ ...request, body }, isReceiptOf(id));
  return follow(
    api,
    await sendWithFiles(api, message, request, send, options.fromJSON ? undefined : exactly),
    deadline,
    signal,
  );
}

export async function status(api: Api, id: string, { waitMs = 0, signal }: WaitOptions): Promise<Receipt> {
  checkDuration("waitMs", waitMs);
  const deadline = performance.now() + waitMs;
  return follow(api, await read(api, "read", id, deadline, signal), deadline, signal);
}

export function cancel(api: Api, id: string, { signal }: Abortable): Promise<Receipt> {
  const target = api.scoped(["invocations", id, "cancel"]);
  return api.send({ kind: "write", method: "POST", target, id, signal }, isReceiptOf(id));
}

function read(api: Api, kind: "read" | "poll", id: string, deadline: number, signal?: AbortSignal): Promise<Receipt> {
  const target = api.scoped(["invocations", id], { wait_ms: pollMs(deadline) });
  return api.send({ kind, method: "GET", target, id, signal }, isReceiptOf(id));
}

/** With no deadline, it waits for as long as the call runs, and for the client's patience while that is unknown. */
async function follow(api: Api, first: Receipt, deadline: number | undefined, signal?: AbortSignal): Promise<Receipt> {
  let receipt = first;
  let patienceEnds: number | undefined;
  while (openStates.includes(receipt.state)) {
    patienceEnds = receipt.state === "running" ? undefined : (patienceEnds ?? performance.now() + api.patienceMs);
    const until = deadline ?? patienceEnds ?? Infinity;
    if (performance.now() >= until) break;
    receipt = await read(api, "poll", receipt.id, until, signal);
  }
  return receipt;
}

/** Returns a call's output, or throws the error that its receipt stands for. */
export function outputOf(receipt: Receipt): unknown {
  switch (receipt.state) {
    case "succeeded":
      if (receipt.payload_erased) throw new ResultErased(receipt);
      return receipt.output;
    case "failed":
    case "cancelled":
      throw new ToolFailed(receipt);
    case "not_started": {
      const cause = receipt.error ? `: ${receipt.error.code}: ${receipt.error.message}` : "";
      throw new Refused("not_started", `call ${receipt.id} did not start, and its ID is used up${cause}`, { receipt });
    }
    default: {
      const reason = receipt.reason ? `: ${receipt.reason}` : "";
      throw new OutcomeUnknown(receipt.id, `it is ${receipt.state}${reason}`, receipt);
    }
  }
}
