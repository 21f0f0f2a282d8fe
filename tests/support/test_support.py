"""The simulated stores agree with real clients, so that other tests can rest on them."""

import time

import fsspec
import pytest
from fsspec.asyn import sync


def connect(site):
    return fsspec.url_to_fs(site.url, use_listings_cache=False, **site.storage_options)


def test_real_client_and_site_see_the_same_objects(site):
    fs, root = connect(site)
    site.put_many({"run/a b+%41": b"\xff\x00\r\n", "run/c/0": b"0123456789"})
    site.put_outside("tmp-sibling/0")

    assert sorted(fs.ls(f"{root}/run", detail=False)) == [f"{root}/run/a b+%41", f"{root}/run/c"]
    assert fs.cat_file(f"{root}/run/c/0", start=2, end=5) == b"234"
    fs.pipe_file(f"{root}/piped", b"\r\nbody\r\n")
    with fs.open(f"{root}/written", "wb") as file:
        file.write(b"streamed")
    fs.rm(f"{root}/run/c", recursive=True)
    assert site.get("written") == b"streamed"
    site.remove("written")

    assert site.snapshot() == {"run/a b+%41": b"\xff\x00\r\n", "piped": b"\r\nbody\r\n"}
    assert site.snapshot_outside() == {"tmp-sibling/0": b"x"}


@pytest.mark.parametrize("site", ["sim", "fakegcs"], indirect=True)
def test_real_client_follows_short_and_empty_pages_and_sees_ages(site):
    fs, root = connect(site)
    site.put_many({f"run/{n:02}": b"x" for n in range(25)}, age=86400)
    site.server.set(page_size=10, empty_pages=True)

    assert fs.find(root) == [f"{root}/{key}" for key in site.snapshot()]
    assert site.server.stats()["list"] >= 4
    assert time.time() - fs.modified(f"{root}/run/00").timestamp() == pytest.approx(86400, abs=60)


def test_gcsfs_reads_each_result_of_a_batch(fakegcs):
    fs, root = connect(fakegcs)
    fakegcs.put_many({"a b": b"x", "locked": b"x"})
    fakegcs.server.set(deny_delete="locked")

    # gcsfs sends batches by itself only to Google's own host.
    paths = [f"{root}/{key}" for key in ("a b", "locked", "absent")]
    deleted, denied, absent = sync(fs.loop, fs._rm_files, paths)

    assert (deleted, "403" in str(denied), "404" in str(absent)) == (paths[0], True, True)
    assert fakegcs.keys() == ["locked"]


def test_gcsfs_sees_key_ranges_versions_and_folders(fakegcs):
    fs, root = connect(fakegcs)
    fakegcs.server.set(versioning=True, hierarchical=True)
    fakegcs.put_many({"a/0": b"x", "b/0": b"x", "c/0": b"x"})

    def listed(**query):
        return fs.call("GET", "b/scratch/o", json_out=True, **query).get("items", [])

    assert [i["name"] for i in listed(startOffset="tmp/b/0", endOffset="tmp/c/0")] == ["tmp/b/0"]
    fs.rm_file(f"{root}/a/0")
    (old,) = listed(prefix="tmp/a/", versions="true")
    assert "timeDeleted" in old
    fs.call("DELETE", "b/scratch/o/{}", old["name"], generation=old["generation"])
    fs.call("DELETE", "b/scratch/folders/{}", "tmp/a/")
    assert fakegcs.server.versions() == []
    assert fakegcs.server.folders() == ["tmp/", "tmp/b/", "tmp/c/"]


def test_deletes_above_the_rate_slow_down_only_their_prefix(sim):
    def delete(prefix):
        keys = "".join(f"<Object><Key>{prefix}/{n}</Key></Object>" for n in range(1000))
        return sim.server.request("POST", "/scratch?delete", f"<Delete>{keys}</Delete>".encode())[0]

    sim.server.set(deletes_per_second=1000)
    assert [delete("hot"), delete("hot"), delete("cold")] == [200, 503, 200]
    time.sleep(1.05)
    assert delete("hot") == 200
    assert sim.server.stats()["slow_down"] == 1


@pytest.mark.parametrize(("site", "seconds"), [("disk", 10**6), ("minio", 600)], indirect=["site"])
def test_clock_makes_runs_older_for_a_command(site, seconds, put, cli, clock):
    put(site, "c/r", 0)
    sweep = ("sweep", site.url, "--older-than", f"{seconds - 100}s", "--min-age", "0s", "--json")
    assert cli(*sweep).json["summary"]["deleted"] == 0
    clock.advance(seconds)
    assert cli(*sweep).json["summary"]["deleted"] == 1
