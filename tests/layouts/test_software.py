"""No part of installed software is a run, though most of its files are never read."""

import os

import pytest

from reaper.util.users import name_of_uid
from tests.support.runs import DAY, TEMPLATE, run_files, sweep_site, verdicts

ME = name_of_uid(os.geteuid())
IDLE = {"layout": "{user}/**", "kinds": ["idle"], "trash_for": "1d"}
PREFIXES = {
    "a program": ["bin/tool", "lib64/tool/a.so", "share/tool/table"],
    "a library": ["lib/fftw/a.so", "include/fftw/a.h", "share/man/a.3"],
    "a compiler": ["bin/gcc", "libexec/gcc/cc1", "x86_64-pc-linux-gnu/bin/ld"],
    "a package": ["__init__.py", "lib/util/a.py", "share/grid.zarr/zarr.json"],
}


def left(site, keys, *, read=None, **settings):
    """What a sweep leaves of these old files, and of an old job elsewhere."""
    site.put_many(dict.fromkeys([*keys, "ben/project/job/out"], b"x"), age=30 * DAY)
    if read:
        site.get(read)
    assert sweep_site(site, "7d", **settings).ok
    return {key for key in site.keys() if ".reaper" not in key}  # noqa: SIM118


@pytest.mark.parametrize("software", PREFIXES)
@pytest.mark.parametrize(
    "settings",
    [
        {"layout": "{user}/{job}"},
        {"layout": "{user}/{project}/{job}", "max_hold": "1d"},
        {"layout": TEMPLATE},
        IDLE,
    ],
    ids=lambda settings: settings["layout"],
)
def test_in_a_users_directory_it_stays_and_the_jobs_beside_it_go(disk, software, settings):
    parts = {f"{ME}/{key}" for key in PREFIXES[software]}
    assert left(disk, [*parts, f"{ME}/libor-rates/1/out"], **settings) == parts


@pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)
@pytest.mark.parametrize(("top", "layout"), [("jdk", TEMPLATE), ("ana/jdk", "{user}/{tool}/{job}")])
def test_elsewhere_every_folder_is_a_part(site, top, layout):
    parts = {f"{top}/{key}" for key in ("bin/java", "lib/modules", "conf/security/a", "release")}
    assert left(site, parts, layout=layout) == parts


@pytest.mark.parametrize(
    "keys",
    [
        ["bin/tool", "lib/a.so", "venv/pyvenv.cfg", "models/a.zarr/zarr.json"],
        ["__init__.py", "share/grid.zarr/zarr.json"],
    ],
)
def test_idle_takes_no_whole_out_of_software_that_is_used(disk, keys):
    parts = [f"ana/tool/{key}" for key in keys]
    assert left(disk, parts, read=parts[0], count_reads=True, **IDLE) == set(parts)


def test_idle_takes_unused_software_whole(disk):
    assert not left(disk, [f"ana/tool/{key}" for key in PREFIXES["a program"]], **IDLE)


def test_a_tracked_run_in_it_is_still_a_run(disk):
    disk.put_many(run_files("tool/run"), age=30 * DAY)
    parts = {"tool/bin/tool", "tool/lib/a.so"}
    assert left(disk, parts, layout=TEMPLATE) == parts


@pytest.mark.parametrize(
    ("top", "layout"), [("", "{user}/**"), ("jdk/", "{user}/**"), ("ana/jdk/", "{user}/{tool}/**")]
)
def test_nor_does_loose_take_its_files(disk, top, layout):
    parts = {top + key for key in ("bin/java", "lib/libz.so", *["conf/a", "release"] * bool(top))}
    assert left(disk, parts, **IDLE | {"layout": layout, "kinds": ["idle", "loose"]}) == parts


def test_a_template_shows_why_the_parts_stay(disk):
    disk.put_many({"jdk/bin/java": b"x", "jdk/lib/modules": b"x"}, age=30 * DAY)
    report = sweep_site(disk, layout="{user}/{job}")
    assert verdicts(report) == dict.fromkeys(["jdk/bin", "jdk/lib"], ("kept", "held"))
    assert report.ok and "installed software" in str(report.notes)


def test_a_layout_that_spells_where_runs_are_finds_them(disk):
    parts = {"pipeline/bin/tool", "pipeline/lib/a.groovy"}
    found = left(disk, [*parts, "pipeline/work/1/out"], layout="{project}/work/{job}")
    assert found == parts | {"ben/project/job/out"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_one_users_software_keeps_nothing_of_anothers(disk):
    disk.put_many({f"shared/{name}/x": b"x" for name in ("bin", "lib", "job")}, age=30 * DAY)
    for name, uid in ("bin", 12345), ("lib", 12345), ("job", 12346):
        os.chown(disk.path / "shared" / name, uid, uid)
    assert left(disk, [], layout=TEMPLATE) == {"shared/bin/x", "shared/lib/x"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
@pytest.mark.parametrize("given", [("bin", "lib"), ("conf",)])
def test_its_parts_may_be_roots_and_a_services(disk, given):
    parts = {f"{name_of_uid(1)}/{name}/x" for name in ("bin", "lib", "conf")}
    disk.put_many(dict.fromkeys(parts, b"x"), age=30 * DAY)
    for name in given:
        os.chown(disk.path / name_of_uid(1) / name, 1, 1)
    assert left(disk, [], layout=TEMPLATE) == parts


def test_a_level_of_two_fields_spells_no_name(disk):
    parts = {f"gcc/{key}" for key in PREFIXES["a compiler"]}
    assert left(disk, parts, layout="{user}/{name}-{id}") == parts | {"ben/project/job/out"}
