"""Replies in each shape that HTTP allows, a fail-over, and many roots within few descriptors."""

import asyncio
import json
import resource
import subprocess
import sys

import pytest

from reaper.errors import StoreError
from reaper.stores import limiter, open_store
from tests.daemon.relay import Relay
from tests.support.runs import DAY, manifest, root_table

OK = b"HTTP/1.1 200 OK\r\n"


async def answered_with(reply, limit=100):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(reply)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        endpoint = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with open_store("s3://bucket/tmp", {"endpoint_url": endpoint}) as store:
            return await store.read("key", limit - 1)


@pytest.mark.parametrize(
    "reply",
    [
        OK + b"Content-Length: 4\r\n\r\ndata",
        OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\nd\r\n3\r\nata\r\n0\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\ndata",
        b"HTTP/1.1 100 Continue\r\n\r\n" + OK + b"Content-Length: 4\r\n\r\ndata",
    ],
)
def test_body_is_read_whole_or_up_to_its_limit(reply):
    assert asyncio.run(answered_with(reply)) == b"data"
    assert asyncio.run(answered_with(reply, limit=2)) == b"da"


@pytest.mark.parametrize(
    "reply",
    [
        b"",
        OK,
        OK + b"Content-Length: 5\r\n\r\ndata",
        OK + b"Transfer-Encoding: chunked\r\n\r\n4\r\ndata\r\n",
        b"SSH-2.0-OpenSSH\r\n",
    ],
)
def test_broken_reply_is_never_a_short_one(reply, monkeypatch):
    monkeypatch.setattr(limiter, "ATTEMPTS", 1)
    with pytest.raises(StoreError, match="Check the endpoint and the network"):
        asyncio.run(answered_with(reply))


@pytest.mark.parametrize("name", ["sim", "fakegcs"])
def test_request_outlives_a_fail_over_that_leaves_every_idle_connection_dead(name, request):
    site = request.getfixturevalue(name)
    site.put("key", b"data")
    site.server.set(latency=0.2)

    async def read_after_fail_over(gateway):
        options = site.storage_options | {"endpoint_url": gateway.endpoint}
        async with open_store(site.url, options) as store:
            await asyncio.gather(*(store.read("key", 9) for _ in range(60)))
            assert gateway.fail_over() > 4 * limiter.ATTEMPTS
            return await store.read("key", 9)

    with Relay(site.server.port, hold=None) as gateway:
        assert asyncio.run(read_after_fail_over(gateway)) == b"data"


def test_twenty_roots_are_swept_within_1024_descriptors(sim, write_config, tmp_path):
    keys = [f"{root}/{run}/run/.reaper-run.json" for root in range(20) for run in range(120)]
    sim.put_many(dict.fromkeys(keys, manifest()), age=DAY)
    sim.server.set(latency=0.05)
    roots = [root_table(sim, url=f"{sim.url}/{root}") for root in range(20)]
    config = write_config(tmp_path / "reaper.toml", {"roots": roots})
    done = subprocess.run(
        [sys.executable, "-m", "reaper", "sweep", "--config", config, "--json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)),
        capture_output=True,
    )
    assert (done.returncode, sim.keys()) == (0, []), done.stderr[-2000:]
    assert len(json.loads(done.stdout)["roots"]) == 20
