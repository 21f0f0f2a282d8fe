"""Which runs a root's reference sets keep: real Kerchunk sets, spellings, patterns, freshness."""

import asyncio
import json
import os
import tempfile
from pathlib import Path
from urllib.parse import quote

import h5py
import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kerchunk.combine import MultiZarrToZarr
from kerchunk.df import refs_to_dataframe
from kerchunk.hdf import SingleHdf5ToZarr
from kerchunk.utils import templateize

from reaper.errors import Doubt
from reaper.evidence.references.limits import MAX_BYTES
from tests.support.witnesses import Witnesses

pytestmark = pytest.mark.filterwarnings("ignore:.*(fastparquet|infer_string)")

RUNS = ("ctx/run-1", "ctx/run-10", "ctx/run-2", "other/run-1")


def set_of(*targets):
    return json.dumps({"version": 1, "refs": {f"x/{n}": [t, 0, 1] for n, t in enumerate(targets)}})


def evidence(root, *patterns, **options):
    options.setdefault("storage_options", {})
    return Witnesses(str(root), slurm=False, references=[str(p) for p in patterns], **options)


def kept(source, runs=RUNS):
    async def ask():
        look = source.look()
        urls = await asyncio.gather(*map(look.referenced_by, runs))
        return {run: url for run, url in zip(runs, urls, strict=True) if url}

    return asyncio.run(ask())


def kept_by_target(root, target, folder, runs=RUNS):
    (folder / "set.json").write_text(set_of(target))
    return list(kept(evidence(root, folder / "set.json"), runs))


def beside(site, name):
    return f"{site.url.rpartition('/')[0]}/{name}"


@pytest.fixture
def kerchunked(disk):
    """What Kerchunk makes of one HDF5 file in ctx/run-1 and one in ctx/run-2."""
    singles = []
    for day, run in enumerate(["ctx/run-1", "ctx/run-2"]):
        disk.put(f"{run}/")
        with h5py.File(path := disk.path / run / "my 100%.h5", "w") as file:
            file.create_dataset("x", data=numpy.arange(4000.0), chunks=(100,))
            file.attrs["day"] = day
        singles.append(SingleHdf5ToZarr(str(path), inline_threshold=0).translate())
    return MultiZarrToZarr(singles, concat_dims=["day"], coo_map={"day": "attr:day"}).translate()


@pytest.mark.parametrize("form", ["version 0", "version 1", "templates"])
def test_json_that_kerchunk_writes_keeps_its_runs(disk, kerchunked, tmp_path, form):
    if form == "version 0":
        kerchunked = kerchunked["refs"]
    elif form == "templates":
        urls = {key: ref for key, ref in kerchunked["refs"].items() if isinstance(ref, list)}
        templates, shortened = templateize([ref[0] for ref in urls.values()], min_length=5)
        assert templates
        for ref, url in zip(urls.values(), shortened, strict=True):
            ref[0] = url
        kerchunked["templates"] = templates
    (path := tmp_path / "set.json.gz").write_text(json.dumps(kerchunked))
    assert kept(evidence(disk.url, path)) == dict.fromkeys(["ctx/run-1", "ctx/run-2"], str(path))


@pytest.mark.parametrize(
    "pattern", ["set.parq", "set.parq/", "*.parq", "**/*.parq", "**/.zmetadata"]
)
@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
def test_parquet_that_kerchunk_writes_keeps_its_runs(site, disk, kerchunked, tmp_path, pattern):
    refs_to_dataframe(kerchunked, str(tmp_path / "set.parq"), record_size=30)
    for file in filter(os.path.isfile, tmp_path.rglob("*")):
        site.put_outside(f"refs/{file.relative_to(tmp_path)}", file.read_bytes())
    found = kept(evidence(disk.url, beside(site, f"refs/{pattern}")))
    assert list(found) == ["ctx/run-1", "ctx/run-2"]
    assert all(url.startswith(beside(site, "refs/set.parq")) for url in found.values())


def test_parquet_set_that_is_being_written_is_doubt(tmp_path):
    from fsspec.implementations.reference import LazyReferenceMapper

    LazyReferenceMapper.create(str(tmp_path / "set.parq"))
    with pytest.raises(Doubt, match="not completely written"):
        kept(evidence("/scratch", tmp_path / "set.parq"))


def test_sets_are_found_and_read_afresh_on_every_store(site):
    site.put_outside("refs/a.json", set_of(f"{site.url}/ctx/run-1/a.nc"))
    site.put_outside("refs/notes.txt", "not a set")
    source = evidence(site.url, beside(site, "refs/*.json"), storage_options=site.storage_options)
    assert kept(source) == {"ctx/run-1": beside(site, "refs/a.json")}
    site.put_outside("refs/a.json", set_of(f"{site.url}/ctx/run-2/a.nc"))
    site.put_outside("refs/b.json", set_of(f"{site.url}/other/run-1/a.nc"))
    assert list(kept(source)) == ["ctx/run-2", "other/run-1"]


@pytest.mark.parametrize(
    "target",
    [
        "s3://scratch/tmp/ctx/run-1/a.nc",
        "S3A://scratch/tmp/ctx/run-1/deep/er/a.nc?versionId=7",
        "s3://key:secret@scratch/tmp/ctx/run-1/a.nc",
        "gcs://scratch/tmp/ctx/run-1/a.nc",
        "abfs://scratch@account.dfs.core.windows.net/tmp/ctx/run-1/a.nc",
        "scratch/tmp/ctx/run-1/a.nc",
        "/scratch/tmp/ctx/run-1/a.nc",
        "s3://scratch//tmp/./ctx//run-1/a.nc",
        "s3://scratch/else/../tmp/ctx/run-1/a.nc",
        "s3://scratch/tmp/ctx/run-1/a::b.nc",
        "simplecache::s3://scratch/tmp/ctx/run-1/a.nc",
        "zip://a.nc::blockcache::s3://scratch/tmp/ctx/run-1/a.zip",
        "https://scratch.s3.eu-west-1.amazonaws.com/tmp/ctx/run-1/a.nc?X-Amz-Signature=a/b",
        "https://s3.amazonaws.com/scratch/tmp/ctx/run%2D1/a.nc",
        "http://127.0.0.1:9000/scratch/tmp/ctx/run-1/a.nc",
        "https://storage.googleapis.com/scratch/tmp/ctx/run-1/a.nc",
        "https://www.googleapis.com/download/storage/v1/b/scratch/o/tmp%2Fctx%2Frun-1%2Fa?alt=media",
        "https://cdn.example/tmp/ctx/run-1/a.nc",
    ],
)
def test_spellings_of_an_object(tmp_path, target):
    assert kept_by_target("s3://scratch/tmp", target, tmp_path) == ["ctx/run-1"]


@pytest.mark.parametrize(
    "target",
    [
        "s3://scratch-2/tmp/ctx/run-1/a.nc",
        "s3://scratch/tmp2/ctx/run-1/a.nc",
        "s3://scratch/tmp/ctx/run-1.nc",
        "file:///scratch/tmp/ctx/run-1/a.nc",
        "/tmp/ctx/run-1/a.nc",
    ],
)
def test_object_elsewhere_keeps_nothing(tmp_path, target):
    assert kept_by_target("s3://scratch/tmp", target, tmp_path) == []


@given(
    name=st.text(st.characters(exclude_characters="/", codec="utf-8"), min_size=1),
    start=st.sampled_from(["s3://b/", "b/", "simplecache::s3://b/", "https://b.s3.amazonaws.com/"]),
    spell=st.sampled_from([str, quote]),
)
def test_run_of_any_name_is_kept_whether_escaped_or_not(tmp_path_factory, name, start, spell):
    folder, run = tmp_path_factory.getbasetemp(), f"ctx/{name}"
    assert kept_by_target("s3://b", f"{start}{spell(run)}/a.nc", folder, [run]) == [run]


@pytest.mark.parametrize(
    "target",
    [
        "{}/ctx/run-1/a.nc",
        "file://{}/ctx/run-1/a.nc",
        "file:{}/ctx/run-1/a.nc",
        "file://localhost{}/ctx/run%2D1/a.nc",
        "local://{}/ctx/run-1/a.nc",
        "/{}/../tmp/./ctx//run-1/a.nc",
        "{}/ctx/run-1/a::b.nc",
        "simplecache::{}/ctx/run-1/a.nc",
        "tar://a.nc::file://{}/ctx/run-1/a.tar",
        "sftp://head-node{}/ctx/run-1/a.nc",
    ],
)
def test_spellings_of_a_file(disk, tmp_path, target):
    disk.put("ctx/run-1/a.nc")
    assert kept_by_target(disk.url, target.format(disk.url), tmp_path) == ["ctx/run-1"]


@pytest.mark.parametrize("target", ["run-1/a.nc", "~/a.nc", "file://a.nc", "zip://a.nc::b.zip"])
def test_relative_target_is_doubt_for_a_root_on_disk(disk, tmp_path, target):
    with pytest.raises(Doubt, match=r"set\.json has the relative target"):
        kept_by_target(disk.url, target, tmp_path)


def test_links_are_followed_and_a_run_that_holds_one_is_needed(disk, tmp_path):
    disk.put_many({"ctx/run-1/": b"", "ctx/run-2/a.nc": b"x"})
    (tmp_path / "scratch").symlink_to(disk.path)
    (tmp_path / "latest.nc").symlink_to("scratch/ctx/run-1/link.nc")
    (disk.path / "ctx/run-1/link.nc").symlink_to("../run-2/a.nc")
    (tmp_path / "loop").symlink_to("loop")
    assert kept_by_target(disk.url, f"{tmp_path}/latest.nc", tmp_path) == ["ctx/run-1", "ctx/run-2"]
    assert kept_by_target(disk.url, f"{tmp_path}/loop/a\0.nc", tmp_path) == []


def test_link_that_moves_is_followed_afresh_though_the_set_is_unchanged(disk, sim, tmp_path):
    sim.put_outside("set.json", set_of(f"{tmp_path}/latest/a.nc"))
    source = evidence(disk.url, beside(sim, "set.json"))
    for run in ("ctx/run-1", "ctx/run-2"):
        (tmp_path / "latest").unlink(missing_ok=True)
        (tmp_path / "latest").symlink_to(disk.path / run)
        assert list(kept(source)) == [run]


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
@pytest.mark.parametrize(
    ("pattern", "runs"),
    [
        ("refs/a.json", ["a"]),
        ("refs/?.json", ["a"]),
        ("refs/*.json", ["a", "a[1]"]),
        ("refs/a[1].json", ["a[1]"]),
        ("r*/*/b.json", ["b"]),
        ("*/2024/05/c.json", ["c"]),
        ("refs/**/*.json", ["a", "a[1]", "b", "c"]),
    ],
)
def test_patterns(site, pattern, runs):
    folders = {"a": "refs", "a[1]": "refs", "b": "refs/2024", "c": "refs/2024/05"}
    for name, folder in folders.items():
        site.put_outside(f"{folder}/{name}.json", set_of(f"{site.url}/{name}/x"))
    site.put_outside("refs/a.json.bak", "not a set")
    assert list(kept(evidence(site.url, beside(site, pattern)), list(folders))) == runs


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
@pytest.mark.parametrize(
    ("pattern", "why"),
    [
        ("refs/*.jsno", "matches nothing"),
        ("missing/*.json", "matches nothing"),
        ("refs", r"end the pattern in /\*\.json"),
        ("refs/**", "Add the names"),
        ("refs/*", r"refs/notes\.txt is not a reference set"),
    ],
)
def test_one_bad_pattern_among_good_ones_is_doubt(site, pattern, why):
    site.put_outside("refs/a.json", set_of(f"{site.url}/ctx/run-1/a.nc"))
    site.put_outside("refs/notes.txt", "not a set")
    with pytest.raises(Doubt, match=why):
        kept(evidence(site.url, beside(site, "refs/a.json"), beside(site, pattern)))


def test_sets_behind_links_are_read(tmp_path):
    (tmp_path / "refs").mkdir()
    (tmp_path / "real").mkdir()
    (tmp_path / "real/data").write_text(set_of("/scratch/ctx/run-1/a.nc"))
    (tmp_path / "real/a.json").symlink_to("data")
    (tmp_path / "real/back").symlink_to("../refs")
    (tmp_path / "refs/current").symlink_to("../real")
    assert list(kept(evidence("/scratch", f"file://{tmp_path}/refs/**/*.json"))) == ["ctx/run-1"]


def make_oversized(path):
    path.touch()
    os.truncate(path, MAX_BYTES + 1)


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (os.mkfifo, "not a regular file"),
        (lambda path: path.symlink_to("gone"), "broken link"),
        (make_oversized, "larger than 256 MiB"),
    ],
)
def test_odd_file_is_doubt(tmp_path, make, why):
    make(tmp_path / "a.json")
    with pytest.raises(Doubt, match=why):
        kept(evidence("/scratch", tmp_path / "*.json"))


@pytest.mark.parametrize("fault", [{"deny_list": "refs/2024"}, {"fail_get": "b.json"}])
def test_store_error_is_doubt_and_is_not_remembered(sim, fault):
    sim.put_outside("refs/a.json", set_of(f"{sim.url}/ctx/run-1/a.nc"))
    sim.put_outside("refs/2024/b.json", set_of(f"{sim.url}/ctx/run-2/a.nc"))
    source = evidence(sim.url, beside(sim, "refs/**/*.json"))
    sim.server.set(**fault)
    with pytest.raises(Doubt, match="cannot be read"):
        kept(source)
    sim.server.set(**dict.fromkeys(fault, ""))
    assert list(kept(source)) == ["ctx/run-1", "ctx/run-2"]


def test_look_makes_one_pass_and_downloads_only_what_changed(sim):
    for run in ("run-1", "run-2"):
        sim.put_outside(f"refs/{run}.json", set_of(f"{sim.url}/ctx/{run}/a.nc"))
    source = evidence(sim.url, beside(sim, "refs/*.json"))

    def requests_of(action):
        sim.server.stats()
        action(source)
        return sim.server.stats()["requests"]

    assert requests_of(Witnesses.look) == 0
    assert requests_of(kept) == 3
    assert requests_of(kept) == 1
    sim.put_outside("refs/run-2.json", set_of(f"{sim.url}/ctx/run-3/a.nc"))
    assert requests_of(kept) == 2
    sim.server.control("remove", key="refs/run-1.json")
    assert kept(source) == {}


def test_settled_file_that_is_rewritten_with_its_old_size_and_mtime_is_read_again(tmp_path, clock):
    (path := tmp_path / "a.json").write_text(set_of("/scratch/ctx/run-1/a.nc"))
    before = path.stat()
    clock.advance(6)
    source = evidence("/scratch", path)
    assert list(kept(source)) == ["ctx/run-1"]
    path.write_text(set_of("/scratch/ctx/run-2/a.nc"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert list(kept(source)) == ["ctx/run-2"]


def test_sets_use_their_own_options_and_else_the_roots_on_the_same_scheme(sim, moto):
    # The environment names moto, so only explicit options reach the simulated store.
    sim.put_outside("a.json", set_of(f"{sim.url}/ctx/run-1/a.nc"))
    pattern, right, wrong = beside(sim, "a.json"), sim.storage_options, moto.storage_options
    assert kept(evidence(sim.url, pattern, storage_options=right))
    assert kept(evidence(sim.url, pattern, storage_options=wrong, reference_storage_options=right))
    with pytest.raises(Doubt, match="NoSuchBucket"):
        kept(evidence("/scratch", pattern, storage_options=right))


def test_root_without_references_keeps_nothing():
    assert kept(evidence("/scratch")) == {}


def test_directory_that_may_hide_a_link_is_doubt():
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "private").mkdir(mode=0)
        (folder / "set.json").write_text(set_of(f"{folder}/private/a.nc"))
        (folder / "set.json").chmod(0o644)
        user = os.geteuid()
        os.seteuid(user or 65534)  # Root may search anything.
        try:
            with pytest.raises(Doubt, match="may be a link into the root"):
                kept(evidence("/scratch", folder / "set.json"))
        finally:
            os.seteuid(user)


def test_doubt_shows_no_secret_of_a_target(tmp_path):
    with pytest.raises(Doubt, match="relative target") as doubt:
        kept_by_target("/scratch", "a.nc?sig=hunter22", tmp_path)
    assert "hunter22" not in str(doubt.value)
