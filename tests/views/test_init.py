"""`reaper init` writes a configuration under which only recognised, unneeded runs go."""

import gzip
import json
import os
import subprocess
import sys
import tomllib

import pytest

from tests.support.mounts import tmpfs
from tests.support.programs import require
from tests.support.runs import CUBED, DAY, many_runs, run_files

AT_ONCE = ("--older-than", "0s", "--min-age", "0s")
RESULTS = {"ana/mean.zarr/zarr.json": b"{}", "ana/mean.zarr/c/0": b"x", "ben/2026/notes.txt": b"x"}


@pytest.fixture
def init(cli, tmp_path):
    def init(site, *more, code=0):
        result = cli("init", site.url, *more, cwd=tmp_path)
        assert result.code == code, result.out + result.err
        return result, tomllib.loads((tmp_path / "reaper.toml").read_text())["roots"][0]

    return init


@pytest.fixture
def sweep_for_real(cli, tmp_path):
    def sweep():
        config = tmp_path / "reaper.toml"
        config.write_text(config.read_text().replace("\ndry_run = true", "\ndry_run = false"))
        result = cli("sweep", "--config", config, "--json")
        assert result.code == 0, result.out + result.err
        return {run["path"]: run["reason"] for run in result.json["runs"]}

    return sweep


def set_into(site, run):
    refs = {".zgroup": '{"zarr_format": 2}', "x/0": [f"{site.url}/{run}/a.nc", 0, 1]}
    return json.dumps({"version": 1, "refs": refs}).encode()


@pytest.mark.parametrize("site", ["disk", "fakegcs"], indirect=True)
def test_it_says_what_is_there_and_proposes_only_a_dry_run(site, init, cli, tmp_path):
    site.put_many(RESULTS | run_files("ana/run", owner="ana") | run_files("ben/a/b/c", owner="ben"))
    site.put_many(run_files(f"ben/tmp/{CUBED}", None))
    before = site.snapshot()
    result, root = init(site, *AT_ONCE)
    rows = [line.split()[:2] for line in result.out.splitlines()]
    for row in ("tracked 2", "cubed 1", "2 1", "3 1", "4 1", "ana 1", "Found 3"):
        assert row.split() in rows
    assert (root["layout"], root["kinds"]) == ("{user}/**", ["tracked", "cubed"])
    swept = cli("sweep", "--config", tmp_path / "reaper.toml", "--json").json
    assert [run["outcome"] for run in swept["runs"]] == ["would_delete"] * 3
    assert all(run["owner"] for run in swept["runs"])
    assert site.snapshot() == before


@pytest.mark.parametrize("path", ["run", f"{CUBED}/compute-20260101T101010"])
def test_a_run_at_the_top_is_not_lost_to_a_layout_of_users(sim, init, path):
    sim.put_many(many_runs(["ana/1", "ana/2", path], owner="ana"))
    assert init(sim)[1]["layout"] == "**"


def test_it_adds_the_kinds_that_it_finds_and_no_others(sim, init, sweep_for_real):
    worker = "ana/dask-scratch-space/worker-abcd1234"
    sim.put_many(RESULTS | {f"{worker}/storage/x": b"spilled"})
    assert init(sim, *AT_ONCE)[1]["kinds"] == ["tracked", "cubed", "dask"]
    assert (sweep_for_real(), sim.snapshot()) == ({worker: "expired"}, RESULTS)


def test_a_root_without_runs_gets_a_layout_that_takes_nothing(disk, init, sweep_for_real):
    disk.put_many(RESULTS)
    assert "No run was recognised" in init(disk, *AT_ONCE)[0].out
    assert (sweep_for_real(), disk.snapshot()) == ({}, RESULTS)


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
def test_the_sets_that_it_meets_keep_their_runs(site, init, sweep_for_real):
    site.put_many(many_runs(f"c/{n}" for n in range(6)))
    parquet = b'{"metadata": {".zgroup": {}}, "record_size": 10}'
    site.put_many(
        {
            "many/a.json": set_into(site, "c/0"),
            "many/b.json": set_into(site, "c/1"),
            "mixed/a.json": set_into(site, "c/2"),
            "mixed/b.json.gz": gzip.compress(set_into(site, "c/3")),
            "mixed/settings.json": b'{"refs": ["main"]}',
            "mixed/p.parq/.zmetadata": parquet,
            "mixed/v2.zarr/.zmetadata": b'{"metadata": {".zgroup": {}}}',
            "c/4/scratch.json": set_into(site, "c/5"),
        }
    )
    result, root = init(site, *AT_ONCE)
    proposed = [url.removeprefix(f"{site.url}/") for url in root["references"]]
    assert proposed == ["many/*.json", "mixed/a.json", "mixed/b.json.gz", "mixed/p.parq"]
    assert "keep 4 runs" in result.out
    assert list(sweep_for_real().values()) == ["referenced"] * 4 + ["expired"] * 2


@pytest.mark.parametrize("folder", ["", "ana/project/"])
@pytest.mark.parametrize("signs", [[".git/HEAD"], ["data/a.nc", "metadata/a.txt"]])
def test_it_finds_the_sets_in_a_working_copy(disk, init, sweep_for_real, folder, signs):
    disk.put_many(run_files("c/1") | {folder + sign: b"" for sign in signs})
    disk.put(f"{folder}catalog/a.json", set_into(disk, "c/1"))
    init(disk, *AT_ONCE)
    assert sweep_for_real() == {"c/1": "referenced"}


def test_links_in_the_root_keep_their_runs(disk, init, sweep_for_real):
    disk.put_many(RESULTS | many_runs(["ana/tmp/1", "ana/tmp/2"]))
    assert "linked_from" not in init(disk)[1]
    (disk.path / "ana/result").symlink_to("tmp/1/array-001")
    assert "links in the root keep 1 run" in init(disk, "--force", *AT_ONCE)[0].out
    assert sweep_for_real() == {"ana/tmp/1": "referenced", "ana/tmp/2": "expired"}


def test_names_from_the_store_stay_text(disk, init, sweep_for_real):
    names = [
        'a"\ndry_run = false\n#',
        "${HOME}",
        "[ab]",
        "**",
        "\\ \x1b[2J\x7f",
        os.fsdecode(b"\xff"),
    ]
    for number, name in enumerate(names):
        disk.put_many(run_files(f"c/{number}", owner=names[number % 5]))
        disk.put(f"{name}/{name}.json", set_into(disk, f"c/{number}"))
    disk.put("a/a.json", b"would be matched by [ab], and is no set")
    result, root = init(disk, *AT_ONCE)
    assert "\x1b" not in result.out and len(root["references"]) == len(names)
    assert set(sweep_for_real().values()) == {"referenced"}


def test_a_set_that_cannot_be_read_is_still_proposed(disk, init):
    disk.put("a\ndry_run = false.json", set_into(disk, "c/1")[:-9])
    result, root = init(disk, code=1)
    assert "no run can go while" in result.err and len(root["references"]) == 1


def test_a_versioned_bucket_gets_a_trash(minio, init):
    minio.put_many(run_files("c/1"))
    result, root = init(minio)
    assert "keeps no versions" in result.out and "trash_for" not in root
    enabled = {"Status": "Enabled"}
    minio.client.put_bucket_versioning(Bucket=minio.bucket, VersioningConfiguration=enabled)
    result, root = init(minio, "--force")
    assert "keeps old versions" in result.out and root["trash_for"] == "7d"


def test_a_root_on_disk_gets_a_trash(disk, init, sweep_for_real, cli, tmp_path):
    disk.put_many(files := run_files("c/1"))
    assert init(disk, *AT_ONCE)[1]["trash_for"] == "7d"
    assert sweep_for_real() == {"c/1": "expired"} and not (disk.path / "c/1").exists()
    assert cli("restore", disk.path / "c/1").code == 0
    assert files.items() <= disk.snapshot().items()


@pytest.mark.parametrize("owner", ["itself", "another user"])
def test_it_leaves_every_access_time_alone(tmp_path, owner):
    with tmpfs(tmp_path, "size=1m,strictatime") as disk:
        files = {"job/settings.json": b"{}", "job/set.json": set_into(disk, "c/1")}
        files |= {"job/a.json.gz": gzip.compress(b"{}"), "job/p/.zmetadata": b"{}"}
        disk.put_many(files | run_files("c/1"), age=DAY)
        for key in files if owner == "another user" else ():
            os.chown(disk.path / key, 54321, -1)
        before = [(disk.path / key).stat().st_atime_ns for key in files]
        powerless = [require("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
        command = [*powerless, sys.executable, "-m", "reaper", "init", disk.url]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert [(disk.path / key).stat().st_atime_ns for key in files] == before
    if owner == "itself":
        assert done.returncode == 0 and "These keep 1 run" in done.stdout
    else:
        assert done.returncode == 1 and "not open 4 files" in " ".join(done.stderr.split())


def test_it_replaces_no_file_unasked(disk, cli, tmp_path):
    (mine := tmp_path / "reaper.toml").write_text("mine")
    result = cli("init", disk.url, cwd=tmp_path)
    assert (result.code, mine.read_text()) == (2, "mine") and "--force" in result.err
    assert cli("init", disk.url, "-o", "other.toml", cwd=tmp_path).code == 0
    assert mine.read_text() == "mine" and (tmp_path / "other.toml").exists()


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["missing"], 1, "does not exist"),
        ([".", "--older-than", "soon"], 2, "soon"),
        ([".", "--older-than", "1m"], 2, "min_age"),
        ([".", "-o", "missing/a.toml"], 2, "cannot write"),
    ],
)
def test_bad_input_writes_nothing(cli, tmp_path, words, code, said):
    result = cli("init", *words, cwd=tmp_path)
    assert (result.code, list(tmp_path.iterdir())) == (code, []) and said in result.err
