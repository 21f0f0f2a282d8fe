"""Ceph and Garage, which only the tests of this folder start."""

import pytest

from tests.support import clusters
from tests.support.sites import S3Site


@pytest.fixture(scope="session")
def ceph_server(tmp_path_factory):
    with clusters.Ceph(tmp_path_factory.mktemp("ceph")) as server:
        yield server


@pytest.fixture(scope="session")
def garage_server(tmp_path_factory):
    with clusters.Garage(tmp_path_factory.mktemp("garage")) as server:
        yield server


def _open_site(server, monkeypatch):
    site = S3Site(server)
    for name, value in site.env.items():
        monkeypatch.setenv(name, value)
    return site


@pytest.fixture
def ceph(ceph_server, monkeypatch):
    return _open_site(ceph_server, monkeypatch)


@pytest.fixture
def garage(garage_server, monkeypatch):
    return _open_site(garage_server, monkeypatch)
