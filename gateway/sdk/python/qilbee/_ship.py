"""Pushes a revision, waits for its evaluation, and publishes it if it is accepted."""

import contextlib
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict

from . import _calls, _explain, _files, _json
from ._arguments import Document
from ._files import StrPath
from ._retry import Kind, Request
from ._session import Session
from .errors import NotShipped, QilbeeError, Refused
from .results import Shipped
from .types import CaseReport, Evaluation, Principal, Release, SecretBinding

# It allows for installing the revision's packages.
PUSH_SECONDS = 17 * 60
FAILURES_SHOWN = 5
NODE_SUFFIXES = (".ts", ".mts", ".cts", ".js", ".mjs", ".cjs")


class _PushOptions(TypedDict, total=False):
    file: str
    function: str
    description: str
    input_schema: Mapping[str, object]
    output_schema: Mapping[str, object]
    packages: list[str]
    profile: str
    hosts: list[str]
    secrets: list[str]
    bindings: Mapping[str, SecretBinding]
    no_inherit: bool


class _PublishOptions(TypedDict, total=False):
    allow_breaking: bool
    allow_undo: bool
    accept_changes: bool
    replay: int


class ShipOptions(_PushOptions, _PublishOptions, total=False):
    modules: Mapping[str, StrPath]
    files: Mapping[str, Path | bytes]
    replace_cases: bool
    reason: str


async def ship(
    session: Session, tool: str, source: StrPath, cases: Iterable[Mapping[str, object]] | None, options: ShipOptions
) -> Shipped:
    if unknown := options.keys() - ShipOptions.__optional_keys__:
        raise TypeError(f"ship() got an unexpected keyword argument {min(unknown)!r}")
    if isinstance(cases, str | bytes | PathLike | Mapping):
        raise TypeError(
            f"cases must be a list of dicts, not a {type(cases).__name__}: read a file's lines with json.loads"
        )
    listed = list(cases or ())
    request = {
        "tool": tool,
        "push": await _push(session, tool, source, options),
        "keep_rollbacks": not options.get("allow_undo"),
        "replace_cases": options.get("replace_cases", False),
        **({"cases": listed} if listed else {"doctests": True}),
    }
    if reason := options.get("reason"):
        request["reason"] = reason
    evaluation = await _evaluate(session, Document(request, is_input=False))
    while not (decision := evaluation.get("decision")):
        target = session.target("evaluations", evaluation["id"], wait_ms=_calls.wait_ms(_calls.LONG_POLL))
        evaluation = await session.send(
            Request("GET", target, Kind.POLL, id=evaluation["id"], recognizes=_is_evaluation)
        )
    if decision["verdict"] != "accepted":
        failures = await _first_failures(session, evaluation)
        raise NotShipped(decision["verdict"], _explain.rejection(decision, failures), evaluation, failures)
    return Shipped(
        await _publish(session, tool, evaluation, _among(options, _PublishOptions.__optional_keys__)), evaluation
    )


def _among(options: Mapping[str, object], names: frozenset[str]) -> dict[str, object]:
    return {name: value for name, value in options.items() if name in names and value is not None}


def _text(source: StrPath) -> str:
    # Reading it as text would change its line endings, and so its digest.
    return source if isinstance(source, str) else Path(source).read_bytes().decode()


async def _push(session: Session, tool: str, source: StrPath, options: ShipOptions) -> dict[str, object]:
    if isinstance(source, str) and source.endswith((".py", *NODE_SUFFIXES)) and "\n" not in source:
        raise Refused("invalid_request", f"a str is the source itself: to ship a file, give Path({source!r})")
    push = {"source": _text(source), **_among(options, _PushOptions.__optional_keys__)}
    if not isinstance(source, str) and (Path(source).stem != tool or Path(source).suffix in NODE_SUFFIXES):
        push.setdefault("file", Path(source).name)
    if modules := options.get("modules"):
        push["modules"] = {path: _text(module) for path, module in modules.items()}
    if files := options.get("files"):
        uploaded = {path: await _files.upload(session, content, None) for path, content in files.items()}
        push["files"] = {path: {"size": file["size"], "digest": file["digest"]} for path, file in uploaded.items()}
    if options.get("profile") or options.get("hosts") or options.get("secrets"):
        me: Principal = await session.send(Request("GET", "/v1/me", recognizes=lambda reply: "subject" in reply))
        push["grant"] = "policy_admin" in (me["capabilities"] or ())
    return push


def _is_evaluation(reply: dict[str, Any]) -> object:
    # An equal evaluation answers under its own ID.
    return reply.get("id") and str(reply.get("candidate")).startswith("sha256:")


async def _evaluate(session: Session, document: Document) -> Evaluation:
    id = _calls.new_id()
    target = session.target("evaluations", id)

    async def send(body: bytes) -> Evaluation:
        request = Request("PUT", target, Kind.WRITE, body, _is_evaluation, id, timeout=PUSH_SECONDS)
        evaluation: Evaluation = await session.send(request)
        return evaluation

    return await document.send_with_uploads(session, send)


async def _first_failures(session: Session, evaluation: Evaluation) -> list[CaseReport]:
    failures: list[CaseReport] = []
    reports = session.pages("evaluations", evaluation["id"], "cases", failing=True, limit=FAILURES_SHOWN)
    with contextlib.suppress(QilbeeError):  # the verdict stands without them
        async with contextlib.aclosing(reports):
            async for report in reports:
                failures.append(report)
                if len(failures) == FAILURES_SHOWN:
                    break
    return failures


async def _publish(session: Session, tool: str, evaluation: Evaluation, options: Mapping[str, object]) -> Release:
    def recognizes(reply: dict[str, Any]) -> bool:
        return reply.get("tool") == tool and str(reply.get("artifact_digest")).startswith("sha256:")

    body = _json.encode({"decision": evaluation["id"], **options})
    request = Request("POST", session.target("tools", tool, "releases"), Kind.WRITE, body, recognizes, evaluation["id"])
    while True:
        try:
            release: Release = await session.send(request)
            return release
        except Refused as refusal:
            if refusal.code == "answers_changed":
                raise NotShipped(refusal.code, _explain.changes(refusal), evaluation, [], refusal.replay) from None
            if refusal.code != "still_open":  # which follows the server's own wait for the replay
                raise
