"""Flags cannot keep what published rules promise, so a real sweep by flags is refused there."""

import pytest

from reaper import api
from tests.support.runs import sweep_site
from tests.support.sites import DiskSite

FLAGS = ("--older-than", "1d", "--age-from", "mtime", "--yes")
pytestmark = pytest.mark.parametrize("site", ["disk", "sim"], indirect=True)


@pytest.fixture
def published(site, put):
    put(site, "ana/tmp/a", 3)
    put(site, "ana/b", 3)
    assert sweep_site(site, "7d", publish=True).ok
    return site.snapshot()


@pytest.mark.parametrize("folder", ["", "/ana"])
def test_sweep_by_flags_is_refused_and_touches_nothing(site, published, cli, folder):
    result = cli("sweep", site.url + folder, *FLAGS)
    assert result.code == 2
    assert ".reaper-policy.toml" in result.err and "--config" in result.err
    with pytest.raises(api.ConfigError, match=r"reaper-policy\.toml"):
        api.sweep(site.url + folder, older_than="1d", age_from="mtime")
    assert site.snapshot() == published


@pytest.mark.parametrize("layout", ["**", "{root}/{user}/{compute_id}", "{compute_id}"])
def test_sweep_of_a_wider_root_leaves_a_published_one_alone(site, put, layout):
    put(site, "scratch/ana/run", 3)
    assert sweep_site(site, "7d", url=f"{site.url}/scratch", publish=True).ok
    before = site.snapshot()
    (result,) = sweep_site(site, layout=layout).results
    assert (result.verdict.reason, site.snapshot()) == ("unreadable", before)
    assert "scratch/.reaper-policy.toml" in result.verdict.detail


def test_plan_made_by_flags_is_no_way_around(site, published, cli, configure, tmp_path):
    plan = tmp_path / "plan.toml"
    assert cli("sweep", site.url, *FLAGS, "--save-plan", plan).code == 0
    assert cli("apply", plan, "--yes").code == 2
    with pytest.raises(api.ConfigError, match=r"reaper-policy\.toml"):
        api.apply(api.plan(site.url, older_than="1d", age_from="mtime"))
    assert site.snapshot() == published
    applied = cli("apply", plan, "--yes", "--json", "--config", configure(site, publish=True))
    assert applied.json["summary"]["deleted"] == 1


def test_other_roots_of_the_same_command_are_swept(site, published, cli, put, tmp_path):
    put(other := DiskSite(tmp_path), "c/r", 3)
    result = cli("sweep", site.url, other.url, *FLAGS, "--json")
    assert (result.code, result.json["summary"]["deleted"]) == (1, 1)
    assert site.snapshot() == published
