"""Single requests to the JSON API of GCS. gcsfs finds the credentials and the endpoint."""

import asyncio
import re
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
from gcsfs.core import GCSFileSystem
from yarl import URL

from reaper.errors import StoreError
from reaper.stores.limiter import IS_RETRY, Transient, http_error
from reaper.stores.replies import Reply, read_reply
from reaper.util.text import redact

_CHECK_KEYS = "Check the credentials: GOOGLE_APPLICATION_CREDENTIALS or storage_options"
_REMEDIES = {
    401: _CHECK_KEYS,
    403: "Grant the permissions that docs/stores.md lists",
    404: "Check the bucket's name and the endpoint",
}


class Absent(StoreError):
    pass


class Conflict(StoreError):
    pass


class Client:
    async def connect(self, options: dict[str, Any]) -> None:
        options = options | {"asynchronous": True, "skip_instance_cache": True}
        try:
            self._fs = await asyncio.wait_for(asyncio.to_thread(GCSFileSystem, **options), 60)
            self._endpoint = self._fs.base.removesuffix("/storage/v1/").rstrip("/")
            self._pooled = self._session(keepalive_timeout=12)
            self._unpooled = self._session(force_close=True)
        except Exception as error:
            raise StoreError(redact(f"cannot set up GCS: {error!s:.300}. {_CHECK_KEYS}")) from None

    def _session(self, **tuning: Any) -> aiohttp.ClientSession:
        own = {
            "connector": aiohttp.TCPConnector(limit=0, **tuning),  # the limiter sets the number
            "timeout": aiohttp.ClientTimeout(sock_connect=30, sock_read=45),
            "auto_decompress": False,
        }
        return aiohttp.ClientSession(**own | self._fs.session_kwargs)

    async def close(self) -> None:
        await self._pooled.close()
        await self._unpooled.close()

    def target(self, path: str, **query: str) -> str:
        if payer := self._fs.requester_pays:
            query["userProject"] = payer if isinstance(payer, str) else self._fs.project
        given = {name: value for name, value in query.items() if value}
        return f"{path}?{urlencode(given, quote_via=quote)}" if given else path

    async def send(
        self, method: str, target: str, body: bytes, headers: dict[str, str], limit: int
    ) -> Reply:
        """The reply, whatever its status, with up to `limit` bytes of its body."""
        try:
            self._fs.credentials.apply(headers)
        except Exception as error:
            raise Transient(redact(f"{error!s:.300}. {_CHECK_KEYS}")) from None
        session = self._unpooled if IS_RETRY.get() else self._pooled
        url = URL(self._endpoint + target, encoded=True)
        headers = {"accept-encoding": "identity"} | headers
        try:
            response = await session.request(
                method, url, data=body or None, headers=headers, allow_redirects=False
            )
            return await read_reply(response, limit)
        except (aiohttp.ClientError, OSError) as error:
            raise Transient(redact(f"{error}. Check the endpoint and the network")) from None


def refusal(status: int, body: str) -> StoreError:
    said = re.search(r'"message":\s*"((?:[^"\\]|\\.){1,300})', body)
    parts = (f"HTTP {status}" + (f": {said[1].rstrip('.')}" if said else ""), _REMEDIES.get(status))
    message = redact(". ".join(part for part in parts if part))
    # A 401 is not Denied, which above a root means "not yours to see".
    kind = {401: StoreError, 404: Absent, 409: Conflict, 412: Conflict}.get(status)
    return kind(message) if kind else http_error(status, message)
