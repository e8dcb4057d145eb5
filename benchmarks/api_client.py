"""A user's module for the API of `api_calls`. The timed command imports it, so it holds nothing else."""

import asyncio
import functools

import aiohttp

from bridge import Chunk

AT_ONCE = 50


@functools.cache
def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(raise_for_status=True)


async def send(row: dict[str, str], chunk: Chunk) -> str:
    async with _session().post(chunk.params["url"], data=row["id"]) as answer:
        return await answer.text()


async def send_all(rows: list[dict[str, str]], chunk: Chunk) -> None:
    """It retries each row itself. With 2% of calls failing, a chunk would otherwise never end."""
    turns = asyncio.Semaphore(AT_ONCE)

    async def send_until_accepted(row: dict[str, str]) -> str:
        async with turns:
            while True:
                try:
                    return await send(row, chunk)
                except aiohttp.ClientResponseError:
                    continue

    await asyncio.gather(*map(send_until_accepted, rows))
