"""The API's documents. Generated from the OpenAPI document by generate.py: do not edit."""

from __future__ import annotations

from typing import Any, Literal, TypedDict


class Answer(TypedDict, total=False):
    call: str
    error: Failure
    output: Any


class _AnswerChange(TypedDict):
    call: str


class AnswerChange(_AnswerChange, total=False):
    erased: bool
    input: Any
    large: bool
    new: Answer
    old: Answer


class Archival(TypedDict):
    at: str
    by: str


class _Attempt(TypedDict):
    grade: Literal["passed", "failed", "unknown"]
    usage: Usage


class Attempt(_Attempt, total=False):
    invocation: str
    note: str
    score: float | None
    scoring: str
    starved: bool


class _CallInput(TypedDict):
    id: str
    input: Any
    tool: str


class CallInput(_CallInput, total=False):
    hidden: bool


class _CallRequest(TypedDict):
    input: Any
    tool: str


class CallRequest(_CallRequest, total=False):
    draft: str
    expected_artifact: str
    expected_release: int
    generated_id: bool
    record: bool
    wait_ms: int | None


class _CallSummary(TypedDict):
    caller: str
    id: str
    release: int | None
    settled_at: str
    state: Literal["succeeded", "failed", "cancelled", "not_started", "abandoned"]
    tool: str
    wall_ms: int | None


class CallSummary(_CallSummary, total=False):
    canary: str
    code: str
    development: str
    draft: bool
    evaluation: str
    parent: str
    replay: bool


class Canary(TypedDict):
    artifact_digest: str
    decision: str
    id: str
    percent: int
    started_at: str
    started_by: str


class _Case(TypedDict):
    input: Any


class Case(_Case, total=False):
    erased: bool
    expected: Any
    hidden: bool
    http: list[Exchange] | None
    id: str
    matches: Any
    now: str
    raises: str
    succeeds: bool
    tolerance: float


class _CaseReport(TypedDict):
    actual: Result | None
    baseline: Attempt | None
    candidate: Attempt
    case: Case
    number: int


class CaseReport(_CaseReport, total=False):
    erased: bool
    new: bool
    seen: bool


class _ChildRefusal(TypedDict):
    error: Failure
    number: int


class ChildRefusal(_ChildRefusal, total=False):
    tool: str


class ChildRequest(TypedDict):
    input: Any
    number: int
    tool: str


class _Comparison(TypedDict):
    candidate: str
    environment: str
    executor_image: str
    harness: str
    permissions: str
    tasks: list[str] | None


class Comparison(_Comparison, total=False):
    baseline: str
    model: str
    provider: str
    tools: list[str] | None


class Conditions(TypedDict, total=False):
    http: list[Exchange] | None
    now: str


class Content(TypedDict):
    digest: str
    size: int


class _Decision(TypedDict):
    baseline: Tally | None
    candidate: Tally
    id: str
    reason: str
    verdict: Literal["accepted", "rejected", "incomplete", "cancelled", "unknown_consumption"]


class Decision(_Decision, total=False):
    decided_at: str
    trials: str


class _Disposition(TypedDict):
    state: Literal[
        "waiting", "published", "canary", "canary_ended", "superseded", "declined", "stale", "revoked", "archived"
    ]


class Disposition(_Disposition, total=False):
    at: str
    by: str
    reason: str
    release: int
    superseded_by: str


class _Evaluation(TypedDict):
    baseline_release: int
    candidate: str
    cases: int
    decision: Decision | None
    done: int
    function: str
    harness: str
    id: str
    policy: Policy
    profile: str
    proposer: str
    requested_by: str
    scope: str
    started_at: str
    suite: str
    tenant: str
    tool: str


class Evaluation(_Evaluation, total=False):
    after_revocation: bool
    attempt: int
    baseline: str
    cases_added: int
    comparison: str
    disposition: Disposition
    doctests: int
    earlier_release: int
    hidden: Hidden
    hidden_suite: str
    inherited: Inheritance
    live_eval: bool
    move: MoveBasis
    new_cases: int | None
    notes: list[str] | None
    reason: str
    replaces_cases: bool


class _EvaluationRequest(TypedDict):
    tool: str


class EvaluationRequest(_EvaluationRequest, total=False):
    artifact: str
    cases: list[Case] | None
    comparison: Comparison
    doctests: bool
    keep_rollbacks: bool
    live_eval: bool
    push: PushRequest
    reason: str
    replace_cases: bool


class Exchange(TypedDict):
    request: ExchangeRequest
    response: ExchangeResponse


class _ExchangeRequest(TypedDict):
    method: str
    url: str


class ExchangeRequest(_ExchangeRequest, total=False):
    base64: str
    headers: dict[str, str]
    ignore: list[str] | None
    json: Any
    text: str


class ExchangeResponse(TypedDict, total=False):
    base64: str
    error: Literal["timeout", "reset"]
    headers: dict[str, str]
    json: Any
    status: int
    text: str


class _Failure(TypedDict):
    code: str
    message: str


class Failure(_Failure, total=False):
    exception: list[str] | None
    traceback: str


Fallback = TypedDict("Fallback", {"cause": "Literal['signal', 'review']", "from": "str", "reason": "str", "to": "int"})


class File(TypedDict):
    digest: str
    media_type: str
    name: str
    size: int


class _Found(TypedDict):
    hits: list[Hit] | None
    released: int


class Found(_Found, total=False):
    fallback: str
    ranked_by: Literal["words", "meaning"]
    unembedded: int


class Grounds(TypedDict):
    cases_passed: int
    decision: str
    released_at: str
    rule: str


class _Hidden(TypedDict):
    cases: int
    done: int
    holdout: int
    seed: str
    statistics: Statistics | None


class Hidden(_Hidden, total=False):
    comparison: Comparison
    floor: float
    reason: str
    report: str
    trials: str


class _Hit(TypedDict):
    artifact_digest: str
    description: str
    evidence: Grounds
    network: bool
    parameters: list[str] | None
    recent_calls: int
    release: int
    score: float
    success_rate: float | None
    tool: str


class Hit(_Hit, total=False):
    input_schema: Any
    renamed: dict[str, str]


_Inheritance = TypedDict("_Inheritance", {"from": "str"})


class Inheritance(_Inheritance, total=False):
    dropped: PushOptions
    function: str
    hosts: list[str] | None
    packages: list[str] | None
    profile: str
    secrets: list[str] | None


class Limits(TypedDict, total=False):
    file_bytes: int
    input_bytes: int
    memory_bytes: int
    output_bytes: int
    processes: int
    wall_ms: int


class _MoveBasis(TypedDict):
    decision: str
    policy: Policy


class MoveBasis(_MoveBasis, total=False):
    held_cases: bool
    scorer: str


class Permissions(TypedDict, total=False):
    bindings: dict[str, SecretBinding]
    calls: list[str] | None
    hosts: list[str] | None
    limits: Limits
    secrets: list[str] | None


class Person(TypedDict):
    name: str
    sub: str


class _Playback(TypedDict):
    conditions: str


class Playback(_Playback, total=False):
    answered: list[int] | None
    unexpected: list[UnexpectedRequest] | None


class _Policy(TypedDict):
    revision: int
    rule: str


class Policy(_Policy, total=False):
    inherited: bool
    live_eval: bool
    spec: str


class _Principal(TypedDict):
    capabilities: list[str] | None
    key: str
    operator: bool
    scopes: list[str] | None
    subject: str
    tenant: str


class Principal(_Principal, total=False):
    expires_at: str
    person: Person


class Promotion(TypedDict):
    artifact_digest: str
    scope: str


class PushOptions(TypedDict, total=False):
    function: str
    hosts: list[str] | None
    packages: list[str] | None
    profile: str
    secrets: list[str] | None


class _PushRequest(TypedDict):
    source: str


class PushRequest(_PushRequest, total=False):
    bindings: dict[str, SecretBinding]
    description: str
    draft: bool
    file: str
    files: dict[str, Content]
    function: str
    grant: bool
    grant_calls: bool
    hosts: list[str] | None
    input_schema: Any
    kind: Literal["tool", "procedure"]
    modules: dict[str, str]
    no_inherit: bool
    output_schema: Any
    packages: list[str] | None
    parent: str
    profile: str
    promote: Promotion
    request: str
    secrets: list[str] | None


class _Receipt(TypedDict):
    artifact_digest: str
    caller: str
    cancel_requested: bool
    children: list[str] | None
    error: Failure | None
    executor: str
    executor_key: str
    id: str
    input_digest: str
    logs: str
    output: Any
    profile_digest: str
    release: int | None
    reserved_at: str
    state: Literal["running", "pending_or_unknown", "succeeded", "failed", "cancelled", "not_started", "abandoned"]
    tool: str
    usage: Usage


class Receipt(_Receipt, total=False):
    canary: str
    conditions_digest: str
    development: str
    evaluation: str
    evidence: SignedEvidence
    files: list[File] | None
    hidden: bool
    hosts: Traffic
    late: Report
    logs_truncated: bool
    parent: str
    payload_erased: bool
    playback: Playback
    process_killed: bool
    reason: str
    recording: Conditions
    recovered: bool
    refused_children: list[ChildRefusal] | None
    replay: bool
    resolved_by: str
    settled_at: str
    tree_usage: TreeUsage


class _Release(TypedDict):
    artifact_digest: str
    decision: str
    number: int
    released_at: str
    released_by: str
    tool: str


class Release(_Release, total=False):
    fallback: Fallback
    moved_from: int
    replay: Replay
    restores: int


class _Replay(TypedDict):
    candidate: str
    outcome: Literal["running", "unchanged", "changed", "incomplete", "skipped"]


class Replay(_Replay, total=False):
    accepted_by: str
    findings: ReplayFindings
    number: int
    reason: str
    release: int
    started_at: str


class ReplayFindings(TypedDict):
    changed: int
    changes: list[AnswerChange] | None
    covered: int
    failed: list[AnswerChange] | None
    failing: int
    noisy: int
    same: int
    skipped: int
    unknown: int


class _Report(TypedDict):
    evidence: SignedEvidence
    result: Result


class Report(_Report, total=False):
    request: ChildRequest


class _Restatement(TypedDict):
    artifact_digest: str


class Restatement(_Restatement, total=False):
    evaluated: PushOptions
    published: PushOptions
    pushed: PushOptions


class _Result(TypedDict):
    error: Failure | None
    logs: str
    output: Any


class Result(_Result, total=False):
    files: list[File] | None
    hosts: Traffic
    logs_truncated: bool
    playback: Playback
    process_killed: bool
    recording: Conditions


class _Revocation(TypedDict):
    artifact_digest: str
    reason: str
    revoked_at: str
    revoked_by: str


class Revocation(_Revocation, total=False):
    cause: Literal["signal", "review"]


class SecretBinding(TypedDict, total=False):
    headers: list[str] | None
    hosts: list[str] | None
    parameters: list[str] | None
    raw: bool


class _SentRequest(TypedDict):
    host: str
    method: str


class SentRequest(_SentRequest, total=False):
    path: str


class _SignedEvidence(TypedDict):
    artifact: str
    dispatch_by_ms: int
    epoch: str
    input: str
    operation: str
    outcome: Literal["absent", "running", "succeeded", "failed", "cancelled", "not_started", "lost", "forgotten"]
    profile: str
    result: str
    signature: str
    usage: Usage


class SignedEvidence(_SignedEvidence, total=False):
    children: list[str] | None
    isolation: str
    output: str
    refusals: list[str] | None
    request: str
    waiting: list[int] | None


class Statistics(TypedDict):
    alpha: float
    excluded: int
    failure_rate: float
    losses: int
    lower_bound: float
    mean_gain: float
    min_effect: float
    more_cases: int | None
    ties: int
    wins: int


class Tally(TypedDict):
    failed: int
    passed: int
    unknown: int


class _Tool(TypedDict):
    cases: int
    name: str
    policy: Policy
    release: Release | None
    revoked: list[Revocation] | None


class Tool(_Tool, total=False):
    archived: Archival
    canary: Canary
    cases_added: int
    draft: bool
    granted: Permissions
    hidden_suite: str
    latest: str
    published: int
    renewals: int
    restated: list[Restatement] | None
    suite: str


class _Traffic(TypedDict):
    reached: list[str] | None
    refused: list[str] | None


class Traffic(_Traffic, total=False):
    hints: list[str] | None
    requests: list[SentRequest] | None


class TreeUsage(TypedDict):
    calls: int
    cpu_ms: int
    lower_bound: bool
    wall_ms: int


class _UnexpectedRequest(TypedDict):
    made: ExchangeRequest
    reason: str


class UnexpectedRequest(_UnexpectedRequest, total=False):
    nearest: int | None


class _Usage(TypedDict):
    cpu_ms: int | None
    max_rss_bytes: int | None
    wall_ms: int | None


class Usage(_Usage, total=False):
    delay_ms: int
