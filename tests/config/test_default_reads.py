"""Reads count on disk unless the settings say otherwise, and `reaper check` knows that."""

import pytest

from tests.support.mounts import tmpfs


@pytest.mark.parametrize(("age_from", "warns"), [("ctime", True), ("mtime", False)])
def test_check_warns_of_noatime_without_count_reads(tmp_path, cli, configure, age_from, warns):
    with tmpfs(tmp_path, "noatime") as site:
        out = cli("check", "-c", configure(site, age_from=age_from), "--json").out
    assert ("no read keeps a run" in out) == warns
