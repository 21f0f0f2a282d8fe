"""Whole sweeps on the two stores, and what each does differently."""

import pytest

import reaper
from reaper import api
from tests.support.runs import root_table, run_files, sweep_site, verdicts
from tests.support.trash import data_of, set_versioning

DELETED = ("deleted", "expired")
NAMES = ["plain", "a b+c%20d", "bell\x07"]


@pytest.mark.parametrize("purge", [False, True])
@pytest.mark.parametrize("site", ["ceph", "garage"], indirect=True)
def test_check_passes_and_a_sweep_leaves_only_the_pinned_run(
    site, purge, cli, write_config, tmp_path
):
    for name in (*NAMES, "pinned"):
        site.put_many(run_files(name))
    site.client.create_multipart_upload(Bucket=site.bucket, Key="tmp/plain/a b+c")
    reaper.pin(f"{site.url}/pinned")
    settings = {"roots": [root_table(site, purge_versions=purge)]}
    checked = cli("check", "--config", write_config(tmp_path / "reaper.toml", settings))
    assert (checked.code, "cannot read" in checked.out) == (0, False), checked.out
    report = sweep_site(site, purge_versions=purge)
    assert report.troubles() == []
    assert verdicts(report) == dict.fromkeys(NAMES, DELETED) | {"pinned": ("kept", "pinned")}
    assert {key.split("/")[0] for key in site.snapshot()} == {"pinned"}
    assert "Uploads" not in site.client.list_multipart_uploads(Bucket=site.bucket)


@pytest.mark.parametrize("name", NAMES)
def test_ceph_restores_a_run_and_purges_its_versions(ceph, name):
    set_versioning(ceph)
    ceph.put_many(run_files(name))
    assert sweep_site(ceph, trash_for="1d").troubles() == []
    assert data_of(ceph) == {}
    api.restore(f"{ceph.url}/{name}")
    assert data_of(ceph) == run_files(name)
    assert sweep_site(ceph, purge_versions=True).troubles() == []
    left = ceph.client.list_object_versions(Bucket=ceph.bucket).get("Versions", [])
    assert [row["Key"] for row in left if "/.reaper-" not in row["Key"]] == []


def test_garage_has_no_trash_and_so_loses_nothing_under_trash_for(garage):
    garage.put_many(run_files("run"))
    assert "keeps no deleted objects" in sweep_site(garage, trash_for="1d").troubles()[0]
    assert garage.snapshot() == run_files("run")
