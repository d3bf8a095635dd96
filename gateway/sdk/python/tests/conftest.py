"""The tests run against the throwaway server that .scripts/sdk-python starts."""

import os
import secrets
from collections.abc import Iterator

import pytest

from qilbee import Client


@pytest.fixture(scope="session")
def client() -> Iterator[Client]:
    """A client with every capability, in a new scope. Subprocesses find the same in the environment."""
    if not os.environ.get("QILBEE_THROWAWAY"):
        pytest.exit("these tests change their server: run them with .scripts/sdk-python")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QILBEE_SCOPE", f"test-{secrets.token_hex(4)}")
        with Client() as connected:
            yield connected
