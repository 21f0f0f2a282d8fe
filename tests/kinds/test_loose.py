"""The kind `loose`: which files it takes, and how they are kept."""

import pytest

import reaper
from reaper.markers.notice import Notice, NoticeEntry
from tests.kinds.test_declared import child
from tests.kinds.test_idle import NEW, OLD, READ, TRASHED, build, sweep, taken
from tests.kinds.test_shipped import HEX
from tests.support.runs import sweep_site

LOOSE = {"kinds": ["loose", "cwltool"]}


@pytest.mark.parametrize("layout", ["{user}/**", "{user}/{compute_id}"])
def test_only_unused_regular_files_of_a_users_directory_go(disk, layout):
    kept = ["top", "ana/.hidden", "ana/job/x", f"ana/{HEX}.status", "ben/.git/HEAD", "ben/file"]
    build(disk, dict.fromkeys([*kept, "ana/raw.tar", "ana/linked", "ana/open"], OLD))
    build(disk, {"ana/read": READ, "ana/new": NEW})
    (disk.path / "ana/job/link").symlink_to("../linked")
    (disk.path / "ana/link").symlink_to("nowhere")
    rules = [{"match": {"kind": "loose", "labels": {"user": "*"}}, "older_than": "30d"}]
    with child("import sys; f = open(sys.argv[1])", disk.path / "ana/open"):
        report = loose_reasons(disk, layout=layout, rules=rules)
    assert report == {
        "ana/linked": "referenced",
        "ana/new": "not_expired",
        "ana/open": "in_use",
        "ana/raw.tar": "expired",
        "ana/read": "not_expired",
    }


def loose_reasons(disk, **keys):
    results = sweep_site(disk, trash_for="7d", **LOOSE, **keys).results
    return {r.path: r.verdict.reason for r in results if r.verdict.run.kind == "loose"}


def test_a_file_and_its_companions_are_dated_together(disk):
    build(disk, {"a/x.db": READ, "a/x.db-wal": OLD, "a/y.bam": OLD, "a/y.bam.bai": NEW})
    build(disk, {"a/m.shp": READ, "a/m.shx": OLD, "a/db": READ, "a/db-wal": OLD})
    build(disk, dict.fromkeys(["a/x2.db", "a/z.bam", "a/z.bam.bai"], OLD))
    assert taken(disk, **LOOSE) == ["a/x2.db", "a/z.bam", "a/z.bam.bai"]


def test_a_pin_keeps_its_file_and_no_other(disk, cli):
    build(disk, dict.fromkeys(["ana/a", "ana/b", "ana/job/x"], OLD))
    assert f"Pinned {disk.url}/ana/a for ever" in cli("pin", disk.path / "ana/a").out
    assert taken(disk, kinds="idle, loose") == ["ana/b", "ana/job"]
    assert reaper.unpin(disk.path / "ana/a")
    assert taken(disk, **LOOSE) == ["ana/a"]


def test_a_pin_or_a_read_at_the_last_moment_keeps_it(disk):
    build(disk, dict.fromkeys(["ana/pinned", "ana/read", "ana/c"], OLD))

    def meanwhile():
        reaper.pin(disk.path / "ana/pinned")
        assert disk.get("ana/read")

    assert sweep(disk, meanwhile=meanwhile, **LOOSE) == {
        "ana/c": TRASHED,
        "ana/pinned": ("kept", "pinned"),
        "ana/read": ("kept", "changed"),
    }


def test_a_pin_fails_once_a_sweep_has_named_its_file(disk):
    build(disk, {"ana/a": OLD, "ana/b": OLD})
    notice = Notice("n", "checking", (NoticeEntry("ana/a"),))
    disk.put(notice.key, notice.encode())
    with pytest.raises(reaper.RunGone):
        reaper.pin(disk.path / "ana/a")
    assert reaper.pin(disk.path / "ana/b").file == "b"


def test_users_see_it_in_status_and_explain(disk, cli):
    build(disk, {"ana/a": NEW, "ana/b": NEW})
    sweep(disk, publish=True, owner_from="label:user", **LOOSE)
    (run,) = cli("explain", disk.path / "ana/a", "--json").json["runs"]
    assert (run["path"], run["kind"]) == ("ana/a", "loose")
    runs = cli("status", disk.url, "--owner", "ana", "--json").json["runs"]
    assert sorted(run["path"] for run in runs) == ["ana/a", "ana/b"]


@pytest.mark.parametrize("layout", ["auto", "**", "{compute_id}"])
def test_it_needs_a_field_above_the_runs(disk, layout):
    with pytest.raises(reaper.ConfigError, match="a field above the runs"):
        sweep(disk, layout=layout, **LOOSE)
