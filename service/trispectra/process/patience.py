"""Giving up on a database server that has stopped answering, but keeps its connections open."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from trispectra.domain.errors import StoreError

Result = TypeVar("Result")

WORK_SECONDS = 20


async def within(seconds: float, work: Awaitable[Result]) -> Result:
    try:
        async with asyncio.timeout(seconds):
            return await work
    except TimeoutError:
        raise StoreError("the database is not answering") from None
