"""This version offers all that each release in releases/ did. __main__.py records another."""

import shutil
import tomllib

import pytest

from reaper import ConfigError, api
from tests.compatibility.surface import RELEASES, observe

pytestmark = pytest.mark.parametrize(
    "release", sorted(RELEASES.glob("*/")), ids=lambda release: release.name
)


@pytest.fixture(scope="module")
def current(tmp_path_factory):
    folder = tmp_path_factory.mktemp("surface")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        return observe(folder)


def test_nothing_is_lost_and_nothing_more_is_required(release, current):
    recorded = tomllib.loads((release / "surface.toml").read_text())
    broken = [
        f"{subject}: now requires {name}"
        for subject, names in recorded.pop("required").items()
        for name in current["required"].get(subject, ())
        if name not in names
    ]
    for section, subjects in recorded.items():
        for subject, facts in subjects.items():
            if (now := current[section].get(subject)) is None:
                broken.append(f"{subject}: is gone")
            else:
                broken += [f'{subject}: lost "{fact}"' for fact in facts if fact not in now]
    assert not broken, "\n".join(broken)


def test_every_configuration_key_is_accepted(release, tmp_path):
    config = shutil.copy(release / "reaper.toml", tmp_path)
    (tmp_path / "scratch").mkdir()
    (tmp_path / "results/figures").mkdir(parents=True)
    (tmp_path / "references.json").write_text('{"version": 1, "refs": {}}')

    assert api.plan(config=config).problems == ()


def test_no_configuration_key_is_merely_ignored(release, tmp_path, write_config):
    """Each table refuses a key that it does not know, so those that it accepts are known."""
    settings = tomllib.loads((release / "reaper.toml").read_text())
    for table in list(tables(settings)):
        table["stray"] = 1
        with pytest.raises(ConfigError, match="stray"):
            api.plan(config=write_config(tmp_path / "reaper.toml", settings))
        del table["stray"]


def tables(value):
    """Every table, except those whose keys the user chooses."""
    if isinstance(value, list):
        for item in value:
            yield from tables(item)
    elif isinstance(value, dict):
        yield value
        for key, inner in value.items():
            if not key.endswith(("labels", "storage_options", "except")):
                yield from tables(inner)
