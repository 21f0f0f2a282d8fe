"""Fixtures for every test: isolation, servers that start on first use, and a root on each."""

from contextlib import ExitStack

import pytest

from tests.support import commands, hermetic, servers, sites
from tests.support.clock import SettableClock
from tests.support.runs import DAY, root_table, run_files

pytest_plugins = ["tests.support.slurm"]

SITES = ("disk", "moto", "minio", "seaweed", "gcs", "fakegcs", "azure", "sim")
# `--quick` leaves out what starts a server or the command, and these, which are slow by themselves.
STARTED = ("cli", "slurm_cluster", "browser", "accounts", "people", "mail", "hook")  # fixtures
SLOW = (
    *("daemon/", "safety/", "support/", "compatibility/", "test_install", "cli/test_width"),
    *("producer/test_cubed", "producer/test_recipes", "producer/test_run", "layouts/test_stock"),
    *("sweep/test_agreement", "stores/test_limiter", "stores/test_permissions", "guest/"),
    *("kinds/test_frameworks", "layouts/test_programs", "cli/test_command"),
    *("evidence/test_link", "evidence/test_processes", "evidence/test_references_formats"),
    *("producer/test_track", "stores/test_s3_documents", "sweep/test_stream", "views/test_explain"),
    *("stores/disk/test_times", "stores/disk/test_remote", "scanner/test_idle"),
)


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only tests that need no server")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        items[:] = filter(_is_quick, items)


def _is_quick(item):
    given = item.callspec.params if hasattr(item, "callspec") else {}
    names = {*item.fixturenames, *(value for value in given.values() if isinstance(value, str))}
    return not (
        any(name.endswith("_server") for name in item.fixturenames)
        or given.get("site", "disk") != "disk"
        or names & {*SITES[1:], *STARTED}
        or item.nodeid.removeprefix("tests/").startswith(SLOW)
    )


def pytest_configure(config):
    # fsspec and gcsfs read the environment on import, which is before any fixture runs.
    stack = ExitStack()
    stack.enter_context(hermetic.isolated())
    config.add_cleanup(stack.close)


@pytest.fixture(autouse=True)
def state_home(monkeypatch, tmp_path_factory):
    """Completes the isolation: no test sees another's audit log or cached filesystems."""
    folder = tmp_path_factory.mktemp("state")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    hermetic.forget_filesystems()
    return folder


@pytest.fixture
def clock(monkeypatch):
    """`clock.advance(seconds)` stands in for a sleep."""
    return SettableClock(monkeypatch)


@pytest.fixture(scope="session")
def cli():
    return commands.cli


@pytest.fixture(scope="session")
def write_config():
    return commands.write_config


@pytest.fixture(scope="session")
def moto_server():
    with servers.Moto() as server:
        yield server


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    with servers.Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def seaweed_server(tmp_path_factory):
    with servers.Seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


@pytest.fixture(scope="session")
def gcs_server():
    with servers.GcsEmulator() as server:
        yield server


@pytest.fixture(scope="session")
def fakegcs_server():
    with servers.FakeGcs() as server:
        yield server


@pytest.fixture(scope="session")
def azure_server():
    with servers.Azurite() as server:
        yield server


@pytest.fixture(scope="session")
def sim_server():
    with servers.SimStore() as server:
        yield server


def _open_site(kind, server, monkeypatch):
    # An earlier test may have left the server stopped.
    site = kind(server.start())
    for name, value in site.env.items():
        monkeypatch.setenv(name, value)
    return site


@pytest.fixture(autouse=True)
def wide_screen(monkeypatch):
    """Or the length of a temporary path would decide where a command's lines are folded."""
    monkeypatch.setenv("COLUMNS", "10000")


@pytest.fixture
def disk(tmp_path_factory):
    return sites.DiskSite(tmp_path_factory.mktemp("disk"))


@pytest.fixture
def moto(moto_server, monkeypatch):
    return _open_site(sites.S3Site, moto_server, monkeypatch)


@pytest.fixture
def minio(minio_server, monkeypatch):
    return _open_site(sites.S3Site, minio_server, monkeypatch)


@pytest.fixture
def seaweed(seaweed_server, monkeypatch):
    return _open_site(sites.S3Site, seaweed_server, monkeypatch)


@pytest.fixture
def gcs(gcs_server, monkeypatch):
    return _open_site(sites.GcsSite, gcs_server, monkeypatch)


@pytest.fixture
def fakegcs(fakegcs_server, monkeypatch):
    return _open_site(sites.FakeGcsSite, fakegcs_server, monkeypatch)


@pytest.fixture
def azure(azure_server, monkeypatch):
    return _open_site(sites.AzureSite, azure_server, monkeypatch)


@pytest.fixture
def sim(sim_server, monkeypatch):
    return _open_site(sites.SimSite, sim_server, monkeypatch)


@pytest.fixture(params=SITES)
def site(request):
    """Every store in turn. For some only: `parametrize("site", ["disk", "sim"], indirect=True)`."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def configure(write_config, tmp_path):
    """Writes a configuration of one root, in which runs expire after a week."""

    def configure(site, top=None, **keys):
        settings = {**(top or {}), "roots": [root_table(site, "7d", **keys)]}
        return write_config(tmp_path / "reaper.toml", settings)

    return configure


@pytest.fixture
def put():
    """Writes a run that was last written so many days ago."""

    def put(site, path, days, state="succeeded", **more):
        site.put_many(run_files(path, state, **more), age=days * DAY)

    return put
