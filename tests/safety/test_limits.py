"""Oversized, deeply nested and random files are refused, and keep what they concern."""

import contextlib
import json
import os
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reaper.config.settings import Config
from reaper.errors import ConfigError
from reaper.layouts.shards import Shard
from reaper.layouts.template import Layout
from reaper.markers.manifest import parse_manifest
from reaper.markers.notice import MAX_NOTICE_BYTES, Notice
from reaper.markers.pin import parse_pin
from reaper.util.schema import validate
from reaper.util.units import parse_duration, parse_size, parse_time
from tests.support.runs import run_files, sweep_site, verdicts

LAPSED = b'{"until": "2020-01-01T00:00:00Z", "state": "succeeded"}'
NESTED = (
    b'{"until": "2020-01-01T00:00:00Z", "state": "succeeded", "x": '
    + b"[" * 30_000
    + b"]" * 30_000
    + b"}"
)
NOTICE = ".reaper-deleting/20200101T000000Z-0-0"
fuzz = settings(max_examples=20_000 if os.environ.get("REAPER_SOAK") else 500, deadline=None)


@pytest.mark.parametrize("site", ["disk", "sim", "fakegcs"], indirect=True)
@pytest.mark.parametrize("data", [LAPSED + b" " * 70_000, NESTED], ids=["large", "nested"])
def test_manifest_or_pin_past_its_limit_keeps_the_run(site, data):
    files = (
        run_files("c/m")
        | run_files("c/p")
        | {"c/m/.reaper-run.json": data, "c/p/.reaper-keep": data}
    )
    site.put_many(files)
    assert verdicts(sweep_site(site)) == {"c/m": ("kept", "unreadable"), "c/p": ("kept", "pinned")}
    assert site.snapshot() == files


def test_manifest_of_a_later_format_keeps_its_run_and_asks_for_an_upgrade(disk):
    disk.put_many(files := run_files("c/later", format=2))
    report = sweep_site(disk)
    assert verdicts(report) == {"c/later": ("kept", "unreadable")}
    assert "Upgrade Reaper" in report.results[0].verdict.detail
    assert disk.snapshot() == files


def test_huge_files_are_refused_in_bounded_memory(disk):
    disk.put_many(run_files("c/m") | run_files("c/p"))
    for key in ("c/m/.reaper-run.json", "c/p/.reaper-keep", NOTICE):
        disk.put(key)
        os.truncate(disk.path / key, 2**36)
        os.utime(disk.path / key, (1, 1))
    tracemalloc.start()
    try:
        report = sweep_site(disk)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert verdicts(report) == {"c/m": ("kept", "unreadable"), "c/p": ("kept", "pinned")}
    assert "larger than 16 MiB" in report.problems[0]
    assert peak < 4 * MAX_NOTICE_BYTES


def test_nested_notice_authorises_nothing_and_stays(sim):
    files = run_files("c/r") | {NOTICE: NESTED}
    sim.put_many(files, age=7200)
    report = sweep_site(sim, "7d")
    assert "nested too deeply" in report.problems[0]
    assert sim.snapshot() == files


WORDS = """format state runs path context newest objects until reason labels heartbeat_seconds
    slurm_job_id running deleting checking 2020-01-01T00:00:00Z 0001-01-01T00:00:00+23:00 a/b .."""
CONFIG_WORDS = """url layout min_age rules match older_than keep_last keep budget max_per_sweep
    references schedule storage_options high low state labels bytes 7d 10TB 5% /tmp/x s3://b/p
    ${X} ~ {a}"""


def values(words):
    text = st.sampled_from(words.split()) | st.text(st.characters(), max_size=6)
    return st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | text,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=4),
        max_leaves=8,
    )


def mutations(sample, words):
    """`sample` with some keys set to anything."""
    keys = st.sampled_from(words.split()[:12])
    return st.dictionaries(keys, values(words), max_size=2).map(lambda more: sample | more)


NAMED = {"path": "a/b", "context": "a", "newest": "2020-01-01T00:00:00Z", "objects": 1}
DOCUMENTS = st.one_of(
    mutations({"state": "running"}, WORDS),
    mutations(NAMED, WORDS).map(lambda run: {"state": "deleting", "runs": [run]}),
    values(WORDS),
)


@fuzz
@given(st.binary(max_size=40) | DOCUMENTS.map(lambda document: json.dumps(document).encode()))
def test_marker_parsers_answer_or_refuse(data):
    assert parse_pin("p", data).is_active(-1e12)
    with contextlib.suppress(ValueError):
        assert parse_manifest(data).state in ("running", "succeeded", "failed")
    with contextlib.suppress(ValueError):
        for run in Notice.parse("n", data).runs:
            assert os.path.normpath("/root/" + run.path) == "/root/" + run.path


@fuzz
@given(st.text("0123456789.,- dhmswPTMiBk%{}/_:+Zé", max_size=14) | st.text(max_size=8))
def test_text_parsers_answer_or_refuse(text):
    for parse in (parse_duration, parse_size):
        with contextlib.suppress(ValueError):
            assert 0 <= parse(text) < float("inf")
    for parse in (parse_time, Layout, Shard.parse):
        with contextlib.suppress(ValueError, ConfigError):
            parse(text)


@fuzz
@given(mutations({"url": "/tmp/x"}, CONFIG_WORDS), mutations({"older_than": "7d"}, CONFIG_WORDS))
def test_any_configuration_is_valid_or_a_config_error(root, rule):
    with contextlib.suppress(ConfigError):
        for loaded in validate(Config, {"roots": [{"rules": [rule], **root}]}).roots:
            assert all(r.older_than is None or r.older_than >= loaded.min_age for r in loaded.rules)
