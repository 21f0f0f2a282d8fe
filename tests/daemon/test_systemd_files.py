"""What the drop-in lets the service see, and the rotation of its log."""

import os
import subprocess

from tests.daemon.test_systemd import UNITS, setting, sweep_as_service  # noqa: F401
from tests.support.programs import require
from tests.support.runs import audit_records, run_files, sweep_site


def test_drop_in_lets_the_service_see_a_process_of_another_user(disk, sweep_as_service):  # noqa: F811
    assert setting("scratch.conf", "ProtectProc") == "default"
    with subprocess.Popen(["cat"], cwd=disk.path / "own", stdin=subprocess.PIPE):
        assert sweep_as_service(*setting("scratch.conf", "AmbientCapabilities").split()) == 0
    assert sorted(os.listdir(disk.path)) == ["notes", "own"]


def test_logrotate_moves_the_log_aside_and_the_next_sweep_starts_another(
    disk, state_home, tmp_path
):
    text = (UNITS / "logrotate.conf").read_text().replace("/var/log", str(tmp_path))
    rules = tmp_path / "rules"
    rules.write_text(
        text.replace(setting("reaper.service", "Environment=XDG_STATE_HOME"), str(state_home))
    )
    disk.put_many(run_files("first"))
    sweep_site(disk)
    subprocess.run([require("logrotate"), "-f", "-s", tmp_path / "state", rules], check=True)
    disk.put_many(run_files("second"))
    sweep_site(disk)
    assert {record["path"] for record in audit_records(state_home)} == {"second"}
    (rotated,) = (state_home / "reaper").glob("audit.jsonl-*")
    assert '"first"' in rotated.read_text()
