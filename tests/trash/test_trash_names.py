"""Runs that a person names: to restore them, under that name or another, or to empty them."""

import asyncio
import re
from pathlib import Path

import pytest

from reaper import api
from reaper.errors import StoreError
from reaper.stores import open_store
from reaper.stores.s3.store import S3Store
from reaper.trash.records import Record, parse_record
from reaper.trash.stores import trash_of
from tests.support.runs import audit_records, many_runs, run_files, sweep_site
from tests.support.trash import data_of, in_trash, old_versions, set_versioning
from tests.trash.test_trash import RUN, restore, trash_run

on_disk_and_s3 = pytest.mark.parametrize("trashy", ["disk", "minio"], indirect=True)


def moved(files, to):
    return {key.replace(RUN, to): data for key, data in files.items()}


def test_a_variable_in_a_name_is_text(disk, cli):
    disk.put_many(many_runs(["a/out-${JOB_ID}", "a/out-7", "a/x-${JOB_ID}", "a/x-7"]))
    sweep_site(disk, trash_for="7d")
    env = {"JOB_ID": "7"}
    assert cli("restore", disk.url + "/a/out-${JOB_ID}", env=env).code == 0
    assert cli("trash", disk.url + "/a/x-${JOB_ID}", "--empty", env=env).code == 0
    assert (data_of(disk), in_trash(disk)) == (run_files("a/out-${JOB_ID}"), ["a/out-7", "a/x-7"])


@pytest.mark.parametrize("name", ["é" * 127, "a.b.1-2-3-4", "line\nbreak\x01", "\udcff", "x.zarr"])
@pytest.mark.parametrize("has_record", [True, False])
def test_any_name_comes_back(disk, name, has_record):
    disk.put_many(files := run_files(f"ctx/{name}"))
    assert sweep_site(disk, trash_for="7d").ok
    for record in () if has_record else disk.path.glob(".reaper-trash/*"):
        record.unlink()
    restore(disk, f"ctx/{name}")
    assert data_of(disk) == files


@pytest.mark.parametrize("trashy", ["disk", "minio", "gcs-versions"], indirect=True)
def test_a_run_comes_back_under_another_name_beside_its_namesake(trashy, state_home):
    before = trash_run(trashy)
    trashy.put_many(new := {f"{RUN}/array-001/c/0": b"newer", "other/x": b"x"})
    to = f"{trashy.url}/other/old"
    assert api.restore(f"{trashy.url}/{RUN}", to=to) == (to,)
    assert data_of(trashy) == new | moved(before, "other/old")
    assert [record.get("to") for record in audit_records(state_home)[-2:]] == [to, to]


@on_disk_and_s3
def test_a_wrong_place_changes_nothing(trashy):
    trash_run(trashy)
    trashy.put_many({"taken/x": b"x"})
    snapshot, url = trashy.snapshot(), f"{trashy.url}/{RUN}"
    for to, why in [
        (f"{trashy.url}/taken", "already at the place"),
        (f"{trashy.url}/.reaper-trash/x", "Reaper's own"),
        (f"{url}/inner", "lies in the run"),
        ("gs://elsewhere/x", "own store"),
    ]:
        with pytest.raises(api.ReaperError, match=why):
            api.restore(url, to=to)
    with pytest.raises(api.ConfigError, match="exactly one"):
        api.restore([url, url], to=f"{trashy.url}/new")
    assert trashy.snapshot() == snapshot


def test_a_place_needs_its_parent_on_disk(disk, cli):
    trash_run(disk)
    done = cli("restore", f"{disk.url}/{RUN}", "--to", f"{disk.url}/typo/run")
    assert (done.code, "typo does not exist" in done.err, in_trash(disk)) == (1, True, [RUN])


@pytest.mark.parametrize("bucket", ["gcs-soft"], indirect=True)
def test_soft_delete_gives_a_run_no_other_name(bucket):
    trash_run(bucket)
    with pytest.raises(api.RestoreError, match="only under its name"):
        api.restore(f"{bucket.url}/{RUN}", to=f"{bucket.url}/ctx/new")
    assert data_of(bucket) == {}


def test_a_copy_that_is_cut_off_goes_on(minio, monkeypatch):
    set_versioning(minio)
    before, copy = trash_run(minio), S3Store.copy_versions

    async def fail_midway(store, versions, **rest):
        await copy(store, versions[:2], **rest)
        raise StoreError("the network is down")

    with monkeypatch.context() as patch:
        patch.setattr(S3Store, "copy_versions", fail_midway)
        with pytest.raises(api.RestoreError, match="restore it again"):
            api.restore(f"{minio.url}/{RUN}", to=f"{minio.url}/ctx/new")
    api.restore(f"{minio.url}/{RUN}", to=f"{minio.url}/ctx/new")
    assert data_of(minio) == moved(before, "ctx/new")


@on_disk_and_s3
def test_only_the_named_runs_are_emptied(trashy, cli):
    trashy.put_many(many_runs(["ctx/a", "ctx/ab", "ctx/b"]))
    sweep_site(trashy, trash_for="7d")
    between = cli("trash", f"{trashy.url}/ctx", "--empty")
    assert (between.code, "Name each run" in between.err) == (2, True)
    done = cli("trash", f"{trashy.url}/ctx/a", f"{trashy.url}/ctx/b", "--empty", "--json")
    assert (done.code, [run["path"] for run in done.json["runs"]]) == (0, ["ctx/a", "ctx/b"])
    assert in_trash(trashy) == ["ctx/ab"]
    assert not [key for key in old_versions(trashy) if re.search(r"(ctx/|trash\.)[ab][./]", key)]
    restore(trashy, "ctx/ab")
    assert data_of(trashy) == run_files("ctx/ab")


@on_disk_and_s3
def test_a_run_that_is_not_in_the_trash_is_not_emptied(trashy, cli, configure):
    trash_run(trashy)
    trashy.put_many(run_files("ctx/live"))
    snapshot = trashy.snapshot()
    for path in ("ctx/live", "ctx/typo"):
        done = cli("trash", path, "--empty", "-c", configure(trashy, trash_for="7d"))
        assert (done.code, "not in the trash" in done.err) == (1, True)
    assert trashy.snapshot() == snapshot


def test_an_emptying_that_was_cut_off_goes_on_and_gives_no_half_run_back(disk, cli):
    trash_run(disk)
    (hidden,) = (disk.path / "ctx").iterdir()
    hidden.rename(hidden.with_name(hidden.name.replace("-trash", "-gone-trash")))
    with pytest.raises(api.RestoreError, match="being emptied"):
        restore(disk)
    assert cli("trash", f"{disk.url}/{RUN}", "--empty").code == 0
    assert disk.keys() == []


def test_the_samples_of_a_private_record_are_read(disk):
    samples = Path(__file__).parents[1] / "samples" / "format-1"
    disk.put("ana/ctx/.reaper-trash.run-1.1799053200-1799658000-1-3f9c2a71bd/c/0", b"chunk")
    for name, sample in {"n": "trash-private.json", "n.public": "trash-public.json"}.items():
        runs = parse_record(name, (samples / sample).read_bytes())
        (record,) = asyncio.run(present(disk, [Record("n", runs)]))
        assert [(run.path, run.owner) for run in record.runs] == [("ana/ctx/run-1", "alice")]


async def present(site, records):
    async with open_store(site.url) as store:
        return await trash_of(store).present(records)


def test_a_copy_that_was_cut_off_is_not_finished_with_another_run(minio, monkeypatch):
    set_versioning(minio)
    minio.put_many(many_runs(["ctx/a", "ctx/b"]))
    sweep_site(minio, trash_for="7d")
    with monkeypatch.context() as patch:
        patch.setattr("reaper.trash.versions.restoring._is_there", lambda one: False)
        with pytest.raises(api.RestoreError):
            api.restore(f"{minio.url}/ctx/a", to=f"{minio.url}/ctx/out")
    with pytest.raises(api.RestoreError, match="another run is partly restored"):
        api.restore(f"{minio.url}/ctx/b", to=f"{minio.url}/ctx/out")
    assert api.restore(f"{minio.url}/ctx/a", to=f"{minio.url}/ctx/out")
