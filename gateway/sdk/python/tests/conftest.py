"""The tests run against the throwaway server that .scripts/sdk-python starts."""

import asyncio
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

import pytest
from support import Awaited

from qilbee import AsyncClient, Client


@pytest.fixture(scope="session")
def client() -> Iterator[Client]:
    """A client with every capability, in a new scope. Subprocesses find the same in the environment."""
    if not os.environ.get("QILBEE_THROWAWAY"):
        pytest.exit("these tests change their server: run them with .scripts/sdk-python")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QILBEE_SCOPE", f"test-{secrets.token_hex(4)}")
        with Client() as connected:
            yield connected


@pytest.fixture(params=["sync", "async"])
def connect(request: pytest.FixtureRequest) -> Iterator[Callable[..., Client]]:
    """Makes clients of each kind in turn."""
    loop, made = asyncio.new_event_loop(), list[Client]()

    def make(*args: Any, **kwargs: Any) -> Client:
        blocking = request.param == "sync"
        made.append(Client(*args, **kwargs) if blocking else cast(Client, Awaited(AsyncClient(*args, **kwargs), loop)))
        return made[-1]

    yield make
    for each in made:
        each.close()
    loop.close()


@pytest.fixture
def either(client: Client, connect: Callable[..., Client]) -> Client:
    """Is `client`, of each kind in turn."""
    return connect()


@pytest.fixture
def id() -> str:
    return secrets.token_hex(6)


@pytest.fixture
def checkout() -> Path:
    return Path(os.environ["QILBEE_CHECKOUT"])
