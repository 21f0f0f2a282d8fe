"""Carries a client's requests, ours and botocore's."""

from functools import cache
from typing import Any

from aiobotocore.httpsession import AIOHTTPSession
from aiohttp import ClientResponse, ClientSession
from yarl import URL

from reaper.stores.limiter import IS_RETRY


class Transport(AIOHTTPSession):  # type: ignore[misc]
    """aiobotocore makes it, with the options for TLS, proxies and timeouts that are in force."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        tuning = dict(options.get("connector_args") or {}, force_close=True, keepalive_timeout=None)
        self._unpooled = AIOHTTPSession(**options | {"connector_args": tuning})
        self._proxy_for = cache(self._proxy_config.proxy_url_for)

    async def send(self, request: Any) -> Any:
        """One of botocore's."""
        if IS_RETRY.get():
            return await self._unpooled.send(request)
        return await super().send(request)

    async def request(
        self, method: str, url: str, headers: dict[str, str], body: bytes
    ) -> ClientResponse:
        """One of ours, which is spared the conversions to and from botocore's forms."""
        proxy = self._proxy_for(url[: url.index("//") + 2])
        session: ClientSession
        session = await (self._unpooled if IS_RETRY.get() else self)._get_session(proxy)
        return await session.request(
            method,
            URL(url, encoded=True),
            headers=headers | {"accept-encoding": "identity"},
            data=body or None,
            allow_redirects=False,
            proxy=proxy,
        )

    async def __aenter__(self) -> Any:
        await self._unpooled.__aenter__()
        return await super().__aenter__()

    async def __aexit__(self, *error: object) -> None:
        await self._unpooled.__aexit__(*error)
        await super().__aexit__(*error)
