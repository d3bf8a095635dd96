"""Runs what an async function returns to its end."""

import asyncio
from collections.abc import AsyncIterator, Awaitable

from qilbee_output import TooLargeError


async def finish(value: object, size_limit: int) -> object:
    if isinstance(value, Awaitable):
        value = await value
    if not isinstance(value, AsyncIterator):
        return value
    items = []
    async for item in value:
        items.append(item)
        if len(items) > size_limit:
            raise TooLargeError
    return items


def result_of(value: object, size_limit: int) -> object:
    return asyncio.run(finish(value, size_limit))
