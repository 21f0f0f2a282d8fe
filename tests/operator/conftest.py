import pytest

from tests.support.runs import DAY, root_table, run_files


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
