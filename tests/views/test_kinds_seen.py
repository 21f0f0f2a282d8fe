"""`du` and `init` name each kind that they see, and `init` proposes a site's policy."""

import os
import tomllib

import pytest

from tests.support.mounts import tmpfs
from tests.support.receivers import Webhook
from tests.support.runs import DAY, run_files

WORKER = "ana/dask-scratch-space/worker-abcd1234"
FILES = {f"{WORKER}/x": bytes(900), "ben/old/job/out": bytes(5000), "ben/old/log": bytes(50)}
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")


def kinds(result):
    return [(k["kind"], k["taken"], k["bytes"]) for k in result.json["roots"][0]["kinds"]]


def give_to_users(disk):
    for uid, top in enumerate(sorted(disk.path.iterdir()), 61000):
        for path in (top, *top.rglob("*")):
            os.lchown(path, uid, uid)


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
def test_du_names_the_kinds_that_it_does_not_take(site, cli, configure):
    site.put_many(FILES | run_files("ana/run", chunks=0) | run_files("ben/a/b/run", chunks=0))
    size = sum(map(len, run_files("run", chunks=0).values()))
    found = kinds(cli("du", "-c", configure(site), "--json"))
    assert set(found) == {("dask", False, 900), ("tracked", True, size), ("tracked", False, size)}
    everything = configure(site, layout="**", kinds=["tracked", "dask"])
    found = kinds(cli("du", "-c", everything, "--json"))
    assert found == [("dask", True, 900), ("tracked", True, 2 * size)]
    assert "add their kinds" not in cli("du", "-c", everything).out


def test_du_counts_nothing_twice_that_lies_in_a_run(disk, cli):
    disk.put_many(FILES | {"stray": b"x"})
    assert kinds(cli("du", disk.url, "--layout", "{user}/{compute_id}", "--json")) == []


@needs_root
def test_du_says_how_much_is_idle_and_how_to_take_it(disk, cli, clock):
    disk.put_many(FILES)
    give_to_users(disk)
    clock.advance(40 * DAY)
    out = cli("du", disk.url).out
    rows = [line.split() for line in out.splitlines()]
    assert ["idle", "1", "5.0", "kB", "no"] in rows and ["dask", "1", "900", "B", "no"] in rows
    assert f"reaper init {disk.url}" in out


@needs_root
def test_init_proposes_a_site_policy_that_warns_and_then_trashes(disk, cli, clock, tmp_path):
    disk.put_many(FILES | {"cy/env/pyvenv.cfg": bytes(70), "cy/env/lib/a.py": b""})
    give_to_users(disk)
    (disk.path / "ana/env").symlink_to("../cy/env")
    clock.advance(40 * DAY)
    result = cli("init", disk.url, cwd=tmp_path)
    assert result.code == 0 and "site policy" in " ".join(result.out.split())
    assert {"idle", "dask"} <= {line.split()[0] for line in result.out.splitlines() if line}
    text = (config := tmp_path / "reaper.toml").read_text()
    (root,) = tomllib.loads(text)["roots"]
    assert (root["layout"], root["rules"]) == ("{user}/**", [{"older_than": "30d"}])
    with Webhook() as hook:
        text = text.replace(root["notify"][0], hook.url + "/{owner}")
        config.write_text(text.replace("\ndry_run = true", ""))
        for outcome in ("kept", "trashed"):
            runs = cli("sweep", "-c", config, "--json").json["runs"]
            found = {run["path"]: run["outcome"] for run in runs}
            assert (found["ben/old"], found["cy/env"]) == (outcome, "kept")
            clock.advance(8 * DAY)
    assert not (disk.path / WORKER).exists() and (disk.path / "ana/env/pyvenv.cfg").exists()


def test_init_names_the_largest_places_that_nothing_claims(disk, cli, tmp_path):
    disk.put_many(FILES)
    out = cli("init", disk.url, cwd=tmp_path).out
    assert "site policy" not in out
    assert out.partition("no kind claims:")[2].split()[4] == "ben/"


@needs_root
def test_init_leaves_idle_out_where_no_read_is_recorded(cli, tmp_path):
    with tmpfs(tmp_path, "size=1m,noatime") as disk:
        disk.put_many(FILES)
        give_to_users(disk)
        assert cli("init", disk.url, cwd=tmp_path).code == 0
    (root,) = tomllib.loads(text := (tmp_path / "reaper.toml").read_text())["roots"]
    assert "idle" not in root["kinds"] and "records no reads" in text
