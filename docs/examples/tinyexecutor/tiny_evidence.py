"""The executor's identity, and the reports that it signs (section 2 of the specification)."""

import base64
import os
import secrets
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from tiny_json import Object, digest, dumps, field

TICKET = {"operation": str, "epoch": str, "dispatch_by_ms": int, "artifact": str, "input": str, "profile": str}
EMPTY: Object = {"output": None, "error": None, "logs": ""}
UNKNOWN_USAGE: Object = {"wall_ms": None, "cpu_ms": None, "max_rss_bytes": None}
NO_USAGE: Object = {"wall_ms": 0, "cpu_ms": 0, "max_rss_bytes": 0}


class CallError(Exception):
    """Why a call failed or did not start, with one of the specification's failure codes."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.result = EMPTY | {"error": {"code": code, "message": message}}


def ticket_of(message: Object) -> Object:
    """The six fields of a ticket, which evidence repeats."""
    ticket: Object = {name: field(message, name, kind) for name, kind in TICKET.items()}
    if not ticket["operation"]:
        raise ValueError("the ticket names no operation")
    return ticket


class Identity:
    """A key and a credential. They are kept apart from the journal, so that they outlive it."""

    def __init__(self, folder: Path) -> None:
        self._key = Ed25519PrivateKey.from_private_bytes(_secret(folder / "key"))
        self.public_key: str = self._key.public_key().public_bytes_raw().hex()
        self.credential = _secret(folder / "credential").hex()
        (folder / "identity.json").write_bytes(dumps({"public_key": self.public_key, "credential": self.credential}))

    def report(self, ticket: Object, outcome: str, result: Object = EMPTY, usage: Object = UNKNOWN_USAGE) -> Object:
        evidence = ticket | {"outcome": outcome, "usage": usage, "result": digest(result)}
        if outcome == "succeeded":
            evidence["output"] = digest(result["output"])
        signature = self._key.sign(f"qilbee.evidence.v1\n{digest(evidence)}".encode())
        return {"evidence": evidence | {"signature": base64.b64encode(signature).decode()}, "result": result}


def _secret(path: Path) -> bytes:
    if not path.exists():
        draft = path.with_suffix(".new")  # So that a crash leaves no half of a secret.
        with draft.open("wb", buffering=0) as file:
            file.write(secrets.token_bytes(32))
            os.fsync(file)
        draft.rename(path)
    return path.read_bytes()
