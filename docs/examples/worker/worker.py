"""A development worker whose "model" is a lookup table, to show the contract.

QILBEE_URL=... QILBEE_TOKEN=<a report key> python3 worker.py
"""

import json
import os
import urllib.request
import uuid
from typing import Any


def send(method: str, path: str, body: object = None) -> dict[str, Any]:
    request = urllib.request.Request(
        os.environ["QILBEE_URL"] + path,
        method=method,
        data=None if body is None else json.dumps(body).encode(),
        headers={"Authorization": "Bearer " + os.environ["QILBEE_TOKEN"]},
    )
    with urllib.request.urlopen(request) as response:
        reply: dict[str, Any] = json.load(response)
    return reply


def generate(brief: dict[str, Any]) -> tuple[str, int]:
    """Returns a source and the tokens that it cost. Call your model here."""
    table = [(case["input"], case.get("expected")) for case in brief["cases"]]
    function = brief["options"].get("function", "run")
    return f"def {function}(**given):\n    return next(out for known, out in {table!r} if known == given)\n", 0


def work(development: dict[str, Any], fence: int) -> None:
    path = f"/v1/scopes/{development['scope']}/developments/{development['id']}"
    brief = send("GET", path + "/brief")

    def report(kind: str, **fields: object) -> dict[str, Any]:
        revision = send("GET", path)["revision"]
        body = {"kind": kind, "fence": fence, "revision": revision, **fields}
        return send("PUT", f"{path}/reports/{uuid.uuid4()}", body)

    while "until" in development["lease"]:
        if development["cancel_requested"]:
            development = report("cancelled")
        elif development["attempts"] and development["attempts"][-1]["state"] == "testing":
            development = send("GET", f"{path}?after={development['revision']}&wait_ms=10000")
        else:
            report("reserve", model="lookup-table", max_tokens=1000)
            source, tokens = generate(brief)
            development = report("candidate", source=source, tokens=tokens)


def main() -> None:
    while True:
        # A lease as long as the default budget of time needs no renewing.
        claim = send("PUT", f"/v1/claims/{uuid.uuid4()}", {"wait_ms": 20000, "lease_ms": 600000})
        if claim["development"]:
            work(claim["development"], claim["fence"])


if __name__ == "__main__":
    main()
