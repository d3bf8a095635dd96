"""Paces a batch, as qilbee call --each does."""

import asyncio
import heapq
import time

# The first is a tenant's default limit on calls in flight.
FIRST_SIZE, LARGEST_SIZE = 32, 1024
# How often a window grows by time alone, since calls that take minutes say nothing sooner.
PROBE_SECONDS = 1


class Window:
    """Bounds the requests in flight, near the most that the server takes.

    Like TCP's, it doubles in each round until the first refusal, shrinks at each refusal, and then grows slowly.
    """

    def __init__(self) -> None:
        self._size: float = FIRST_SIZE
        self._in_flight = 0
        # When the last refusal's Retry-After ends, or 0 before any.
        self._quiet_from = 0.0
        # A heap by the inputs' numbers, so that a refused input goes before later ones.
        self._waiting: list[tuple[int, asyncio.Event]] = []

    async def acquire(self, number: int) -> None:
        admitted = asyncio.Event()
        heapq.heappush(self._waiting, (number, admitted))
        self._admit()
        await admitted.wait()

    def release(self) -> None:
        self._in_flight -= 1
        self._grow(1 / self._size if self._quiet_from else 1)

    async def back_off(self, number: int, retry_after: float) -> None:
        """Follows a refusal for load. It returns when another call ends, or with no other, after `retry_after`."""
        retry_after, others = max(retry_after, PROBE_SECONDS), self._in_flight - 1
        # The others are what the server holds. Staying below that leaves room for the tenant's other callers.
        self._size = max(1, min(self._size, others * 7 / 8))
        self._quiet_from = time.monotonic() + retry_after
        if others:
            self._in_flight -= 1
            await self.acquire(number)
        else:
            await asyncio.sleep(retry_after)

    async def probe(self) -> None:
        while True:
            await asyncio.sleep(PROBE_SECONDS)
            if time.monotonic() > self._quiet_from:
                self._grow(max(1, self._size / 8))

    def _grow(self, by: float) -> None:
        if self._waiting:  # or else the window is not what holds the batch back
            self._size = min(self._size + by, LARGEST_SIZE)
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._in_flight < int(self._size):
            self._in_flight += 1
            heapq.heappop(self._waiting)[1].set()
