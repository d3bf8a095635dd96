"""Calls a tool with many inputs, under the IDs of qilbee call --each, so that either can finish the other's batch."""

import asyncio
import copy
import sys
import threading
from collections.abc import AsyncGenerator, Coroutine, Generator, Iterable, Mapping
from typing import Any, TypeVar

from . import _calls, _json
from ._arguments import Document
from ._asyncio import AsyncioNetwork
from ._session import Session
from ._window import Window
from .errors import QilbeeError, Refused
from .results import BatchResult
from .types import Receipt

T = TypeVar("T")

# It leaves room in an ID for an input's number and its attempt.
MAX_PREFIX = 100
# How many new IDs one run gives an input that does not start.
RESTARTS, RESTART_PAUSE = 2, 0.5
# Bounds the inputs in flight, and the results that have not been taken.
BACKLOG_BYTES = 64 << 20
# Any other refusal would be every input's.
ABOUT_ONE_INPUT = ("invalid_input", "invalid_request", "limit_exceeded", "idempotency_conflict", "unknown_file")
NOTHING_CAN_START = ("sandbox_unavailable", "packages_unavailable", "artifact_mismatch", "profile_mismatch")


def batch_id(prefix: str, number: int, attempt: int) -> str:
    """There is a second attempt only if the first is not_started. Every run follows that chain, so one at most runs."""
    return f"{prefix}-{number}" + (f".try{attempt}" if attempt > 1 else "")


def _failure_code(receipt: Receipt) -> str | None:
    failure = receipt.get("error")
    return failure["code"] if failure else None


class Batch:
    """One run. It checks every input at once, and sends nothing until its results are asked for."""

    def __init__(self, tool: str, inputs: Iterable[Mapping[str, object]], prefix: str, wait: float | None) -> None:
        _calls.check_id(prefix)
        if len(prefix) > MAX_PREFIX:
            raise Refused("invalid_request", f"a batch's ID is a prefix of at most {MAX_PREFIX} characters")
        self._tool, self._prefix, self._wait = tool, prefix, wait
        self._inputs: list[Document] = []
        for number, input in enumerate(inputs, 1):
            try:
                self._inputs.append(Document(input))
            except Refused as refusal:
                raise Refused(refusal.code, f"input {number}: {refusal.message}") from None
        self._window = Window()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._started: asyncio.Queue[asyncio.Task[tuple[BatchResult, int]] | None] = asyncio.Queue()
        self._backlog, self._drained = 0, asyncio.Event()
        # Why no more is to be sent. The calls in flight are still waited for.
        self._stopped: QilbeeError | None = None

    async def results(self, session: Session) -> AsyncGenerator[BatchResult, None]:
        try:
            await self._start(session)
            while result := await self._next():
                yield result
        finally:
            await self._close()

    def results_from_thread(self, blocking: Session) -> Generator[BatchResult, None, None]:
        """Runs on a loop of its own, which holds a thousand calls for less than threads would."""
        session, loop = Session(blocking.config, AsyncioNetwork(), blocking.patience), asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, name="qilbee-batch", daemon=True)

        def run(work: Coroutine[Any, Any, T]) -> T:
            return asyncio.run_coroutine_threadsafe(work, loop).result()

        async def close() -> None:
            await self._close()
            session.pool.close()

        thread.start()
        try:
            run(self._start(session))
            while result := run(self._next()):
                yield result
        finally:
            if thread.is_alive() and not sys.is_finalizing():
                run(close())
                loop.call_soon_threadsafe(loop.stop)
                thread.join()
                loop.close()

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _start(self, session: Session) -> None:
        self._spawn(self._window.probe())
        self._spawn(self._send_all(session))

    async def _next(self) -> BatchResult | None:
        if task := await self._started.get():
            result, size = await task
            self._backlog -= size
            self._drained.set()
            return result
        if self._stopped:
            raise self._stopped
        return None

    async def _close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _send_all(self, session: Session) -> None:
        """Starts the inputs in order, so those that have a result are always the first ones."""
        try:
            for number, input in enumerate(self._inputs, 1):
                while self._backlog > BACKLOG_BYTES:
                    self._drained.clear()
                    await self._drained.wait()
                await self._window.acquire(number)
                if self._stopped:
                    return self._window.release()
                self._backlog += input.size
                self._started.put_nowait(self._spawn(self._send(session, number, input)))
        finally:
            self._started.put_nowait(None)

    async def _send(self, session: Session, number: int, input: Document) -> tuple[BatchResult, int]:
        try:
            result = await self._call_until_started(session, number, input)
        finally:
            self._window.release()
        if result.error and self._concerns_all(result.error, result.receipt):
            self._stopped = self._stopped or result.error
        size = len(_json.encode(result.receipt))
        self._backlog += size - input.size
        return result, size

    @staticmethod
    def _concerns_all(error: QilbeeError, receipt: Receipt | None) -> bool:
        if receipt:
            return receipt["state"] == "not_started" and _failure_code(receipt) in NOTHING_CAN_START
        return error.code not in ABOUT_ONE_INPUT

    async def _call_until_started(self, session: Session, number: int, input: Document) -> BatchResult:
        async def back_off(retry_after: float) -> bool:
            if not self._stopped:
                await self._window.back_off(number, retry_after)
            return not self._stopped

        paced = copy.copy(session)
        paced.back_off = back_off
        attempt, restarts = 0, RESTARTS
        while True:
            attempt += 1
            id = batch_id(self._prefix, number, attempt)
            try:
                receipt = await _calls.invoke(paced, self._tool, input, id, self._wait)
            except (QilbeeError, OSError) as error:
                return BatchResult(number, id, None, _explained(error))
            if receipt["state"] != "not_started":
                break
            # An attempt that an earlier run made is not counted, or else no later run would get past it.
            if await _exists(paced, batch_id(self._prefix, number, attempt + 1)):
                continue
            if _failure_code(receipt) == "executor_busy":
                await back_off(0)
            elif restarts:
                restarts -= 1
                await asyncio.sleep(RESTART_PAUSE)
            else:
                break
            if self._stopped:
                break
        try:
            _calls.output_of(receipt)
        except QilbeeError as error:
            return BatchResult(number, id, receipt, error)
        return BatchResult(number, id, receipt, None)


async def _exists(session: Session, id: str) -> bool:
    try:
        await _calls.status(session, id, 0)
    except QilbeeError:
        return False
    return True


def _explained(error: QilbeeError | OSError) -> QilbeeError:
    if isinstance(error, OSError):
        return Refused("invalid_request", f"a file of the input cannot be read: {error}")
    if error.code != "idempotency_conflict":
        return error
    # The server's advice is to choose a new ID.
    return Refused(
        error.code,
        f"{error.message.partition('; choose a new ID')[0]}; an input's ID comes from its position. Put the earlier "
        "inputs back as they were, and add new or changed ones at the end; a new ID would run every input again",
    )
