"""Carries a client's requests, ours and botocore's."""

from typing import Any, NamedTuple

from aiobotocore.httpsession import AIOHTTPSession

from reaper.stores.limiter import IS_RETRY


class Request(NamedTuple):
    """What a session reads of botocore's prepared request, which is slow to make."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes | None
    stream_output: bool = True


class Transport(AIOHTTPSession):  # type: ignore[misc]
    """aiobotocore makes it, with the options for TLS, proxies and timeouts that are in force."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        tuning = dict(options.get("connector_args") or {}, force_close=True, keepalive_timeout=None)
        self._unpooled = AIOHTTPSession(**options | {"connector_args": tuning})

    async def send(self, request: Any) -> Any:
        if IS_RETRY.get():
            return await self._unpooled.send(request)
        return await super().send(request)

    async def __aenter__(self) -> Any:
        await self._unpooled.__aenter__()
        return await super().__aenter__()

    async def __aexit__(self, *error: object) -> None:
        await self._unpooled.__aexit__(*error)
        await super().__aexit__(*error)
