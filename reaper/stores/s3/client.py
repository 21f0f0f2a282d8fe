"""One attempt at a request to a bucket.

s3fs and botocore settle the credentials, the address, the region and the options. Requests that
come by the thousand are then built here, since botocore spends twenty times as much CPU on one.
The rest go through botocore.
"""

import asyncio
import base64
import hashlib
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlsplit

import aiohttp
import s3fs
from aiobotocore.session import AioSession
from botocore import exceptions, handlers
from botocore.awsrequest import AWSRequest

from reaper.errors import StoreError
from reaper.stores.limiter import Transient
from reaper.stores.replies import NO_LIMIT, Reply, read_reply
from reaper.stores.s3 import documents
from reaper.stores.s3.refusals import CHECK_KEYS, refusal
from reaper.stores.s3.signature import Signer
from reaper.stores.s3.transport import Transport
from reaper.util.text import redact

_METHODS = {
    "AbortMultipartUpload": "DELETE",
    "DeleteObject": "DELETE",
    "DeleteObjectVersion": "DELETE",
    "DeleteObjects": "POST",
    "GetBucketVersioning": "GET",
    "GetObject": "GET",
    "ListObjectVersions": "GET",
    "ListObjectsV2": "GET",
}
_WRONG_REGION = ("AuthorizationHeaderMalformed", "IllegalLocationConstraintException")
_NETWORK_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    aiohttp.ClientError,
    OSError,
)
_loaders: dict[str | None, Any] = {}  # each holds botocore's model of S3, which is slow to read


class Client:
    def __init__(self, bucket: str) -> None:
        self.bucket = bucket
        self.takes_batches = True  # until the store says otherwise
        self._signer: Signer | None = None
        self._moving = asyncio.Lock()

    async def connect(self, options: dict[str, Any]) -> None:
        config = {
            "http_session_cls": Transport,
            "max_pool_connections": 0,  # no queue: the limiter decides how many go at once
            "retries": {"total_max_attempts": 1},  # the limiter retries
            "request_checksum_calculation": "when_required",
            "response_checksum_validation": "when_required",
            "read_timeout": None,  # the limiter times each attempt
            "parameter_validation": False,
            "user_agent": "reaper",  # botocore otherwise builds one anew for each request
        }
        try:
            config |= options.get("config_kwargs", {})
            options = options | {"config_kwargs": config, "cache_regions": False}
            fs = s3fs.S3FileSystem(**options, asynchronous=True, skip_instance_cache=True)
            fs.session = fs.session or _new_session(fs.kwargs)
            async with asyncio.timeout(60):
                self._botocore = await fs.set_session()
        except Exception as error:
            raise _bad_options(error) from None
        self._http = self._botocore._endpoint.http_session
        self.write_options: dict[str, Any] = fs.s3_additional_kwargs
        self._always = fs.req_kw | {
            name: value
            for name, value in self.write_options.items()
            if name in ("ExpectedBucketOwner", "RequestPayer")
        }
        # The caller's own session may have hooks, which expect botocore to sign and send.
        self._may_sign = not options.get("session")
        events = self._botocore.meta.events
        # An empty PUT may be answered without "100 Continue", which aiohttp takes as a cancel.
        events.unregister("before-call.s3", handlers.add_expect_header)
        if ":" in self.bucket and not self.bucket.startswith("arn:"):  # Ceph's tenant:bucket
            events.unregister("before-parameter-build.s3", handlers.validate_bucket_name)
        try:
            self._route = await self._find_route()
        except Exception as error:
            await self.close()
            raise _bad_options(error) from None

    async def close(self) -> None:
        await self._botocore.close()

    async def call(self, method: str, **arguments: Any) -> dict[str, Any]:
        """Any operation without a streamed reply, as botocore names it and parses it."""
        meta = self._botocore.meta
        operation = meta.method_to_api_mapping[method]
        takes = meta.service_model.operation_model(operation).input_shape.members
        arguments |= {name: value for name, value in self._always.items() if name in takes}
        try:
            return dict(await getattr(self._botocore, method)(Bucket=self.bucket, **arguments))
        except exceptions.ClientError as error:
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
            url = self.url_of(arguments.get("Key") or arguments.get("Prefix", ""))
            raise refusal(error.response.get("Error", {}), status, operation, url) from None
        except Exception as error:
            raise _failure(error) from None

    async def send(
        self,
        operation: str,
        key: str = "",
        query: Mapping[str, str] | None = None,
        more: Mapping[str, str] | None = None,
        body: bytes = b"",
        limit: int = NO_LIMIT,
        about: str = "",
    ) -> Reply:
        """One of `_METHODS`, with `more` headers. A refusal names `key`, or else `about`."""
        terms = "&".join(f"{k}={quote(v, '')}" for k, v in sorted(query.items())) if query else ""
        while True:
            route = self._route
            try:
                reply = await self._exchange(route, operation, key, terms, more or {}, body, limit)
            except Exception as error:
                raise _failure(error) from None
            if reply.status < 300:
                return reply
            said = documents.parse_error(reply.body)
            misdirected = reply.status in (301, 302, 307) or said.get("Code") in _WRONG_REGION
            if not (misdirected and await self._follow_bucket(route)):
                raise refusal(said, reply.status, operation, self.url_of(key or about))

    def url_of(self, key: str) -> str:
        return f"s3://{self.bucket}/{key}".removesuffix("" if key else "/")

    async def _exchange(
        self,
        route: "_Route",
        operation: str,
        key: str,
        query: str,
        more: Mapping[str, str],
        body: bytes,
        limit: int,
    ) -> Reply:
        method = _METHODS[operation]
        path = f"{route.path}/{quote(key)}" if key else route.path or "/"
        target = f"{path}?{query}" if query else path
        if operation == "DeleteObjects":
            target = target.removesuffix("=")  # some servers know only the bare word
        url = route.origin + target
        if self._may_sign and route.version == "s3v4":
            signer = self._signer
            if not signer or signer.second != int(time.time()):
                signer = self._signer = await route.new_signer()
            headers = signer.sign(method, path, query, more, body)
        else:
            request = AWSRequest(method, url, {**route.headers, **more}, body)
            request.context.update(route.context)
            request.auth_path = None if route.path else f"/{self.bucket}{path}"
            await route.botocore_signer.sign(operation.removesuffix("Version"), request)
            url, headers = request.url, _as_text(request.headers)
        return await read_reply(await self._http.request(method, url, headers, body), limit)

    async def _find_route(self) -> "_Route":
        """Have botocore prepare a listing, and stop it just before it is signed."""

        def stop(**event: Any) -> None:
            raise _Prepared(_Route(**event))

        events = self._botocore.meta.events
        events.register("before-sign.s3.ListObjectsV2", stop)
        try:
            await self._botocore.list_objects_v2(Bucket=self.bucket, **self._always)
        except _Prepared as prepared:
            return prepared.route
        finally:
            events.unregister("before-sign.s3.ListObjectsV2", stop)
        raise StoreError("a hook of the session answers requests itself")

    async def _follow_bucket(self, wrong: "_Route") -> bool:
        """Whether the bucket was found in another region. botocore looks, and remembers."""
        async with self._moving:
            if self._route is wrong:
                with suppress(StoreError):  # even a refusal tells the region
                    await self.call("list_objects_v2", MaxKeys=1)
                route = await self._find_route()
                if (route.origin, route.region) != (wrong.origin, wrong.region):
                    self._route, self._signer = route, None
            return self._route is not wrong


class _Route:
    """Where botocore sends a bucket's requests, and how it signs them."""

    def __init__(self, request: Any, request_signer: Any, signature_version: Any, **_: Any) -> None:
        url, signing = urlsplit(request.url), request.context.get("signing", {})
        self.origin, self.path = f"{url.scheme}://{url.netloc}", url.path.rstrip("/")
        self.headers = {"host": _host_of(self.origin)} | _as_text(request.headers)
        self.context, self.botocore_signer = request.context, request_signer
        self.version = signature_version
        self.region = signing.get("region") or request_signer.region_name
        self._service = signing.get("signing_name") or request_signer.signing_name

    async def new_signer(self) -> Signer:
        """botocore renews credentials here, some minutes before they expire."""
        auth = await self.botocore_signer.get_auth_instance(self._service, self.region, "s3v4")
        if auth.credentials is None:
            raise exceptions.NoCredentialsError
        return Signer(auth.credentials, self.region, self._service, self.headers, int(time.time()))


class _Prepared(Exception):
    def __init__(self, route: _Route) -> None:
        self.route = route


def content_md5(body: bytes) -> str:
    """Every S3 server takes this checksum, and many take nothing newer."""
    return base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()


def _host_of(origin: str) -> str:
    """The Host header, as botocore signs it."""
    scheme, _, host = origin.partition("://")
    return host.rpartition("@")[2].lower().removesuffix(":443" if scheme == "https" else ":80")


def _as_text(headers: Mapping[str, str | bytes]) -> dict[str, str]:
    return {k.lower(): v.decode() if isinstance(v, bytes) else v for k, v in headers.items()}


def _new_session(options: dict[str, Any]) -> Any:
    session = AioSession(**options)
    own = session.get_component("data_loader")
    shared = _loaders.setdefault(session.get_config_variable("data_path"), own)
    session.register_component("data_loader", shared)
    return session


def _bad_options(error: Exception) -> StoreError:
    return StoreError(redact(f"cannot set up S3: {error!s:.300}. Check storage_options"))


def _failure(error: Exception) -> StoreError:
    if isinstance(error, StoreError):
        return error
    if isinstance(error, exceptions.NoCredentialsError):
        return StoreError(f"no S3 credentials were found. {CHECK_KEYS}")
    cause = error.kwargs.get("error") if isinstance(error, exceptions.HTTPClientError) else error
    if type(cause) is ValueError:  # aiohttp refuses the header
        return StoreError("a credential or an option has a line break in it. Remove it")
    if isinstance(error, _NETWORK_ERRORS):
        return Transient(redact(f"{error}. Check the endpoint and the network"))
    if isinstance(error, exceptions.ClientError):  # from the renewal of credentials
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        return (Transient if status >= 500 else StoreError)(redact(f"{error}. {CHECK_KEYS}"))
    if isinstance(error, exceptions.BotoCoreError):
        return StoreError(redact(str(error)))
    # botocore's parser lets anything out of a garbled reply.
    return Transient(redact(f"the request or its reply is malformed ({error!s:.200})"))
