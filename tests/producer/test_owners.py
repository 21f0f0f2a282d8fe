"""Whose name a run and a pin bear."""

import pytest

import reaper
from tests.producer.helpers import manifests
from tests.support.runs import run_files


@pytest.fixture(autouse=True)
def hub(monkeypatch):
    monkeypatch.setenv("LOGNAME", "jovyan")
    monkeypatch.setenv("JUPYTERHUB_USER", "ana")
    monkeypatch.delenv("REAPER_OWNER", raising=False)


def pin_names(disk):
    return sorted(path.name.removeprefix(".reaper-keep.") for path in disk.path.rglob("*-keep.*"))


@pytest.mark.parametrize(
    ("variables", "owner", "pin"),
    [
        ({}, "ana", "ana"),
        ({"REAPER_OWNER": " ben\n"}, "ben", "ben"),
        ({"REAPER_OWNER": "  "}, "ana", "ana"),
        ({"REAPER_OWNER": "", "JUPYTERHUB_USER": " "}, "jovyan", "jovyan"),
        ({"REAPER_OWNER": "../Zoë B"}, "../Zoë B", "..+2fZo+eb+20B"),
    ],
)
def test_run_and_pin_bear_the_first_name_that_is_not_blank(
    disk, monkeypatch, variables, owner, pin
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with reaper.track(disk.path) as run:
        reaper.pin(run.url)
    assert [manifest["owner"] for manifest in manifests(disk).values()] == [owner]
    assert pin_names(disk) == [pin]
    assert reaper.unpin(run.url)
    assert pin_names(disk) == []


def test_unpin_leaves_the_pin_of_a_shared_user_name(disk):
    disk.put_many(run_files("a") | {f"a/.reaper-keep.{n}": "" for n in ("ana", "ben", "jovyan")})
    run = disk.path / "a"
    assert reaper.unpin(run)
    assert not reaper.unpin(run)
    assert pin_names(disk) == ["ben", "jovyan"]
    assert reaper.unpin(run, name="jovyan")
