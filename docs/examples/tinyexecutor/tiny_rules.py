"""What the executor agrees to run, and what it lets a tool return."""

from tiny_evidence import CallError
from tiny_json import Object, digest, dumps, field
from tiny_language import RUNTIME, load

MIB = 1 << 20
CEILING = {"wall_ms": 600_000, "memory_bytes": 512 * MIB, "processes": 64, "input_bytes": MIB, "output_bytes": MIB}

# An unknown field might restrict a tool, so none is run under one. Hosts, packages and files are left out on purpose.
PROFILE = {"runtime", "limits", "time_zone", "locale", "hash_seed"}
ARTIFACT = {
    *("tenant", "scope", "tool", "kind", "source", "file", "function", "description", "input_schema", "output_schema"),
    *("runtime", "profile", "policy", "secrets", "tree", "parent", "request", "repairs"),
}
WITHIN_ARTIFACT = {
    "policy": {"rule", "revision", "spec", "inherited", "live_eval"},
    "tree": {"depth", "network", "secrets"},
    "repairs": {"invocation", "input", "result", "code", "group", "calls"},
}


def supports(profile: Object) -> bool:
    limits = field(profile, "limits", dict)
    within = all(field(limits, name, int) <= CEILING.get(name, -1) for name in limits)
    return within and profile.keys() <= PROFILE and profile.get("runtime") == RUNTIME


def limit(dispatch: Object, name: str) -> int:
    return field(field(dispatch["profile"], "limits", dict), name, int)


def admit(ticket: Object, dispatch: Object) -> Object:
    """Give the tool that a dispatch asks for, or raise CallError."""
    for part in ("artifact", "input", "profile"):
        if part not in dispatch or digest(dispatch[part]) != ticket[part]:
            raise CallError(f"{part}_mismatch", f"the {part} is not the ticket's")
    artifact, profile = field(dispatch, "artifact", dict), field(dispatch, "profile", dict)
    if artifact.get("profile") != ticket["profile"] or artifact.get("runtime") != RUNTIME or not supports(profile):
        raise CallError("profile_mismatch", "the profile is not the artifact's, or is not supported")
    if len(dumps(dispatch["input"])) > limit(dispatch, "input_bytes"):
        raise CallError("input_mismatch", "the input is over its limit")
    unknown = artifact.keys() - ARTIFACT
    for name, known in WITHIN_ARTIFACT.items():
        unknown |= field(artifact, name, dict).keys() - known
    if unknown:
        raise CallError("artifact_mismatch", f"the artifact has unsupported fields: {', '.join(sorted(unknown))}")
    if artifact.get("output_schema") != {}:  # It is all that describe gives, so we need no validator.
        raise CallError("artifact_mismatch", "the artifact has an output schema")
    try:
        return load(field(artifact, "source", str))
    except ValueError as error:
        raise CallError("artifact_mismatch", f"the source does not load: {error}") from None


def check_output(output: object, dispatch: Object) -> None:
    text = dumps(output)
    if len(text) > limit(dispatch, "output_bytes"):
        raise CallError("output_limit", "the output is over its limit")
    # No tool can read a secret, but one can echo it. [1:-1] is the secret as JSON escapes it, without the quotes.
    if any(secret and dumps(secret)[1:-1] in text for secret in field(dispatch, "secrets", dict).values()):
        raise CallError("secret_in_output", "the output holds a secret")
