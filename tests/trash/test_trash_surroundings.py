"""The trash, when people and other sweeps change what lies around it."""

import json
import os

import pytest

from reaper import api
from tests.support.runs import DAY, root_table, run_files, sweep_site, verdicts
from tests.support.trash import BRIEF, data_of, in_trash, sweep_when_due
from tests.trash.test_trash import RUN, restore, trash_run


def hidden_in(disk):
    return next(disk.path.glob("ctx/.reaper-trash.*"))


@pytest.mark.parametrize("stray", ["ctx/.reaper-trash", "../.reaper-trash"])
def test_a_stray_file_named_like_the_trash_stops_no_restore(disk, stray):
    before = trash_run(disk)
    (disk.path / stray).write_bytes(b"")
    restore(disk)
    assert data_of(disk) == before


def test_a_file_that_took_the_name_is_named_as_the_cause(disk):
    trash_run(disk)
    disk.put(RUN, b"new")
    with pytest.raises(api.RestoreError, match="taken its name"):
        restore(disk)


def test_a_namesake_with_the_mark_of_a_restore_is_not_passed_off_as_the_run(disk):
    trash_run(disk)
    (record,) = os.listdir(disk.path / ".reaper-trash")
    disk.put(f"{RUN}/.reaper-restored", json.dumps({"format": 1, "record": record}))
    with pytest.raises(api.RestoreError, match="taken its name"):
        restore(disk)


def test_a_part_of_a_trashed_run_is_not_called_lost(disk):
    trash_run(disk)
    with pytest.raises(api.RestoreError, match=f"reaper restore {disk.url}/{RUN}$"):
        restore(disk, f"{RUN}/array-001")


def test_a_directory_below_the_root_does_not_claim_an_empty_trash(disk, cli):
    trash_run(disk)
    disk.put("other/file", b"")
    asked = cli("trash", f"{disk.url}/ctx")
    assert asked.code == 0 and "empty" not in asked.out
    assert asked.out.startswith(f"{disk.url}\n") and RUN in asked.out
    assert cli("trash", f"{disk.url}/other").code == 0


@pytest.mark.parametrize(
    ("name", "text", "verdict"),
    [
        (".reaper-keep", "", ("kept", "pinned")),
        ("array-001/.reaper-keep", "", ("kept", "pinned")),
        (".reaper-pause", "", ("kept", "paused")),
        (".reaper-keep", '{"format": 1, "until": "2020-01-01T00:00:00Z"}', ("deleted", "emptied")),
    ],
)
def test_a_pin_or_a_pause_inside_a_trashed_run_holds_it(disk, name, text, verdict):
    trash_run(disk, BRIEF)
    (hidden_in(disk) / name).write_text(text)
    assert verdicts(sweep_when_due(disk)) == {RUN: verdict}
    assert in_trash(disk) == [RUN] * (verdict[0] == "kept")


def test_an_earlier_run_in_the_trash_does_not_void_the_warning_of_its_namesake(disk, mail):
    disk.put_many(run_files(RUN, owner="ana"), age=20 * DAY)
    sweep_site(disk, trash_for=BRIEF)
    disk.put_many(run_files(RUN, owner="ana"), age=9 * DAY)
    (hidden_in(disk) / ".reaper-keep").write_text("")
    for _ in range(3):
        sweep_when_due(disk, warn_before="3d", notify=[mail.url])
    assert len(mail.mails) == 1


@pytest.mark.parametrize("keys", [{}, {"trash_for": "7d"}])
def test_a_trashed_run_does_not_go_with_a_run_around_it(disk, keys):
    disk.put_many(files := run_files(RUN, state=None))
    sweep_site(disk, trash_for="7d", layout="{context}/{compute_id}")
    report = sweep_site(disk, layout="{compute_id}", **keys)
    assert verdicts(report) == {"ctx": ("kept", "unreadable")}
    restore(disk)
    assert data_of(disk) == files


def test_a_plan_made_before_trash_for_was_set_trashes_its_runs(disk, tmp_path):
    disk.put_many(run_files(RUN))
    api.plan(config={"roots": [root_table(disk)]}).save(tmp_path / "plan.toml")
    api.apply(tmp_path / "plan.toml", config={"roots": [root_table(disk, trash_for="7d")]})
    assert in_trash(disk) == [RUN]
