"""Sends requests to one scope of one server, and repeats them as _retry says."""

import re
import time
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from . import _json, _problem
from ._config import Config
from ._http import Exchange, Interrupted, NotSent, Pool
from ._network import Network
from ._retry import Failure, Request, Retries
from .errors import Refused

T = TypeVar("T")

# Waits after a refusal for load, given its Retry-After, and says whether to send the request again.
BackOff = Callable[[float], Awaitable[bool]]

# What an attempt can fail with.
FAILURES = (Failure, Interrupted, NotSent)

# The server does not say that it may be the scope that is mistyped.
_NO_TOOL = re.compile(r"there is no (released )?tool ")


class Session:
    def __init__(self, config: Config, network: Network, patience: float) -> None:
        self.config, self.network, self.patience = config, network, patience
        self.pool = Pool(config, network)
        self.back_off: BackOff | None = None

    def target(self, *segments: str, **query: object) -> str:
        """The path of something in the scope. Parameters that are None are left out."""
        for segment in segments:
            if not isinstance(segment, str):
                raise Refused("invalid_request", f"an ID or a name must be a str, not {type(segment).__name__}")
        # An escaped dot keeps ".." from being a path, and "-" stands in for nothing.
        path = "/".join(quote(segment or "-", safe="").replace(".", "%2E") for segment in segments)
        given = {name: str(it).lower() if isinstance(it, bool) else it for name, it in query.items() if it is not None}
        return f"/v1/scopes/{self.config.scope}/{path}" + (f"?{urlencode(given)}" if given else "")

    async def send(self, request: Request) -> Any:
        """Returns the JSON document that answers a request."""
        return await self.repeat(request, lambda: self.attempt(request, request.body))

    async def pages(self, *segments: str, **query: object) -> AsyncGenerator[Any, None]:
        cursor = None
        while True:
            target = self.target(*segments, **query, cursor=cursor)
            page = await self.send(Request("GET", target, recognizes=lambda page: "items" in page))
            for item in page["items"] or ():
                yield item
            if not (cursor := page.get("next")):
                return

    async def repeat(self, request: Request, attempt: Callable[[], Awaitable[T]]) -> T:
        retries = Retries(request, self.patience)
        while True:
            try:
                return await attempt()
            except FAILURES as error:
                await self.recover(retries, error)

    async def recover(self, retries: Retries, error: Exception) -> None:
        """Waits until the next attempt is due, or raises what is known of the request."""
        failure = self._failure(error)
        if failure.refusal.code == "overloaded" and self.back_off:
            if await self.back_off(failure.refusal.retry_after):
                return retries.renew()
        elif (pause := retries.pause_after(failure, time.monotonic())) is not None:
            return await self.network.sleep(pause)
        raise retries.conclude(failure) from None

    def _failure(self, error: Exception) -> Failure:
        if isinstance(error, Failure):
            return error
        if isinstance(error, NotSent):
            return Failure(Refused("unavailable", f"cannot reach {self.config.url}: {error}"), unsent=True)
        return Failure(Refused("outcome_unknown", f"no complete answer from {self.config.url}: {error}"))

    async def attempt(self, request: Request, body: bytes | AsyncIterable[bytes]) -> Any:
        with await self.pool.open(request.timeout) as exchange:
            await self.start(exchange, request, body)
            reply = _json.decode_object(await exchange.read_all())
            if reply is None or not request.recognizes(reply):
                raise self.foreign(exchange)
            return reply

    async def start(self, exchange: Exchange, request: Request, body: bytes | AsyncIterable[bytes] = b"") -> None:
        """Sends a request once, and returns if the response is a success of the media type that it accepts."""
        headers = request.headers
        if isinstance(body, bytes) and request.method != "GET":
            headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        await exchange.start(self.pool.request(request.method, request.target, headers), body)
        if exchange.status not in (200, 202):
            wait = _problem.retry_after(exchange.headers.get("retry-after", ""))
            refusal = _problem.recognize(exchange.status, exchange.media_type, await exchange.read_all(), wait)
            if refusal and refusal.code == "not_found" and _NO_TOOL.search(refusal.message):
                refusal = Refused("not_found", f'{refusal.message} (in scope "{self.config.scope}")')
            raise Failure(refusal) if refusal else self.foreign(exchange)
        if "Accept" in headers and headers["Accept"] != exchange.media_type:
            raise self.foreign(exchange)

    def foreign(self, exchange: Exchange) -> Failure:
        """Leaves the outcome unknown, since whatever made the response may have forwarded the request first."""
        message = f"{self.config.url} answered {exchange.status}, and not as a Qilbee server would"
        wait = _problem.retry_after(exchange.headers.get("retry-after", ""))
        return Failure(Refused("outcome_unknown", message, retry_after=wait))
