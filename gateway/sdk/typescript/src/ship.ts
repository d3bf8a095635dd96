import { type Api, longPollMs, newId, path } from "./api.js";
import { hasCode, QilbeeError, Refused } from "./errors.js";
import { type LocalFile, sendWithFiles, upload } from "./files.js";
import { isObject, stringify } from "./json.js";
import { only } from "./options.js";
import type { Request } from "./retry.js";
import type {
  Abortable,
  Case,
  CaseReport,
  Evaluation,
  EvaluationRequest,
  Principal,
  PublishRequest,
  PushRequest,
  Release,
  Replay,
} from "./types.js";

/** Allows for installing the revision's packages. */
const pushSilenceMs = 17 * 60_000;
const keptFailures = 100;
const shownFailures = 5;
const shownLength = 200;

export interface ShipOptions extends Abortable {
  /** The text of the tool's file. */
  source: string;
  /** The file's name, like `add.ts`, whose extension picks the language. Without it, the source is Python. */
  file?: string;
  /** The text of the files that it imports, by their paths from its folder. */
  modules?: Record<string, string>;
  /** Its data files, by their paths from its folder. */
  files?: Record<string, LocalFile>;
  /** Added to the cases that the tool holds. If there are none, the source's doctests are. */
  cases?: Case[];
  /** The rest of the revision, such as its `function`, `packages`, `hosts`, `secrets` and `profile`. */
  options?: Omit<PushRequest, "source" | "modules" | "files">;
  /** Why you propose it, for its reviewer. */
  reason?: string;
  /** Drops the cases that the tool holds. It needs `policy_admin`. */
  replaceCases?: boolean;
  /** Releases it even if its schemas change so as to break callers. */
  allowBreaking?: boolean;
  /** Releases even code that the tool was rolled back from. */
  allowUndo?: boolean;
  /** Releases it even if its answers to recent calls change. */
  acceptChanges?: boolean;
}

/** A revision was evaluated and not accepted. Its `code` is the verdict. */
export class Rejected extends QilbeeError {
  override name = "Rejected";
  readonly evaluation: Evaluation;
  /** The first 100 visible cases that it did not pass. */
  readonly failures: CaseReport[];

  constructor(evaluation: Evaluation, failures: CaseReport[]) {
    const verdict = evaluation.decision?.verdict ?? "incomplete";
    const summary = `${evaluation.tool} was not released: ${verdict}: ${evaluation.decision?.reason}`;
    const more = `qilbee decision show ${evaluation.id} has every case`;
    super(verdict, [summary, ...failures.slice(0, shownFailures).map(describeFailure), more].join("\n"));
    this.evaluation = evaluation;
    this.failures = failures;
  }
}

export async function ship(api: Api, tool: string, options: ShipOptions): Promise<Release> {
  check(options);
  const evaluation = await evaluate(api, tool, options);
  if (evaluation.decision?.verdict === "accepted") return publish(api, evaluation, options);
  const failures: CaseReport[] = [];
  const segments = ["evaluations", evaluation.id, "cases"];
  for await (const report of api.list<CaseReport>(
    (page) => api.scoped(segments, { ...page, failing: true }),
    options,
  )) {
    if (failures.push(report) === keptFailures) break;
  }
  throw new Rejected(evaluation, failures);
}

function check(given: ShipOptions): void {
  const flags = ["replaceCases", "allowBreaking", "allowUndo", "acceptChanges"] as const;
  const {
    source,
    cases = [],
    options = {},
  } = only(given, "source", "file", "modules", "files", "cases", "options", "reason", ...flags, "signal");
  if (typeof source !== "string") throw new Refused("invalid_request", "source must be the text of the tool's file");
  if (!Array.isArray(cases)) throw new Refused("invalid_request", "cases must be an array of objects");
  // The server refuses the keys that it does not know.
  if (!isObject(options) || ["source", "modules", "files"].some((key) => key in options)) {
    throw new Refused("invalid_request", "options must be an object, and source, modules and files go beside it");
  }
}

async function preparePush(api: Api, given: ShipOptions): Promise<PushRequest> {
  const { source, modules, files, options, signal } = given;
  const push: PushRequest = { ...options, source, file: given.file ?? options?.file, modules };
  for (const [name, local] of Object.entries(files ?? {})) {
    const file = await local.describe();
    await upload(api, local, file, { signal });
    push.files = { ...push.files, [name]: { size: file.size, digest: file.digest } };
  }
  // As with the command, an administrator who names a permission also grants it.
  if (push.grant === undefined && (push.hosts?.length || push.secrets?.length || push.profile)) {
    const me = await api.get<Principal>(path(["me"]), "subject", { signal });
    push.grant = me.capabilities?.includes("policy_admin");
  }
  return push;
}

async function evaluate(api: Api, tool: string, options: ShipOptions): Promise<Evaluation> {
  const { cases, signal } = options;
  const message: EvaluationRequest = {
    tool,
    push: await preparePush(api, options),
    cases,
    doctests: !cases?.length,
    reason: options.reason,
    replace_cases: options.replaceCases,
    keep_rollbacks: !options.allowUndo,
  };
  // An equal evaluation answers under its own ID.
  const send = (request: Request): Promise<Evaluation> =>
    api.send(request, (reply) => typeof reply.id === "string" && String(reply.candidate).startsWith("sha256:"));
  const id = newId();
  const target = api.scoped(["evaluations", id]);
  let evaluation = await sendWithFiles(api, message, { signal }, (body) =>
    send({ kind: "write", method: "PUT", target, body, id, generatedId: true, silenceMs: pushSilenceMs, signal }),
  );
  while (!evaluation.decision) {
    const poll = api.scoped(["evaluations", evaluation.id], { wait_ms: longPollMs });
    evaluation = await send({ kind: "poll", method: "GET", target: poll, id: evaluation.id, signal });
  }
  return evaluation;
}

async function publish(api: Api, { id, tool }: Evaluation, options: ShipOptions): Promise<Release> {
  const message: PublishRequest = {
    decision: id,
    allow_breaking: options.allowBreaking,
    allow_undo: options.allowUndo,
    accept_changes: options.acceptChanges,
  };
  const target = api.scoped(["tools", tool, "releases"]);
  const request: Request = {
    kind: "write",
    method: "POST",
    target,
    body: stringify(message),
    id,
    signal: options.signal,
  };
  for (;;) {
    try {
      return await api.send(request, (reply) => reply.tool === tool && typeof reply.artifact_digest === "string");
    } catch (error) {
      if (error instanceof Refused && error.code === "answers_changed") error.message += describeChanges(error.replay);
      // The server does the waiting for a replay.
      if (!hasCode(error, "still_open")) throw error;
    }
  }
}

function brief(value: unknown): string {
  const text = stringify(value);
  return text.length > shownLength ? `${text.slice(0, shownLength)}...` : text;
}

function describeAnswer(answer: { output?: unknown; error?: { code: string; message: string } | null } | null): string {
  if (answer?.error) return `${answer.error.code} ${brief(answer.error.message)}`;
  return answer && "output" in answer ? brief(answer.output) : "no answer";
}

function describeFailure({ number, case: given, actual, candidate }: CaseReport): string {
  const { input, expected, matches, raises } = given;
  const wanted = raises
    ? `to raise ${brief(raises)}`
    : "expected" in given || matches
      ? brief(matches ?? expected)
      : "success";
  const note = candidate.note ? ` (${brief(candidate.note)})` : "";
  return `  case ${number}: input ${brief(input)}, expected ${wanted}, got ${describeAnswer(actual)}${note}`;
}

function describeChanges(replay: Replay | undefined): string {
  const changes = (replay?.findings?.changes ?? []).slice(0, shownFailures).map((change) => {
    const [was, now] = [describeAnswer(change.old ?? null), describeAnswer(change.new ?? null)];
    return `\n  input ${brief(change.input)}: was ${was}, now ${now}`;
  });
  return `${changes.join("")}\nif the new answers are right, ship again with acceptChanges: true`;
}
