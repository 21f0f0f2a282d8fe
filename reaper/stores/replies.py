"""What a bucket answers, read from aiohttp."""

import sys
from typing import NamedTuple

from aiohttp import ClientResponse

NO_LIMIT = sys.maxsize
_LONGEST_REFUSAL = 2**20


class Reply(NamedTuple):
    status: int
    date: str | None
    body: bytes


async def read_reply(response: ClientResponse, limit: int) -> Reply:
    """With up to `limit` bytes of the body, since a user's file can have any size."""
    left, parts = limit if response.status < 300 else _LONGEST_REFUSAL, []
    async with response:
        while left > 0 and (part := await response.content.readany()):
            parts.append(part[:left])
            left -= len(part)
    return Reply(response.status, response.headers.get("Date"), b"".join(parts))
