"""Keeps Schemathesis's requests on the server under test, and lets them reach real records."""

import os
import zlib
from typing import Any

import schemathesis

SEEDED = {"scope": "default", "tool": "slugify", "id": "seeded"}
LONGEST_WAIT_MS = 50


@schemathesis.hook
def before_call(
    _context: schemathesis.HookContext, case: "schemathesis.Case[Any]", _options: dict[str, object]
) -> None:
    path = case.path_parameters or {}
    # Half the requests keep the names that were made up for them.
    if zlib.crc32(repr((path, case.query, case.body)).encode()) % 2:
        path.update({name: value for name, value in SEEDED.items() if name in path})
    # The run must not revoke its own key, or retire its one executor.
    if "name" in path and (path["name"] in os.environ["QILBEE_SPARED"].split()):
        path["name"] = "spared"

    for part in (case.query, case.body):
        if isinstance(part, dict):
            confine(part)


def confine(part: dict[str, Any]) -> None:
    # The server would probe an executor's address, so it is only ever given its own.
    for name in part:
        if name.lower() == "url" and isinstance(part[name], str):
            part[name] = os.environ["QILBEE_URL"]
    wait = part.get("wait_ms")
    if isinstance(wait, int | float | str) and str(wait).isdecimal() and int(wait) > LONGEST_WAIT_MS:
        part["wait_ms"] = LONGEST_WAIT_MS
