"""Has certifi give the sandbox's bundle, since its own lacks the proxy's authority.

Each interpreter of a sandbox that has a bundle imports this as it starts: see venv.go.
"""

import os
from typing import Any

import qilbee_hooks

BUNDLE = os.environ["SSL_CERT_FILE"]


def where() -> str:
    return BUNDLE


def contents() -> str:
    with open(BUNDLE, encoding="ascii", errors="ignore") as file:
        return file.read()


def use_bundle(core: Any) -> None:  # noqa: ANN401
    core.where, core.contents = where, contents


qilbee_hooks.after_import("certifi.core", use_bundle)
