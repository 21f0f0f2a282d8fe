"""Awkward names: the right run goes, all of it, and a name is only ever text."""

import json

import pytest

from tests.support.runs import TEMPLATE, audit_records, sweep_site, verdicts

# Each name that is to go, and a neighbour that a careless tool would take it for.
LOOKALIKES = {
    "run-1": ["run-10", "run-1.bak", "run-1-b", "run-1 ", "Run-1"],
    "run[2]": ["run2"],
    "r*n": ["rain"],
    "wh?": ["why", "wh"],
    "a%20b": ["a b"],
    "c d": ["c+d", "c%20d"],
    "e+f": ["e f"],
    "g%2Fh": ["g"],
    "i&amp;<j>": ["i&<j>"],
    "k?versionId=1": ["k"],
    "l#m": ["l"],
    "n\x01\x1bo": ["no"],
    "p\r\nq": ["p\nq"],
    "caf\u00e9": ["cafe\u0301"],
    "s\\t": ["st"],
    "{u}": ["u"],
    "..v": ["v"],
}


def contents(run):
    return {f"c/{run}/{name}": b"x" for name in ("plain", run, f"{run}-dir/{run}")}


# moto cannot store a key with a line break.
@pytest.mark.parametrize("site", ["disk", "minio", "fakegcs", "sim"], indirect=True)
def test_only_the_named_run_goes(site):
    kept = {}
    for name in (name for names in LOOKALIKES.values() for name in names):
        kept |= contents(name) | {f"c/{name}/.reaper-keep": b""}
    site.put_many(kept | {k: v for name in LOOKALIKES for k, v in contents(name).items()})

    report = sweep_site(site, layout=TEMPLATE)

    assert report.ok, report.troubles()
    assert {p for p, v in verdicts(report).items() if v[0] == "deleted"} == {
        f"c/{name}" for name in LOOKALIKES
    }
    assert site.snapshot() == kept


@pytest.mark.parametrize("site", ["gcs", "azure"], indirect=True)
def test_printable_names_on_the_emulators(site):
    kept = {
        f"c/{name}/{key}": b"x" for name in ("run2", "a b", "e f") for key in ("d", ".reaper-keep")
    }
    site.put_many(kept | {f"c/{name}/{name}": b"x" for name in ("run[2]", "a%20b", "e+f")})
    assert sweep_site(site, layout=TEMPLATE).ok
    assert site.snapshot() == kept


@pytest.mark.parametrize("site", ["disk", "moto", "minio", "fakegcs", "sim"], indirect=True)
@pytest.mark.parametrize("name", ["r[1]*", "a b+c%41"])
def test_awkward_root(site, name):
    kept = {"r1/c/run/x": b"x", "a b cA/c/run/x": b"x"}
    site.put_many(kept | {f"{name}/c/run/x": b"x", f"{name}/c/run/y": b"x"})
    assert sweep_site(site, layout=TEMPLATE, url=f"{site.url}/{name}").ok
    assert site.snapshot() == kept


@pytest.mark.parametrize("site", ["sim", "fakegcs"], indirect=True)
def test_dots_and_doubled_slashes_name_nothing_else(site):
    kept = {
        "c/climber/../safe/x": b"x",
        "c/climber/data": b"x",
        "c/safe/x": b"x",
        "c/safe/.reaper-keep": b"",
        "c/../x": b"x",
        "c//safe/x": b"x",
        "./c/x": b"x",
    }
    site.put_many(kept | dict.fromkeys(["c/odd//x", "c/odd/./y", "c/odd/z//", "c/odd/"], b""))
    assert verdicts(sweep_site(site, layout=TEMPLATE)) == {
        "c/climber": ("kept", "unreadable"),
        "c/odd": ("deleted", "expired"),
        "c/safe": ("kept", "pinned"),
    }
    assert site.snapshot() == kept


@pytest.mark.parametrize("site", ["disk", "moto", "fakegcs", "sim"], indirect=True)
def test_file_named_like_the_start_of_a_run_stays(site):
    site.put_many({"c/run/x": b"x", "c/run.log": b"x", "c/ru": b"x"})
    assert sweep_site(site, layout=TEMPLATE).ok
    assert site.keys() == ["c/ru", "c/run.log"]


HOSTILE = '\x1b[2J\x9b[bold red]\u202e\n{"event": "forged"}'


def test_name_cannot_drive_the_terminal_be_markup_or_forge_a_line(disk, cli, state_home):
    disk.put_many({f"c/{HOSTILE}/x": b"x", f"d/{HOSTILE}/.reaper-run.json": b"["})
    flags = ("--layout", TEMPLATE, "--older-than", "0s", "--min-age", "0s")

    done = cli("sweep", disk.url, *flags, "--verbose")

    assert done.code == 1
    assert (done.out + done.err).replace("\n", "").isprintable()
    assert r"c/\x1b[2J\x9b[bold red]\u202e\n{" in done.out
    assert "forged" not in {json.loads(line)["event"] for line in done.err.splitlines()}
    assert [record["path"] for record in audit_records(state_home)] == [f"c/{HOSTILE}"] * 2
