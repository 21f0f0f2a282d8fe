"""What `Store` promises, on every store."""

import asyncio
import time

import pytest

from reaper.errors import StoreError
from reaper.stores import open_store
from tests.conftest import SITES
from tests.support.runs import Collector


@pytest.fixture(params=[*SITES, "ceph", "garage"])
def site(request):
    return request.getfixturevalue(request.param)


def with_store(site, work, url=None):
    async def main():
        async with open_store(url or site.url, site.storage_options) as store:
            return await work(store)

    return asyncio.run(main())


def test_write_then_read(site):
    async def work(store):
        await store.write("a/b/file", b"first")
        await store.write("a/b/file", b"0123456789")
        await store.write("a/empty", b"")
        keys = (("a/b/file", 100), ("a/b/file", 3), ("a/empty", 9), ("a/none", 9), ("no/x", 9))
        return [await store.read(*key) for key in keys]

    assert with_store(site, work) == [b"0123456789", b"0123", b"", None, None]
    assert site.snapshot() == {"a/b/file": b"0123456789", "a/empty": b""}


def test_large_object_comes_in_pieces(site):
    site.put("log", data := bytes(range(251)) * 20_000)

    async def work(store):
        return b"".join([piece async for piece in store.pieces("log", len(data))])

    assert with_store(site, work) == data


def test_level_gives_one_level_with_sizes_and_times(site):
    site.put_many({"a/one": b"1", "a/other": b"22", "a/old/x": b"", "a/z": b"", "ab/x": b""})

    async def work(store):
        return await store.level("a/o"), await store.level("none/"), store.clock.now()

    (files, folders), nothing, now = with_store(site, work)
    assert (files.keys, files.sizes, folders) == (["a/one", "a/other"], [1, 2], ["a/old/"])
    assert all(abs(stamp - time.time()) < 120 for stamp in [*files.times, now])
    assert (nothing.files.keys, nothing.folders) == ([], [])


def test_walk_gives_each_key_under_its_prefixes_once(site):
    wanted = ["run-1/a", "run-1/b/c/d", "run-10/a", "z/.reaper-keep"]
    site.put_many(dict.fromkeys([*wanted, "run-1-b/a", "run-1.b/a", "run-2/a", "z/x"], b"x"))
    sink = Collector()
    with_store(site, lambda s: s.walk(["run-1/", "run-10/", "none/", "z/.reaper-"], sink))
    assert (sorted(sink.keys), sink.problems) == (wanted, {})


def test_delete_takes_names_literally_and_absent_is_deleted(site):
    site.put_many(dict.fromkeys(["run[1]/a", "run1/a", "r*/a", "run1/ab"], b"x"))
    keys = ["run[1]/a", "r*/a", "run1/none", "none/none"]
    assert with_store(site, lambda store: store.delete_all(keys, lambda: None)) == {}
    assert site.keys() == ["run1/a", "run1/ab"]


def test_delete_refuses_to_climb_out(site):
    site.put_outside("precious")
    site.put("a/x")
    assert list(with_store(site, lambda s: s.delete(["a/../../precious"]))) == ["a/../../precious"]
    assert site.snapshot_outside() == {"precious": b"x"}


def test_guard_forbids_the_delete(site):
    def guard():
        raise StoreError("too late")

    site.put("a/x")
    assert with_store(site, lambda store: store.delete(["a/x"], guard)) == {"a/x": "too late"}
    assert site.keys() == ["a/x"]


def test_exists(site):
    site.put("a/x")
    assert with_store(site, lambda store: store.exists())
    assert not with_store(site, lambda store: store.exists(), site.url + "-typo")


def test_nothing_is_cached(site):
    async def work(store):
        before = await store.level("a/")
        site.put("a/new")
        return before.files.keys, (await store.level("a/")).files.keys

    site.put("a/old")
    assert with_store(site, work) == (["a/old"], ["a/new", "a/old"])


@pytest.mark.parametrize("site", ["sim", "fakegcs"], indirect=True)
class TestFaults:
    def test_small_empty_and_throttled_pages_lose_no_key(self, site):
        site.server.fill(runs=[(f"tmp/c{n % 7}/r{n}", 0, n * 3) for n in range(1, 30)])
        site.server.set(page_size=17, empty_pages=True, slow_down_every=11)
        sink = Collector()
        with_store(site, lambda store: store.walk([""], sink))
        assert (sorted(sink.keys), sink.problems) == (site.keys(), {})

    def test_denied_listing_is_reported_not_empty(self, site):
        site.put_many({"a/x": b"", "b/x": b""})
        site.server.set(deny_list="^tmp/(a/)?$")
        sink = Collector()
        with_store(site, lambda store: store.walk(["a/", "b/"], sink))
        assert (sink.keys, list(sink.problems)) == (["b/x"], ["a/"])

    def test_failure_inside_a_successful_batch_is_reported(self, site):
        site.put_many({"a/locked": b"", "a/free": b""})
        site.server.set(deny_delete="locked")
        assert list(with_store(site, lambda s: s.delete(["a/free", "a/locked"]))) == ["a/locked"]
        assert site.keys() == ["a/locked"]

    def test_throttled_deletes_all_get_through(self, site):
        site.server.fill(runs=[("tmp/c/r", 0, 3000)])
        site.server.set(deletes_per_second=600)
        keys, full_batches = site.keys(), 3 if site.url.startswith("s3") else 30
        assert with_store(site, lambda store: store.delete_all(keys, lambda: None)) == {}
        stats = site.server.stats()
        assert stats["objects_left"] == 0
        assert stats["requests"] > full_batches
