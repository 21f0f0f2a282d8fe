"""Requests that Reaper signs and sends itself honour every option that botocore would."""

import asyncio
import json
import ssl
import subprocess
import time

import pytest
from aiobotocore.session import AioSession

from reaper.errors import StoreError
from reaper.stores import limiter, open_store
from reaper.stores.s3 import store as s3
from tests.support.hermetic import ACCESS_KEY, SECRET_KEY
from tests.support.proxy import Answer, Proxy
from tests.support.runs import Collector

AWKWARD = [
    "a b/c+d",
    "é/日本😀",
    "50%25",
    "q?x=1&y=",
    "#;:@,$!*'()~",
    "[a]\\{b}^|`",
    "t\tn\n",
    "<&>",
]
EMPTY = Answer(200, b"<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>")


def on_store(url, options, work):
    async def main():
        async with open_store(url, options) as store:
            return await work(store)

    return asyncio.run(main())


async def round_trip(store):
    for key in AWKWARD:
        await store.write(key, key.encode())
        assert await store.read(key, 100) == key.encode()
        assert await store.read(key, 1) == key.encode()[:2]
        assert (await store.page(key, "", "", False)).files.keys == [key]
    await store.walk([""], sink := Collector())
    assert sorted(sink.keys) == sorted(AWKWARD)
    assert await store.delete(AWKWARD[:1]) == await store.delete(AWKWARD[1:]) == {}
    assert await store.read(AWKWARD[0], 100) is None
    assert not await store.exists()


def read(store):
    return store.read("key", 100)


@pytest.fixture
def proxy(minio):
    minio.put("key", b"data")
    with Proxy(minio) as proxy:
        proxy.url = proxy.site.storage_options["endpoint_url"]
        yield proxy


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"config_kwargs": {"signature_version": "s3v4", "s3": {"addressing_style": "path"}}},
        {"config_kwargs": {"connector_args": {"force_close": True, "keepalive_timeout": None}}},
        {"client_kwargs": {"region_name": "eu-west-1"}},
    ],
    ids=str,
)
def test_awkward_keys_are_signed_as_a_real_server_expects(minio, options):
    on_store(minio.url, minio.storage_options | options, round_trip)


def test_wrong_secret_is_refused(minio):
    with pytest.raises(StoreError, match=r"SignatureDoesNotMatch.*Check the credentials"):
        on_store(minio.url, minio.storage_options | {"key": ACCESS_KEY, "secret": "wrong"}, read)


def test_line_break_in_a_key_is_named(minio):
    options = minio.storage_options | {"key": ACCESS_KEY + "\n", "secret": SECRET_KEY}
    with pytest.raises(StoreError, match="has a line break"):
        on_store(minio.url, options, read)


def test_signature_version_2(proxy):
    options = proxy.site.storage_options | {"config_kwargs": {"signature_version": "s3"}}

    async def work(store):
        return await read(store), await store.delete(["key", "a b"]), await read(store)

    assert on_store(proxy.site.url, options, work) == (b"data", {}, None)
    assert all(r.headers["authorization"].startswith("AWS dummy") for r in proxy.requests)


def test_anonymous_requests_are_not_signed(proxy):
    with pytest.raises(StoreError, match="AccessDenied"):
        on_store(proxy.site.url, proxy.site.storage_options | {"anon": True}, read)
    assert "authorization" not in proxy.requests[0].headers


def test_hooks_of_a_session_still_run(proxy):
    session = AioSession()
    session.register("before-sign.s3", lambda request, **_: request.headers.add_header("x-a", "b"))
    options = proxy.site.storage_options | {"session": session}
    assert on_store(proxy.site.url, options, read) == b"data"
    assert proxy.requests[0].headers["x-a"] == "b"


def test_credentials_of_a_profile_are_renewed(proxy, tmp_path, monkeypatch):
    def issue(access_key):
        soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 60))
        keys = {"AccessKeyId": access_key, "SecretAccessKey": SECRET_KEY, "Expiration": soon}
        (tmp_path / "keys").write_text(json.dumps({"Version": 1, **keys}))

    async def work(store):
        with pytest.raises(StoreError, match="InvalidAccessKeyId"):
            await read(store)
        issue(ACCESS_KEY)
        await asyncio.sleep(1)
        return await read(store)

    issue("withdrawn")
    (tmp_path / "config").write_text(f"[profile lab]\ncredential_process = cat {tmp_path}/keys\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    assert (
        on_store(proxy.site.url, proxy.site.storage_options | {"profile": "lab"}, work) == b"data"
    )


@pytest.mark.parametrize("given_in", ["options", "environment"])
def test_requests_go_through_a_proxy(minio, proxy, monkeypatch, given_in):
    minio.remove("key")
    options = dict(minio.storage_options)
    if given_in == "options":
        options["config_kwargs"] = {"proxies": {"http": proxy.url}}
    else:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        monkeypatch.setenv("NO_PROXY", "")
    on_store(minio.url, options, round_trip)
    assert {r.kind for r in proxy.requests} == {"list", "read", "write", "delete"}


def test_certificate_is_verified_as_told(minio, tmp_path, monkeypatch):
    monkeypatch.setattr(limiter, "ATTEMPTS", 1)
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    proxy = Proxy(minio)
    proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
    secure = {"endpoint_url": f"https://127.0.0.1:{proxy.server_port}"}

    async def beside_a_store_that_trusts_anyone(store):
        await round_trip(store)
        async with open_store(minio.url, secure) as strict:
            with pytest.raises(StoreError, match="CERTIFICATE_VERIFY_FAILED"):
                await read(strict)

    with proxy:
        on_store(minio.url, secure | {"client_kwargs": {"verify": str(cert)}}, round_trip)
        trusting = secure | {"client_kwargs": {"verify": False}}
        on_store(minio.url, trusting, beside_a_store_that_trusts_anyone)


def test_read_timeout(proxy, monkeypatch):
    monkeypatch.setattr(limiter, "ATTEMPTS", 1)
    proxy.fault = lambda request: "silence"
    options = proxy.site.storage_options | {"config_kwargs": {"read_timeout": 0.2}}
    with pytest.raises(StoreError, match="Timeout on reading"):
        on_store(proxy.site.url, options, read)


def test_bucket_in_another_region_is_followed(proxy):
    moved = Answer(301, b"", (("x-amz-bucket-region", "eu-west-1"),))
    proxy.fault = lambda r: None if "/eu-west-1/" in r.headers["authorization"] else moved

    async def work(store):
        return [*await asyncio.gather(read(store), read(store)), await read(store)]

    assert on_store(proxy.site.url, proxy.site.storage_options, work) == [b"data"] * 3
    assert proxy.spoiled <= 3


def test_redirect_that_leads_nowhere_is_an_error(proxy):
    proxy.fault = lambda request: Answer(301, b"", (("x-amz-bucket-region", "us-east-1"),))
    with pytest.raises(StoreError, match="301"):
        on_store(proxy.site.url, proxy.site.storage_options, read)


def through(proxy, **config):
    """Options under which any host name reaches only `proxy`."""
    config["proxies"] = {"http": proxy.url}
    return {"endpoint_url": "http://localhost", "config_kwargs": config}


@pytest.mark.parametrize(
    ("bucket", "style", "address"),
    [
        ("scratch", "virtual", "scratch.localhost/"),
        ("lab:scratch", "auto", "localhost/lab:scratch"),
        ("arn:aws:s3:us-east-1:123456789012:accesspoint/ap", "auto", "ap-123456789012.localhost/"),
    ],
)
def test_bucket_is_addressed_as_its_name_demands(proxy, bucket, style, address):
    proxy.fault = lambda request: EMPTY
    options = through(proxy, s3={"addressing_style": style})
    assert not on_store(f"s3://{bucket}/tmp", options, lambda store: store.exists())
    assert proxy.requests[0].target.startswith(f"http://{address}?")
    assert "prefix=tmp/" in proxy.requests[0].target


@pytest.mark.parametrize("suffix", ["--x-s3", "--xa-s3"])
def test_directory_bucket_is_listed_by_folder_within_a_session(proxy, suffix):
    session = Answer(
        200,
        b"<CreateSessionResult><Credentials><AccessKeyId>id</AccessKeyId><SecretAccessKey>s"
        b"</SecretAccessKey><SessionToken>pass</SessionToken><Expiration>2999-01-01T00:00:00Z"
        b"</Expiration></Credentials></CreateSessionResult>",
    )
    proxy.fault = lambda request: session if "?session" in request.target else EMPTY
    url = f"s3://scratch--use1-az4{suffix}/tmp"
    on_store(url, through(proxy), lambda store: store.walk(["a/", "b/"], Collector()))
    listings = [r for r in proxy.requests if "list-type" in r.target]
    assert [r.headers["x-amz-s3session-token"] for r in listings] == ["pass"] * 2
    assert all("delimiter=/" in r.target and "start-after" not in r.target for r in listings)


def test_large_object_is_read_in_pieces(minio, monkeypatch):
    monkeypatch.setattr(s3, "PIECE", 4)
    minio.put("key", b"0123456789")

    async def work(store):
        return [piece async for piece in store.pieces("key", 10)]

    assert on_store(minio.url, minio.storage_options, work) == [b"0123", b"4567", b"89"]
